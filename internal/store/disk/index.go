package disk

import (
	"slices"
	"unique"

	"github.com/tailprof/tailprof/internal/store"
)

// maxEntries is the most captures and periods that a directory holds.
const maxEntries = 100_000

// index lists the files of a directory.
type index struct {
	entries []entry // in the order of compare
	meter   meter
	tables  int   // of counts, among the entries
	bytes   int64 // that the entries take, with their folders

	inFolder map[unique.Handle[string]]int
	partials map[uint64]entry // by id
}

func newIndex(m meter) index {
	return index{meter: m, inFolder: map[unique.Handle[string]]int{}, partials: map[uint64]entry{}}
}

// apply adds, replaces and removes entries, and reorders changes. Its cost grows
// with the number of entries newer than the oldest change, which is mostly a few.
func (x *index) apply(changes []entry) {
	if len(changes) == 0 {
		return
	}
	slices.SortStableFunc(changes, compare)
	from, found := slices.BinarySearchFunc(x.entries, changes[0], compare)
	if only := changes[0]; len(changes) == 1 && !only.is(isGone) { // a save, which should not allocate
		if found {
			x.count(x.entries[from], -1)
			x.entries[from] = only
		} else {
			x.entries = slices.Insert(x.entries, from, only)
		}
		x.count(only, +1)
		return
	}
	rest := slices.Clone(x.entries[from:])
	x.entries = x.entries[:from]
	for i, change := range changes {
		if i+1 < len(changes) && compare(change, changes[i+1]) == 0 {
			continue // the last change of a file counts
		}
		older, found := slices.BinarySearchFunc(rest, change, compare)
		x.entries, rest = append(x.entries, rest[:older]...), rest[older:]
		if found {
			x.count(rest[0], -1)
			rest = rest[1:]
		}
		if !change.is(isGone) {
			x.count(change, +1)
			x.entries = append(x.entries, change)
		}
	}
	x.entries = append(x.entries, rest...)
	if cap(x.entries) > 2*len(x.entries)+1024 {
		x.entries = slices.Clone(x.entries)
	}
}

// count adds an entry to the totals (+1) or takes it off (-1).
func (x *index) count(e entry, sign int) {
	x.bytes += int64(sign) * x.meter.entry(e)
	if e.is(isCounts) {
		x.tables += sign
	}
	before := x.inFolder[e.folder]
	x.inFolder[e.folder] += sign
	if before == 0 {
		x.bytes += x.meter.folder()
	} else if before+sign == 0 {
		x.bytes -= x.meter.folder()
		delete(x.inFolder, e.folder)
	}
	if e.is(isPartial) && sign > 0 {
		x.partials[e.ID] = e
	} else if x.partials[e.ID] == e {
		delete(x.partials, e.ID)
	}
}

// lookup returns the index's entry for the same file as e.
func (x *index) lookup(e entry) (entry, bool) {
	if i, found := slices.BinarySearchFunc(x.entries, e, compare); found {
		return x.entries[i], true
	}
	return entry{}, false
}

// firstAt returns the number of entries that are older than a position.
func (x *index) firstAt(at store.Position) int {
	i, _ := slices.BinarySearchFunc(x.entries, at, func(e entry, at store.Position) int { return e.Compare(at) })
	return i
}

// superseded returns the other files of the request that e is about to stand for.
func (x *index) superseded(e entry) []entry {
	var others []entry
	for _, other := range x.entries[x.firstAt(e.Position):] {
		if other.Position != e.Position {
			break
		}
		if other.folder != e.folder {
			others = append(others, other)
		}
	}
	// A request's start moves when the wall clock does.
	if partial, ok := x.partials[e.ID]; ok && partial.Position != e.Position {
		others = append(others, partial)
	}
	return others
}

// meter says how much of the disk things take.
type meter struct{ block int64 }

// What an entry takes beside its files.
const (
	journalShare = 3 * int64(maxEntrySize) // in the journal at its longest, and in its next version
	namesShare   = 192                     // in its folder
)

// meterFor counts whole blocks, as du and the kubelet do. A limit of a few
// blocks would then hold next to nothing, so under 1 MiB it counts lengths.
func meterFor(maxBytes int64) meter {
	if maxBytes < 1<<20 {
		return meter{block: 1}
	}
	return meter{block: 4096}
}

func (m meter) file(size uint32) int64 { return (int64(size) + m.block - 1) / m.block * m.block }
func (m meter) entry(e entry) int64 {
	return m.file(e.size) + m.file(e.twinSize) + journalShare + namesShare
}
func (m meter) folder() int64 { return m.block }

// bloat returns what a folder of this size takes beyond what its entries account for.
func (m meter) bloat(size int64, entries int) int64 {
	if m.block == 1 {
		return 0
	}
	return max(0, size-m.folder()-int64(entries)*namesShare)
}

// fixed covers the directory itself, the state folder and the journal's slack.
func (m meter) fixed() int64 { return 4*m.block + journalSlack*int64(maxEntrySize) }
