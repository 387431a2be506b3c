package incident_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/report"
)

var epoch = time.Date(2026, 3, 1, 3, 7, 0, 0, time.UTC)

func at(second float64) time.Time { return epoch.Add(time.Duration(second * float64(time.Second))) }

type change = func(*report.Summary)

func blaming(culprit string) change { return func(s *report.Summary) { s.Culprit = culprit } }
func waitingFor(what string) change { return func(s *report.Summary) { s.WaitsFor = what } }
func lasting(d time.Duration) change {
	return func(s *report.Summary) { s.Duration = d }
}
func running(s *report.Summary)  { s.State = report.InProgress }
func probably(s *report.Summary) { s.CulpritProbable = true }

// slow returns n requests of a second each, one a second from the given one on.
func slow(n int, second float64, name, cause string, changes ...change) []report.Summary {
	all := make([]report.Summary, n)
	for i := range all {
		all[i] = report.Summary{
			Name: name, Group: name, Cause: cause, Start: at(second + float64(i)), Duration: time.Second, State: report.Done, Service: "shop",
		}
		for _, change := range changes {
			change(&all[i])
		}
	}
	return all
}

// numbered joins the lists, and gives the requests the ids from 1 on.
func numbered(lists ...[]report.Summary) []report.Summary {
	all := slices.Concat(lists...)
	for i := range all {
		all[i].ID = fmt.Sprintf("%016x", i+1)
	}
	return all
}

func recordsOf(requests []report.Summary) (records []incident.Record) {
	for _, s := range requests {
		records = append(records, incident.RecordOf(s))
	}
	return records
}

func detect(requests []report.Summary) []*incident.Incident {
	return incident.Detect(recordsOf(requests), at(1000))
}

func brief(in *incident.Incident) string {
	text := fmt.Sprintf("%d %s", in.Requests, in.Cause)
	if in.CulpritProbable {
		text += " probably"
	}
	if in.Culprit != "" {
		text += " by " + in.Culprit
	}
	return text
}

const export = "GET /export"

