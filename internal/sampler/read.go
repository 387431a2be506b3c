package sampler

import (
	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/sampler/pace"
	"github.com/tailprof/tailprof/internal/sampler/snapshot"
	"github.com/tailprof/tailprof/report"
)

// After so many samples in a row that lacked a stack, a profile is worth its price.
const maxMisses = 3

// parked is a goroutine that need not be read again while it has this stamp.
type parked struct {
	stamp uint64
	token label.Token
	goroutine
}

// read finds the subjects' goroutines one by one: the handler, and the children
// that the last scan found. It reports whether the world may still be stopped.
func (t *Requests) read(subjects []subject, claims map[label.Token]claim, plan pace.Plan) (mayStop bool) {
	if plan.Scan {
		t.loop.Do(&t.loop.Scan, func() { t.scan(claims) })
	}
	stopped, missed, before := false, false, t.parked
	t.parked = make(map[uint64]parked, len(before))
	// readOne returns a goroutine of s, unless it has ended or works for another.
	readOne := func(s *subject, ref label.Ref) (found goroutine, ok bool) {
		known, stamp := before[ref.ID], snapshot.Stamp(ref)
		if stamp == 0 || stamp != known.stamp {
			g, result := t.reader.Read(ref)
			if result == snapshot.Running && plan.MayStop && !stopped {
				t.loop.Do(&t.loop.Stop, func() { snapshot.StopTheWorld(); g, result = t.reader.Read(ref) })
				stopped, missed = true, missed || result == snapshot.Running
				t.stops.Add(1)
			}
			if missed = missed || result == snapshot.Unreadable; result == snapshot.Gone {
				return found, false
			}
			known = parked{stamp, t.Marker.TokenAt(g.Labels), t.describe(&g)}
		}
		if stamp != 0 && known.State == report.Blocked {
			t.parked[ref.ID] = known
		}
		found = known.goroutine
		c := claims[known.token]
		for owner := range c.owners {
			ok = ok || owner == s.request
		}
		found.ref, found.Role, found.Phase = ref, c.Role, c.Phase
		if ref.ID == s.request.Goroutine() {
			found.Role = report.Handler
			return found, ok || c.request == nil // the host may have replaced its labels
		}
		if found.Role == report.Handler {
			found.Role = report.Child
		}
		return found, ok
	}

	for i := range subjects {
		s := &subjects[i]
		if handler, ok := readOne(s, s.request.Handler()); ok {
			s.add(handler, t.MaxGoroutines)
		}
		children := t.children[s.request.Token()]
		for j := range children {
			if s.kept >= t.MaxGoroutines {
				s.left += len(children) - j
				break
			}
			if child, ok := readOne(s, children[j]); ok {
				s.add(child, t.MaxGoroutines)
			}
		}
		// After the reading, which is past the request's end if the handler had moved on.
		s.at = clock.Now()
		t.reads.Add(int64(len(s.found)))
	}
	if missed {
		t.misses++
	} else if stopped {
		t.misses = 0
	}
	return plan.MayStop && !stopped
}

// scan finds the children of all running requests by their labels.
func (t *Requests) scan(claims map[label.Token]claim) {
	t.children = nil
	var last uintptr
	var c claim
	snapshot.Labelled(func(ref label.Ref, labels uintptr) {
		if labels != last {
			last, c = labels, claims[t.Marker.TokenAt(labels)]
		}
		for owner := range c.owners {
			if ref.ID != owner.Goroutine() {
				if t.children == nil {
					t.children = map[label.Token][]label.Ref{}
				}
				t.children[owner.Token()] = append(t.children[owner.Token()], ref)
			}
		}
	})
}

func (t *Requests) stopTheWorld() {
	t.loop.Do(&t.loop.Stop, snapshot.StopTheWorld)
	t.stops.Add(1)
}
