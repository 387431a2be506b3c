package execctx_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/testutil/calltest"
)

const moment = 30 * time.Millisecond

func giveUpOn(r *execctx.Resource) func(context.Context) {
	return func(ctx context.Context) {
		defer r.Await(ctx)(context.DeadlineExceeded)
		time.Sleep(moment)
	}
}

func takeForReport(ctx context.Context, r *execctx.Resource) func() { return r.Hold(ctx) }
func takeForJanitor(r *execctx.Resource) func()                     { return r.Hold(context.Background()) }

func holdersOf(t *testing.T, waits []evidence.ResourceWait) map[string]evidence.Holder {
	t.Helper()
	if len(waits) != 1 {
		t.Fatalf("the waits are %+v", waits)
	}
	byName := map[string]evidence.Holder{}
	for _, h := range waits[0].Holders {
		byName[h.Name] = h
	}
	return byName
}

func TestAWaiterLearnsOfEveryHolder(t *testing.T) {
	rig, pool, namesake := calltest.Start(t), execctx.NewResource("pool", 4), execctx.NewResource("pool", 4)
	var release []func()
	for range 2 {
		rig.Run("report", func(ctx context.Context) { release = append(release, takeForReport(ctx, pool)) })
	}
	release = append(release, takeForJanitor(pool))
	rig.Run("earlier", func(ctx context.Context) { pool.Hold(ctx)() })
	rig.Run("elsewhere", func(ctx context.Context) { namesake.Hold(ctx) })
	holding, done := make(chan bool), make(chan bool)
	go rig.Run("transfer", func(ctx context.Context) {
		defer close(done)
		defer pool.Hold(ctx)()
		defer execctx.Call(ctx, "http", "payments:443", "POST")(nil)
		holding <- true
		<-holding
	})
	<-holding

	// The holds are over, and many more have been, by the time that anyone asks.
	waits := rig.Waits(func(ctx context.Context) {
		giveUpOn(pool)(ctx)
		close(holding)
		<-done
		for _, r := range append(release, release...) {
			r()
		}
		for range 20000 {
			pool.Hold(ctx)()
		}
	})
	holders, waited := holdersOf(t, waits), waits[0].Waits[0].Duration()
	if w := waits[0]; w.Resource != "pool" || w.Units != 4 || w.Partial || len(w.Holders) != 3 || w.Holders[0].Name != "report" {
		t.Fatalf("the wait is %+v", w)
	}
	if h := holders["report"]; h.Units != 2 || h.Ended == 0 || calltest.Place(h) != "takeForReport" || (h.Held-2*waited).Abs() > waited/10 {
		t.Errorf("during %v, the requests that had ended are %+v", waited, h)
	}
	if h := holders[""]; h.Units != 1 || h.RequestID != "" || calltest.Place(h) != "takeForJanitor" {
		t.Errorf("the goroutine is %+v", h)
	}
	if h := holders["transfer"]; h.Ended != 0 || h.Call == nil || h.Call.Target != "payments:443" || h.Deadlock {
		t.Errorf("the running request is %+v", h)
	}
}

// Short holds must not be forgotten in favour of a long one that had less of the time.
func TestManyShortHoldsAddUp(t *testing.T) {
	rig, pool := calltest.Start(t), execctx.NewResource("pool", 0)
	var held time.Duration
	waits := rig.Waits(func(ctx context.Context) {
		defer pool.Await(ctx)(nil)
		rig.Run("flood", func(ctx context.Context) {
			for range 5000 {
				release, start := pool.Hold(ctx), time.Now()
				for time.Since(start) < 10*time.Microsecond {
					continue
				}
				held += time.Since(start)
				release()
			}
		})
	})
	if h := holdersOf(t, waits)["flood"]; h.Held < held || h.Held > waits[0].Waits[0].Duration() || waits[0].Partial {
		t.Errorf("holds of %v give %v in %v", held, h.Held, waits[0].Waits)
	}
}

