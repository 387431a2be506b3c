package sqltext

import (
	"hash/maphash"
	"sync/atomic"
)

// The cache knows a statement by its hash, so it keeps no literal.
var (
	cache [1024]atomic.Pointer[scrubbed]
	seed  = maphash.MakeSeed()
)

type scrubbed struct {
	hash uint64
	text string
}

// Cached is Scrub with a cache. If budget is not nil, the bytes that it lexes are
// taken from there, and ok is false if there are too few.
func Cached(statement string, d Dialect, budget *int) (text string, ok bool) {
	statement = statement[:min(len(statement), MaxInput+1)]
	hash := maphash.String(seed, statement) + uint64(d)
	slot := &cache[hash%uint64(len(cache))]
	if known := slot.Load(); known != nil && known.hash == hash {
		return known.text, true
	}
	if budget != nil {
		if *budget < len(statement) {
			return "", false
		}
		*budget -= len(statement)
	}
	text = Scrub(statement, d)
	slot.Store(&scrubbed{hash, text})
	return text, true
}
