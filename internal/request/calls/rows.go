package calls

import (
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
)

// row is the calls with the same key that have ended.
type row struct {
	key
	count, errors  int
	total, longest time.Duration
	profile        string
	profiled       time.Duration // the length of the call that profile is for
}

type span struct {
	start, end clock.Time
	goroutine  uint64
	row        int
}

func (l *Log) add(c *openCall, end clock.Time, failed bool, profile string) {
	i, own := l.rowOf(c.Spec, end-c.start)
	l.rows[i].count++
	l.rows[i].addTime(end-c.start, failed, profile)
	if !l.addSpan(span{c.start, end, c.goroutine, i}) || !own {
		l.dropped.Add(1)
	}
}

func (r *row) addTime(took time.Duration, failed bool, profile string) {
	r.total += took
	r.longest = max(r.longest, took)
	if failed {
		r.errors++
	}
	if profile != "" && took >= r.profiled {
		r.profile, r.profiled = profile, took
	}
}

// rowOf returns the row for a call, and whether that tells what the call was.
func (l *Log) rowOf(spec Spec, took time.Duration) (i int, own bool) {
	room := maxRaw
	if l.rawBytes >= maxRawBytes {
		room = 0
	}
	if i, ok := l.row(key{Spec: spec}, room); ok {
		return i, true
	}
	if room = maxRows; took >= slowCall {
		room += spareRows
	}
	name := key{Spec: spec}.name(nil)
	if i, ok := l.row(key{name, true}, room); ok {
		return i, true
	}
	if i, ok := l.row(key{Spec{Kind: name.Kind, What: Other}, true}, maxRows+2*spareRows); ok {
		return i, false
	}
	i, _ = l.row(key{Spec{What: Other}, true}, len(l.rows)+1)
	return i, false
}

// row finds a row, or adds it if there are fewer than room.
func (l *Log) row(k key, room int) (i int, ok bool) {
	if l.index != nil {
		if i, ok = l.index[k]; ok {
			return i, true
		}
	} else {
		for i := range l.rows {
			if l.rows[i].What == k.What && l.rows[i].key == k { // the first test is inlined
				return i, true
			}
		}
	}
	if i = len(l.rows); i >= room {
		return 0, false
	}
	l.rows = append(l.rows, row{key: k})
	l.rawBytes += len(k.What)
	if i == few {
		l.index = make(map[key]int, 2*few)
	}
	for j := len(l.index); l.index != nil && j <= i; j++ {
		l.index[l.rows[j].key] = j
	}
	return i, true
}

// addSpan reports whether there was room without losing a span.
func (l *Log) addSpan(s span) bool {
	if len(l.spans) < firstSpans+longestSpans {
		l.spans = append(l.spans, s)
		return true
	}
	if s.end-s.start > l.shortest {
		later, least := l.spans[firstSpans:], 0
		for i := range later {
			if later[i].end-later[i].start < later[least].end-later[least].start {
				least = i
			}
		}
		if l.shortest = later[least].end - later[least].start; s.end-s.start > l.shortest {
			later[least] = s
		}
	}
	return false
}