func TestDeadlocks(t *testing.T) {
	rig := calltest.Start(t)
	a, b, c := execctx.NewResource("a", 1), execctx.NewResource("b", 1), execctx.NewResource("c", 2)
	type request struct{ holds, awaits *execctx.Resource }
	for name, test := range map[string]struct {
		requests []request
		want     bool
	}{
		"each wants a second unit": {[]request{{c, c}, {c, c}}, true},
		"in opposite orders":       {[]request{{a, b}, {b, a}}, true},
		"behind a deadlock":        {[]request{{a, b}, {b, c}, {c, c}, {c, c}}, true},
		"one holder can go on":     {[]request{{c, c}, {c, nil}}, false},
		"a chain with an end":      {[]request{{a, b}, {b, nil}}, false},
		"a unit is free":           {[]request{{c, c}}, false},
	} {
		var stuck, ended sync.WaitGroup
		end := make(chan bool)
		for _, r := range test.requests {
			stuck.Add(1)
			ended.Go(func() {
				rig.Run("holder", func(ctx context.Context) {
					defer r.holds.Hold(ctx)()
					defer r.awaits.Await(ctx)(nil)
					stuck.Done()
					<-end
				})
			})
		}
		stuck.Wait()
		h := holdersOf(t, rig.Waits(giveUpOn(test.requests[0].holds)))["holder"]
		if close(end); h.Deadlock != test.want || h.Units == 0 {
			t.Errorf("%s: the holder is %+v", name, h)
		}
		ended.Wait()
	}
}

func TestASemaphoreForWorkersIsNoDeadlock(t *testing.T) {
	workers := execctx.NewResource("workers", 2)
	h := holdersOf(t, calltest.Start(t).Waits(func(ctx context.Context) {
		for range 2 {
			workers.Hold(ctx)
		}
		giveUpOn(workers)(ctx)
	}))["waiter"]
	if !h.Own || h.Units != 2 || h.Awaits != "workers" || h.Deadlock {
		t.Errorf("the holder is %+v", h)
	}
}

func TestHoldsThatAreNeverReleasedAreCapped(t *testing.T) {
	rig, pool := calltest.Start(t), execctx.NewResource("pool", 0)
	type key struct{}
	before := liveHeap()
	for range 20000 {
		_ = rig.Do(context.WithValue(t.Context(), key{}, make([]byte, 8<<10)), "leak", func(ctx context.Context) error {
			pool.Hold(ctx)
			return nil
		})
	}
	grown, waits := liveHeap()-before, rig.Waits(giveUpOn(pool))
	if h := holdersOf(t, waits)["leak"]; grown > 2<<20 || h.Units != 1024 || !waits[0].Partial {
		t.Errorf("%d bytes are kept for %d holds", grown, h.Units)
	}
	if dropped := rig.Figure("dropped_holds"); dropped != 20000-1024 {
		t.Errorf("%v holds count as dropped", dropped)
	}
}

func TestHoldersThatWereFoundElsewhereAddUp(t *testing.T) {
	waits := calltest.Start(t).Waits(func(ctx context.Context) {
		r := request.From(ctx)
		for i, name := range []string{"transfer", "transfer", "psql"} {
			r.User().Blocked("db", "a row lock", evidence.Range{From: r.Start(), To: r.Start() + time.Duration(i+1)}, evidence.Holder{Name: name})
		}
	})
	if holders := holdersOf(t, waits); holders["transfer"].Held != 2 || holders["psql"].Held != 1 || len(waits[0].Waits) != 1 {
		t.Errorf("the wait is %+v", waits)
	}
}

func TestAResourceIsSafeWhenUnset(t *testing.T) {
	for _, r := range []*execctx.Resource{nil, {}} {
		if waits := calltest.Start(t).Waits(func(ctx context.Context) { r.Hold(ctx)(); giveUpOn(r)(ctx) }); len(waits) != 0 {
			t.Errorf("the waits are %+v", waits)
		}
	}
}
