package incident_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/report"
)

// follow feeds each request when it ends, polls every second, and checks each
// event against what a store that holds the same requests says.
func follow(t *testing.T, seconds int, requests []report.Summary) (events []string) {
	var (
		tracker incident.Tracker
		saved   []report.Summary
	)
	for second := range seconds {
		now := at(float64(second))
		for _, s := range requests {
			if end := s.Start.Add(s.Duration); !end.After(now) && end.After(now.Add(-time.Second)) {
				tracker.AddSaved(s)
				saved = append(slices.DeleteFunc(saved, func(old report.Summary) bool { return old.ID == s.ID }), s)
			}
		}
		for _, e := range tracker.Poll(now) {
			events = append(events, fmt.Sprintf("%d s %s: %s", second, [...]string{"begun", "continuing", "ended"}[e.Change], brief(e.Incident)))
			if in := incident.Find(incident.Detect(recordsOf(saved), now), e.ID); in == nil || in.ID != e.ID || brief(in) != brief(e.Incident) {
				t.Errorf("at %d s the tracker has %+v, and the store %+v", second, e.Incident, in)
			}
		}
	}
	return events
}

func TestTracker(t *testing.T) {
	hung := numbered(slow(3, 0, "a", "lock", running))
	for _, length := range []time.Duration{30 * time.Second, 55 * time.Second} {
		for _, s := range hung[:3] {
			if s.Duration = length; length > time.Minute-10*time.Second {
				s.State = report.Done
			}
			hung = append(hung, s)
		}
	}
	for name, c := range map[string]struct {
		requests []report.Summary
		want     []string
	}{
		"two are none": {numbered(slow(2, 0, "a", "pool"), slow(2, 40, "a", "pool")), nil},
		"a long one, and a short one after it": {
			numbered(slow(1, 0, export, "sleep"), slow(100, 0, "a", "pool", blaming(export)), slow(3, 150, "a", "pool")),
			[]string{
				"3 s begun: 4 pool by GET /export", "63 s continuing: 64 pool by GET /export", "123 s continuing: 101 pool by GET /export",
				"131 s ended: 101 pool by GET /export", "153 s begun: 3 pool", "184 s ended: 3 pool",
			},
		},
		"a late culprit is told at once": {
			numbered(slow(9, 0, "a", "pool"), slow(1, 5, "a", "pool", blaming(export))),
			[]string{"3 s begun: 3 pool", "6 s continuing: 7 pool probably by GET /export", "40 s ended: 10 pool probably by GET /export"},
		},
		"a hung request counts once": {hung, []string{"3 s begun: 3 lock", "63 s continuing: 3 lock", "88 s ended: 3 lock"}},
	} {
		if got := follow(t, 200, c.requests); !slices.Equal(got, c.want) {
			t.Errorf("%s: got\n%q, want\n%q", name, got, c.want)
		}
	}
}

func TestTrackerCountsAStormBesideEndlessKinds(t *testing.T) {
	var (
		tracker incident.Tracker
		last    incident.Event
	)
	for second := range 130 {
		now := at(float64(second))
		if second < 90 {
			tracker.AddCount(incident.Count{Kind: incident.Kind{Name: "a", Cause: "pool"}, First: now.Add(-time.Second), Last: now, Requests: 100})
			for _, s := range slow(100, 0, "b", "") {
				s.Cause, s.Start = fmt.Sprint(second, s.Start), now
				tracker.AddSaved(s)
			}
		}
		for _, event := range tracker.Poll(now) {
			last = event
		}
	}
	if last.Change != incident.Ended || last.Requests != 9000 {
		t.Errorf("the last event is %v, of %+v", last.Change, last.Incident)
	}
}
