package store

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tailprof/tailprof/report"
)

// Position is a request's place in time. Every Reader's cursor is one, so a
// cursor holds across readers and while requests come and go.
type Position struct {
	Start int64 // Unix nanoseconds
	ID    uint64
}

// PositionOf returns the position of a request.
func PositionOf(s report.Summary) Position {
	id, _ := ParseID(s.ID)
	return Position{Nanos(s.Start), id}
}

// Compare orders positions oldest first.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(p.Start, q.Start), cmp.Compare(p.ID, q.ID))
}

// Cursor returns the cursor of the page that holds what is older than p.
func (p Position) Cursor() string { return FormatID(uint64(p.Start)) + FormatID(p.ID) }

func parseCursor(cursor string) (Position, error) {
	if len(cursor) == 32 {
		start, startOK := ParseID(cursor[:16])
		id, idOK := ParseID(cursor[16:])
		if startOK && idOK {
			return Position{int64(start), id}, nil
		}
	}
	return Position{}, ErrBadCursor
}

// ParseID reads a request's id: 16 lower-case hex digits.
func ParseID(id string) (uint64, bool) {
	n, err := strconv.ParseUint(id, 16, 64)
	return n, err == nil && len(id) == 16 && !strings.ContainsAny(id, "ABCDEF")
}

// FormatID is the inverse of [ParseID].
func FormatID(id uint64) string { return fmt.Sprintf("%016x", id) }

// Nanos returns t in Unix nanoseconds, clamped to what an int64 holds from 1970 on.
func Nanos(t time.Time) int64 { return int64(max(0, t.Sub(time.Unix(0, 0)))) }

// CheckID returns an error for a report whose id is not fit to name a file.
func CheckID(s report.Summary) error {
	if _, ok := ParseID(s.ID); !ok {
		return fmt.Errorf("the request id %.40q is not 16 lower-case hex digits", s.ID)
	}
	return nil
}

var endOfTime = Position{math.MaxInt64, math.MaxUint64}

// Digest returns a number that stands for a name in file names and keys. It must not change between releases.
func Digest(name string) uint64 {
	h := fnv.New64a()
	_, _ = io.WriteString(h, name) // a hash never fails
	return h.Sum64()
}
