package explain_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/explain"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

func TestRecordedRequestsMatchWhatTheyMeasured(t *testing.T) {
	for _, sc := range scenes {
		r := shared(t, sc.name)
		rep := build(t, r)
		for function, took := range r.Took {
			got := timeIn(allIntervals(rep), function)
			if sc.name == "child-times-out" {
				got = timeIn(rep.Critical, function)
			}
			if err := proftest.Near(function, got, took, 0.1); err != nil {
				t.Errorf("%s: %v", sc.name, err)
			}
		}
		switch {
		case r.Holder == 0 && (rep.Culprit != "" || len(rep.Blames) > 0):
			t.Errorf("%s: nobody is to blame for %s", sc.name, rep.Verdict)
		case r.Holder != 0 && (len(rep.Blames) != 1 || rep.Blames[0].Goroutine != r.Holder || rep.Culprit == "" || rep.Blames[0].Held < rep.Duration*3/4):
			t.Errorf("%s: goroutine %d is to blame for %s", sc.name, r.Holder, rep.Verdict)
		}
	}
}

func TestRecordedVerdicts(t *testing.T) {
	for name, want := range map[string]string{
		"round-trips":         "in 100 waits of about",
		"children-take-turns": "in 30 waits of about",
		"equal-turns":         "take turns, each mostly sleeping",
		"convoy-pool":         "held by export",
		"holder-computes":     "held by rebuild",
		"pool-timed-out":      "held by transfer",
		"deadlock":            "probably a deadlock: held by pay",
		"turns-sampled":       "take turns, each mostly sleeping",
		"cancelled":           "waiting on a channel",
		"attached-in-a-phase": "in 2 waits, one of them 20",
	} {
		if got := build(t, shared(t, name)).Verdict; !strings.Contains(got, want) {
			t.Errorf("%s: %s", name, got)
		}
	}
}

// Without their ids, as from a goroutine profile, children that are older than the recording are still counted once.
func TestChildrenAreCountedOnceWithAndWithoutIDs(t *testing.T) {
	r := load(t, "alike-children-traced-late")
	without := build(t, r)
	gen := r.Trace.Recordings[0].Generations[0]
	for i, id := range gen.IDs {
		if first := gen.Stacks[gen.Events[gen.First[i]].Stack]; len(first) > 1 && strings.HasSuffix(first[len(first)-2].Func, ".nap") {
			r.Children = append(r.Children, id)
		}
	}
	with := build(t, r)
	if a, b := timeIn(allIntervals(with), "slowChild"), timeIn(allIntervals(without), "slowChild"); len(r.Children) != 5 || (a-b).Abs() > b/50 || len(with.Lanes) <= len(without.Lanes) {
		t.Errorf("%d children with ids have %v in %d lanes, and without %v in %d", len(r.Children), a, len(with.Lanes), b, len(without.Lanes))
	}
}

func TestChildThatTheClocksPutBeforeItsRequestIsFollowed(t *testing.T) {
	r := load(t, "nested-traced")
	r.Samples = nil
	rec := &r.Trace.Recordings[0]
	for birth := range rec.Children(r.Handler, r.Range()) {
		r.Facts.Duration, r.Start = r.Range().To-birth.At-100*time.Microsecond, birth.At+100*time.Microsecond
	}
	if rep := build(t, r); timeIn(rep.Critical, "slowChild", report.Blocked) < 290*ms {
		t.Error(rep.Verdict)
	}
}

func BenchmarkBuild(b *testing.B) {
	for _, name := range []string{"phases-sampled", "convoy-mutex", "round-trips", "many-children"} {
		r := load(b, name)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				explain.Build(&r.Observation)
			}
		})
	}
}
