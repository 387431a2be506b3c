package incident

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"time"
)

// maxLoss is how much of its beginning an incident may lose and still be found by
// its old id.
const maxLoss = 15 * time.Minute

// anchor is what an id says: the second in which the first victim began, and
// digests of its wait, of its name and of the culprit. It describes the incident
// rather than names a request, so it outlives any one of them.
type anchor struct {
	second              uint32
	wait, name, culprit uint16
}

func anchorOf(m *member, culprit string) anchor {
	digest := func(text string) uint16 {
		if text == "" {
			return 0
		}
		return uint16(crc32.ChecksumIEEE([]byte(m.Service + "\x00" + text)))
	}
	return anchor{uint32(m.Start / int64(time.Second)), digest(m.Kind.wait()), digest(m.Name), digest((&Kind{Culprit: culprit}).culprit())}
}

func (a anchor) String() string {
	return fmt.Sprintf("%08x%04x%04x%04x", a.second, a.wait, a.name, a.culprit)
}

func parseAnchor(id string) (anchor, bool) {
	if len(id) != 20 {
		return anchor{}, false
	}
	second, err1 := strconv.ParseUint(id[:8], 16, 32)
	digests, err2 := strconv.ParseUint(id[8:], 16, 48)
	return anchor{uint32(second), uint16(digests >> 32), uint16(digests >> 16), uint16(digests)}, err1 == nil && err2 == nil
}

// Began returns when the incident with this id began, or false if it is no id.
func Began(id string) (time.Time, bool) {
	a, ok := parseAnchor(id)
	return time.Unix(int64(a.second), 0), ok
}

// Find returns the incident that has or once had this id, or nil.
func Find(incidents []*Incident, id string) *Incident {
	want, ok := parseAnchor(id)
	if !ok {
		return nil
	}
	at := int64(want.second) * int64(time.Second)
	second, reach := span{at, at + int64(time.Second)}, span{at - int64(Gap), at + int64(maxLoss)}
	var (
		best     *Incident
		bestCost time.Duration
	)
	for _, in := range incidents {
		if in.ID == want.String() {
			return in
		}
		if reach.distance(span{in.From.UnixNano(), in.To.UnixNano()}) > 0 {
			continue
		}
		anchors := map[*Kind]anchor{}
		for _, m := range in.members {
			got, known := anchors[m.Kind]
			if !known {
				got = anchorOf(m, in.Culprit)
				anchors[m.Kind] = got
			}
			got.second = uint32(m.Start / int64(time.Second))
			cost, fits := want.mismatch(got)
			if cost += second.distance(m.span()); fits && reach.distance(m.span()) == 0 && (best == nil || cost < bestCost) {
				best, bestCost = in, cost
			}
		}
	}
	return best
}

// mismatch weighs how a request's anchor differs from a, as if it were further
// away in time. It fits if it waits alike, has the same culprit, or may be the
// first victim itself, whose final report can differ from its partial one.
func (a anchor) mismatch(got anchor) (cost time.Duration, fits bool) {
	switch {
	case got.wait == a.wait:
	case got.culprit == a.culprit && a.culprit != 0:
		cost = Gap
	case got.name == a.name && got.second == a.second:
		cost = maxLoss
	default:
		return 0, false
	}
	if got.culprit != a.culprit {
		cost += 2 * time.Second
	}
	if got.name != a.name {
		cost += time.Second
	}
	return cost, true
}