func TestDetect(t *testing.T) {
	type lists = [][]report.Summary
	for name, c := range map[string]struct {
		requests lists
		want     string // the last to begin first
	}{
		"two are none":        {lists{slow(2, 0, "a", "lock")}, ""},
		"three on two routes": {lists{slow(2, 0, "a", "lock"), slow(1, 0, "b", "lock")}, "3 lock"},
		"two causes":          {lists{slow(3, 0, "a", "lock"), slow(4, 1, "a", "disk")}, "4 disk; 3 lock"},
		"a gap of 30 s":       {lists{slow(3, 0, "a", "lock"), slow(3, 33, "a", "lock")}, "6 lock"},
		"a longer gap":        {lists{slow(3, 0, "a", "lock"), slow(4, 33.001, "a", "lock")}, "4 lock; 3 lock"},
		"a long one bridges":  {lists{slow(1, 0, "a", "lock", lasting(time.Minute)), slow(2, 80, "a", "lock")}, "3 lock"},
		"a hung one bridges":  {lists{slow(1, 0, "a", "lock", running), slow(2, 900, "a", "lock")}, "3 lock"},
		"two services": {
			lists{slow(2, 0, "a", "lock"), slow(2, 0, "a", "lock", func(s *report.Summary) { s.Service = "stock" })}, "",
		},
		"one pool at two lines": {
			lists{slow(2, 0, "a", "line 1", waitingFor("pool")), slow(1, 0, "b", "line 2", waitingFor("pool"))}, "3 line 1",
		},
		"two pools at one line": {
			lists{slow(2, 0, "a", "line 1", waitingFor("pool")), slow(2, 0, "a", "line 1", waitingFor("other"))}, "",
		},
		"one culprit, two waits, three functions": {
			lists{slow(2, 0, "a", "pool", blaming(export+" in shop.write")), slow(1, 0, "b", "lock", blaming(export+" in shop.read")), slow(3, 0, "c", "pool", blaming(export))},
			"6 pool by GET /export in shop.write",
		},
		"words after in are no function": {
			lists{slow(3, 0, "a", "x", blaming("the collector in a spiral")), slow(4, 1, "a", "y", blaming("the collector in a pause"))},
			"4 y by the collector in a pause; 3 x by the collector in a spiral",
		},
		"the unknown join those who wait alike": {
			lists{slow(3, 50, "a", "pool", blaming(export)), slow(100, 0, "b", "pool"), slow(3, 51, "b", "disk")}, "3 disk; 103 pool by GET /export",
		},
		"the unknown bridge two stretches of one culprit": {
			lists{slow(3, 0, "a", "pool", blaming(export)), slow(100, 0, "b", "pool"), slow(3, 90, "a", "pool", blaming(export))}, "106 pool by GET /export",
		},
		"the unknown long after do not": {
			lists{slow(3, 0, "a", "pool", blaming(export)), slow(4, 60, "a", "pool")}, "4 pool; 3 pool by GET /export",
		},
		"two culprits of one wait stay two": {
			lists{slow(9, 0, "a", "pool", blaming(export)), slow(3, 2, "a", "pool", blaming("job")), slow(2, 3, "a", "pool")},
			"3 pool by job; 11 pool by GET /export",
		},
		"a stray name makes no incident": {
			lists{slow(9, 0, "a", "pool", blaming(export)), slow(1, 2, "a", "pool", blaming("b")), slow(5, 0, "b", "pool")}, "15 pool by GET /export",
		},
		"those who disagree have no culprit": {
			lists{slow(1, 0, "a", "lock", blaming("x")), slow(1, 0, "a", "lock", blaming("y")), slow(1, 0, "a", "lock")}, "3 lock",
		},
		"one witness is probable": {
			lists{slow(1, 0, "a", "lock", blaming(export)), slow(5, 0, "a", "lock")}, "6 lock probably by GET /export",
		},
		"deductions stay probable": {lists{slow(5, 0, "a", "lock", blaming(export), probably)}, "5 lock probably by GET /export"},
		"the culprit's own requests form no second one": {
			lists{slow(4, 0, export, "sleep", lasting(9*time.Second)), slow(5, 3, "a", "pool", blaming(export+" in shop.write"))},
			"9 pool by GET /export in shop.write",
		},
		"but they do at another time": {
			lists{slow(4, 100, export, "sleep"), slow(5, 0, "a", "pool", blaming(export))}, "4 sleep; 5 pool by GET /export",
		},
		"a culprit and two victims are none": {lists{slow(1, 0, export, "sleep"), slow(2, 0, "a", "pool", blaming(export))}, ""},
	} {
		requests := numbered(c.requests...)
		for range 2 {
			var got []string
			for _, in := range detect(requests) {
				got = append(got, brief(in))
			}
			if strings.Join(got, "; ") != c.want {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
			slices.Reverse(requests)
		}
	}
}

func TestWhatAnIncidentTells(t *testing.T) {
	requests := numbered(
		slow(1, 0, export, "sleep", lasting(20*time.Second)),
		slow(1, 1, export, "sleep", func(s *report.Summary) { s.HeldUp = 4 }),
		slow(3, 2, "a", "pool", blaming(export)), slow(1, 3, "b", "pool", running), slow(1, 3, "c", "disk"),
	)
	count := incident.Count{Kind: incident.KindOf(requests[5]), First: at(10), Last: at(19.5), Requests: 1000}
	in := incident.Detect(append(recordsOf(requests), count.Record()), at(25))[0]
	got := fmt.Sprintln(in.Requests, in.Victims, in.Saved, in.Running, in.Ongoing, in.To.Sub(in.From), in.Groups, in.CulpritID, in.Has(6), in.Has(7), in.LastVictim())
	if want := "1006 1004 6 1 true 25s [{b 1001} {a 3} {GET /export 2}] 0000000000000002 true false 5\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
	if step, plot := in.Plot(6); step != 5*time.Second || !slices.Equal(plot, []int{6, 0, 500, 500, 0, 0}) {
		t.Errorf("steps of %v: %v", step, plot)
	}
	for now, want := range map[float64]bool{33: true, 33.5: false} {
		if got := incident.Detect(recordsOf(numbered(slow(3, 0, "a", "x"))), at(now))[0].Ongoing; got != want {
			t.Errorf("at %v s: ongoing is %v", now, got)
		}
	}
}

func TestIDsKeepWorking(t *testing.T) {
	first := slow(3, 100, "a", "pool")
	other := slow(3, 100, "a", "disk")
	id := detect(numbered(first))[0].ID
	type lists = [][]report.Summary
	for name, c := range map[string]struct {
		requests lists
		want     string
	}{
		"it grows at both ends":        {lists{slow(99, 20, "b", "pool"), first}, "102 pool"},
		"its culprit becomes known":    {lists{first, slow(3, 110, "b", "pool", blaming(export))}, "6 pool by GET /export"},
		"it merges with another":       {lists{slow(9, 80, "b", "lock", blaming(export)), first, slow(1, 101, "b", "pool", blaming(export))}, "13 lock by GET /export"},
		"its beginning is lost":        {lists{slow(5, 400, "b", "pool")}, "5 pool"},
		"like ones precede and follow": {lists{slow(4, 40, "a", "pool"), slow(5, 101, "b", "pool"), slow(6, 200, "a", "pool")}, "5 pool"},
		"it has gone":                  {lists{slow(4, 0, "a", "pool"), slow(4, 2000, "a", "pool")}, ""},
	} {
		requests := c.requests
		if c.want != "" {
			requests = append(requests, other)
		}
		got := ""
		if in := incident.Find(detect(numbered(requests...)), id); in != nil {
			got = brief(in)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	if incident.Find(detect(numbered(slow(3, 100, "a", "a better word"))), id) == nil {
		t.Error("the id is lost when final reports have another cause than partial ones")
	}
	for _, bad := range []string{"", "x", strings.Repeat("g", 20), id + "0"} {
		if incident.Find(detect(numbered(first)), bad) != nil {
			t.Errorf("%q is an id", bad)
		}
	}
}

// However requests are mixed, each is in one incident at most, and an id from the
// time when only some had ended finds an incident that has one of its requests.
func TestRandomMixes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	for range 200 {
		var lists [][]report.Summary
		for range 8 {
			cause := pick("pool", "lock", "disk")
			lists = append(lists, slow(1+random.IntN(9), 200*random.Float64(), pick("a", "b"), cause, blaming(pick("", cause+" job"))))
		}
		all := numbered(lists...)
		final := detect(all)
		for id := range uint64(len(all)) {
			if holders := slices.DeleteFunc(slices.Clone(final), func(in *incident.Incident) bool { return !in.Has(id + 1) }); len(holders) > 1 {
				t.Fatalf("request %d is in %d incidents", id+1, len(holders))
			}
		}
		for _, early := range detect(all[:len(all)/2]) {
			found, shared := incident.Find(final, early.ID), false
			for id := range uint64(len(all)) {
				shared = shared || found != nil && found.Has(id+1) && early.Has(id+1)
			}
			if !shared {
				t.Fatalf("%s leads to %+v", brief(early), found)
			}
		}
	}
}

func BenchmarkDetect(b *testing.B) {
	records := recordsOf(numbered(slow(5000, 0, "a", "pool", blaming(export)), slow(5000, 0, "b", "pool")))
	for i := range records {
		records[i].Kind = records[i/5000*5000].Kind
	}
	b.ReportAllocs()
	for b.Loop() {
		incident.Detect(records, epoch)
	}
}

func FuzzID(f *testing.F) {
	incidents := detect(numbered(slow(3, 0, "a", "pool")))
	f.Add(incidents[0].ID)
	f.Fuzz(func(t *testing.T, id string) {
		if _, ok := incident.Began(id); !ok && incident.Find(incidents, id) != nil {
			t.Errorf("%q is no id, and finds an incident", id)
		}
	})
}
