// Package calltest reads what the wrappers record of a request.
package calltest

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

// Rig is a profiler for which no request is slow.
type Rig struct{ *proftest.Rig }

// Start returns a rig that ends with the test.
func Start(t testing.TB) Rig {
	return Rig{proftest.Start(t, tailprof.Config{SLA: time.Hour, Timeline: tailprof.TimelineOff})}
}

// Run runs job as a request of that name.
func (r Rig) Run(name string, job func(context.Context)) {
	_ = r.Do(context.Background(), name, func(ctx context.Context) error { job(ctx); return nil })
}

// Calls runs job as a request, and returns its calls.
func (r Rig) Calls(job func(context.Context)) (calls []evidence.Call) {
	r.Run("job", func(ctx context.Context) {
		job(ctx)
		calls = request.From(ctx).Calls()
	})
	return calls
}

// Waits runs job as a request, and returns its waits for resources.
func (r Rig) Waits(job func(context.Context)) (waits []evidence.ResourceWait) {
	r.Run("waiter", func(ctx context.Context) {
		job(ctx)
		waits = request.From(ctx).ResourceWaits()
	})
	return waits
}

// Expect checks calls, in any order, against lines such as "3 sql db SELECT ?", or
// "3 sql db SELECT ? (1 failed)".
func Expect(t testing.TB, calls []evidence.Call, want ...string) {
	t.Helper()
	var got []string
	for _, c := range calls {
		line := fmt.Sprintf("%d %s %s %s", c.Count, c.Kind, c.Target, c.What)
		if c.Errors > 0 {
			line += fmt.Sprintf(" (%d failed)", c.Errors)
		}
		got = append(got, line)
	}
	slices.Sort(got)
	if want = slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		t.Errorf("the calls are\n%q, want\n%q", got, want)
	}
}

// Place returns the application's function where a holder took its unit, without its package.
func Place(h evidence.Holder) string {
	i := stack.Application(h.Taken)
	if i < 0 {
		return ""
	}
	_, name := stack.Split(h.Taken[i].Func)
	return name
}
