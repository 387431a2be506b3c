package execctx_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/testutil/calltest"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

func TestLikeCallsAreSummed(t *testing.T) {
	execctx.Call(t.Context(), "sql", "db", "without a request")(nil)
	calls := calltest.Start(t).Calls(func(ctx context.Context) {
		execctx.Call(ctx, "kafka", "broker", "never ends 1")
		var children sync.WaitGroup
		for i := range 2000 {
			children.Go(func() {
				end := execctx.Call(ctx, "sql", "db", fmt.Sprintf("SELECT a FROM t WHERE b = 'x%d' AND c IN (%s1)", i, strings.Repeat("7, ", i%9)))
				end(nil)
				end(errors.New("a second end"))
			})
		}
		children.Wait()
		execctx.Call(ctx, "sql", "replica", "SELECT 1")(errors.New("secret"))
	})
	calltest.Expect(t, calls, "1 kafka broker never ends 1", "2000 sql db SELECT a FROM t WHERE b = ? AND c IN (?)", "1 sql replica SELECT ? (1 failed)")
	for i, c := range calls {
		if i > 0 && c.Total > calls[i-1].Total || c.Longest > c.Total || len(c.Spans) > c.Count {
			t.Errorf("call %d is %s: %v in all, the longest %v, %d spans", i, c.What, c.Total, c.Longest, len(c.Spans))
		}
	}
}

func TestOnlyTheFirstEndCountsHoweverManyAreOpen(t *testing.T) {
	calltest.Expect(t, calltest.Start(t).Calls(func(ctx context.Context) {
		var ends []func(error)
		for range 3000 {
			ends = append(ends, execctx.Call(ctx, "queue", "q", "poll"))
		}
		for _, end := range ends {
			end(nil)
			end(errors.New("a second end"))
		}
	}), "3000 queue q poll")
}

func liveHeap() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

func TestCallsStayWithinTheirCaps(t *testing.T) {
	if proftest.Race {
		t.Skip("it has one goroutine, and takes long with the race detector")
	}
	rig := calltest.Start(t)
	for name, c := range map[string]struct {
		count int
		call  func(ctx context.Context, i int)
	}{
		"a million":      {1e6, func(ctx context.Context, _ int) { execctx.Call(ctx, "sql", "db", "SELECT a")(nil) }},
		"all different":  {2e4, func(ctx context.Context, i int) { n := strconv.Itoa(i); execctx.Call(ctx, n, n, n)(nil) }},
		"none that ends": {2e4, func(ctx context.Context, i int) { execctx.Call(ctx, "queue", "q", strconv.Itoa(i)) }},
		"of 10 MB": {40, func(ctx context.Context, i int) {
			execctx.Call(ctx, "sql", "db", strconv.Itoa(i)+" '"+strings.Repeat("secret ", 10<<20/7)+"'")(nil)
		}},
	} {
		var grown int
		calls := rig.Calls(func(ctx context.Context) {
			before := liveHeap()
			for i := range c.count {
				c.call(ctx, i)
			}
			grown = liveHeap() - before
		})
		count := 0
		for _, call := range calls {
			count += call.Count
		}
		if count != c.count || len(calls) > 201 || grown > 2<<20 || strings.Contains(fmt.Sprint(calls), "secret") {
			t.Errorf("%s: %d calls count as %d in %d rows, and take %d bytes", name, c.count, count, len(calls), grown)
		}
	}
	if dropped := rig.Figure("dropped_call_details"); dropped < 1e6 {
		t.Errorf("%v calls count as dropped", dropped)
	}
}

func TestASlowCallIsKeptPastTheCaps(t *testing.T) {
	calls := calltest.Start(t).Calls(func(ctx context.Context) {
		for i := range 5000 {
			execctx.Call(ctx, "cache", "", strconv.Itoa(i))(nil)
		}
		defer execctx.Call(ctx, "cache", "", "the slow one")(nil)
		time.Sleep(50 * time.Millisecond)
	})
	for _, c := range calls {
		if c.What == "the slow one" && len(c.Spans) == 1 && c.Spans[0].End-c.Spans[0].Start == c.Total {
			return
		}
	}
	t.Errorf("the longest calls are %+v", calls[:2])
}

func TestQuickCallsLexLittle(t *testing.T) {
	var quick []evidence.Call
	calltest.Start(t).Run("job", func(ctx context.Context) {
		execctx.Call(ctx, "sql", "db", "SELECT 1")(nil)
		execctx.Call(ctx, "sql", "db", "SELECT "+time.Now().String()+strings.Repeat(", a", 1<<20))(nil)
		quick = request.From(ctx).QuickCalls()
	})
	calltest.Expect(t, quick, "1 sql db SELECT ?", "1 sql db (other calls)")
}

func TestACallOrAHoldAllocatesOnce(t *testing.T) {
	if !label.Fast() {
		t.Skip("the portable way to a goroutine's id allocates")
	}
	pool := execctx.NewResource("pool", 1)
	calltest.Start(t).Run("job", func(ctx context.Context) {
		if n := testing.AllocsPerRun(2000, func() { execctx.Call(ctx, "sql", "db", "SELECT a")(nil) }); n > 1 {
			t.Errorf("a call allocates %v times", n)
		}
		if n := testing.AllocsPerRun(2000, func() { pool.Hold(ctx)() }); n > 1 {
			t.Errorf("a hold allocates %v times", n)
		}
	})
}
