package tailprof_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/sampler/snapshot"
	"github.com/tailprof/tailprof/internal/testutil/fakesql"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

type entry struct {
	ID, Name, Verdict, Culprit string
	CulpritID                  string `json:"culprit_id"`
	HeldUp                     int    `json:"held_up"`
}

// awaitEntry waits until a route lists a request of this name that is as wanted.
func awaitEntry(t *testing.T, rig *proftest.Rig, route, name string, wanted func(entry) bool) (found entry) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("the last was %+v", found)
		}
	}()
	proftest.Eventually(t, route+" has "+name, func() bool {
		var page struct{ Requests []entry }
		rig.JSON(route+"?format=json", &page)
		return slices.ContainsFunc(page.Requests, func(e entry) bool {
			if e.Name == name {
				found = e
			}
			return e.Name == name && wanted(e)
		})
	})
	return found
}

func job(rig *proftest.Rig, name string, work func(context.Context)) {
	_ = rig.Do(context.Background(), name, func(ctx context.Context) error { work(ctx); return nil })
}

type ledger struct{ mu sync.Mutex }

//go:noinline
func (l *ledger) audit(while func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	while()
}

//go:noinline
func (l *ledger) post() {
	l.mu.Lock()
	defer l.mu.Unlock()
}

func TestCulpritThatWasNotSlowIsNamedWhileItHoldsAndSavedAfterwards(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("a mutex's holder is found on amd64 only")
	}
	config := brisk()
	config.Timeline = tailprof.TimelineOff
	rig, l := proftest.Start(t, config), new(ledger)
	holding, release := make(chan int), make(chan int)
	var all sync.WaitGroup
	all.Go(func() {
		job(rig, "audit", func(ctx context.Context) {
			execctx.From(ctx).SetSLA(time.Hour)
			l.audit(func() { close(holding); <-release })
		})
	})
	<-holding
	for range 3 {
		all.Go(func() { job(rig, "post", func(context.Context) { l.post() }) })
	}
	proftest.Eventually(t, "all three hang", func() bool { return rig.Figure("partial_saves") >= 3 })
	awaitEntry(t, rig, "/live", "post", func(e entry) bool { return e.Culprit == "audit in tailprof_test.(*ledger).audit" })
	close(release)
	all.Wait()

	victim := awaitEntry(t, rig, "/", "post", func(e entry) bool { return e.CulpritID != "" })
	awaitEntry(t, rig, "/", "audit", func(e entry) bool { return e.ID == victim.CulpritID && e.HeldUp == 3 })
	proftest.Eventually(t, "the log names the culprit", func() bool {
		_, line, _ := strings.Cut(rig.Log(), "incident began")
		return strings.Contains(line, "audit in")
	})
}

func TestRouteThatLeakedATransactionIsNamedAfterItHasEnded(t *testing.T) {
	if err := snapshot.CanRead(); err != nil {
		t.Skip(err)
	}
	rig, db := proftest.Start(t, brisk()), fakesql.Open(2)
	for range 2 {
		job(rig, "report", func(context.Context) { _, _ = db.BeginTx(t.Context(), nil) })
	}
	runtime.GC()
	go job(rig, "orders", func(context.Context) { _ = db.PingContext(t.Context()) })
	awaitEntry(t, rig, "/live", "orders", func(e entry) bool {
		return e.Culprit == "report" && strings.Contains(e.Verdict, "both are held by report, which ended ")
	})
}

func TestStormIsOneIncidentAndHidesNoOtherKind(t *testing.T) {
	const n = 1500
	rig := proftest.Start(t, tailprof.Config{SLA: 100 * time.Millisecond, CPUBudget: 0.001})
	var started, all sync.WaitGroup
	release := make(chan int)
	started.Add(n)
	for range n {
		all.Go(func() { job(rig, "crowd", func(context.Context) { started.Done(); <-release }) })
	}
	started.Wait()
	time.Sleep(beat)
	close(release)
	all.Wait()
	job(rig, "odd", func(context.Context) { time.Sleep(60 * time.Millisecond) })

	// With the budget spent, saving goes on.
	for saved := 0; rig.Next().Name != "odd"; saved++ {
		if saved > n/5 {
			t.Fatal("the odd one waits for the crowd")
		}
	}
	proftest.Eventually(t, "all are counted", func() bool {
		var page struct {
			Incidents []struct{ Requests, Saved int }
		}
		rig.JSON("/incidents?format=json", &page)
		total := 0
		for _, in := range page.Incidents {
			total += in.Requests
		}
		return total >= n && total <= n+1 && page.Incidents[0].Saved < 512
	})
}

func TestNothingOfTheHostsOutlivesItsRequest(t *testing.T) {
	type upload [1 << 10]byte
	rig := proftest.Start(t, tailprof.Config{SLA: 20 * time.Millisecond, CPUBudget: 1e-6})
	var uploads []weak.Pointer[upload]
	var all sync.WaitGroup
	for range 400 {
		value := new(upload)
		uploads = append(uploads, weak.Make(value))
		all.Go(func() {
			_ = rig.Do(context.WithValue(context.Background(), upload{}, value), "job", func(ctx context.Context) error {
				_, end := execctx.Child(ctx, "phase", 0)
				defer end()
				execctx.Call(ctx, "queue", "mail", "send")(nil)
				time.Sleep(20 * time.Millisecond)
				return fmt.Errorf("%p", value)
			})
		})
	}
	all.Wait()
	proftest.Eventually(t, "the contexts are collected", func() bool {
		runtime.GC()
		return !slices.ContainsFunc(uploads, func(p weak.Pointer[upload]) bool { return p.Value() != nil })
	})
	if rig.Figure("captures_pending") == 0 {
		t.Error("that took until the queue was empty")
	}
}

func TestThoseWhoStillWaitForAResourceAreInTheIncidentOfThoseWhoGaveUp(t *testing.T) {
	rig, slots := proftest.Start(t, brisk()), execctx.NewResource("slots", 1)
	var waiting sync.WaitGroup
	await := func(name string, until context.Context) {
		for range 3 {
			waiting.Add(1)
			go job(rig, name, func(ctx context.Context) {
				defer slots.Await(ctx)(nil)
				waiting.Done()
				<-until.Done()
			})
		}
		waiting.Wait()
	}
	patience, giveUp := context.WithCancel(t.Context())
	await("gives up", patience)
	proftest.Eventually(t, "they are slow", func() bool { return rig.Figure("partial_saves") >= 3 })
	giveUp()
	await("still waits", t.Context())

	var page struct{ Incidents []struct{ Requests int } }
	proftest.Eventually(t, "all six are in incidents", func() bool {
		rig.JSON("/incidents?format=json", &page)
		return len(page.Incidents) > 1 || len(page.Incidents) == 1 && page.Incidents[0].Requests == 6
	})
	if len(page.Incidents) != 1 {
		t.Errorf("the incidents are %+v", page.Incidents)
	}
}
