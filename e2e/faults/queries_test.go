package faults

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tailprof/tailprof/e2e/internal/inspect"
	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/store/disk"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

const expensive = "/groups?key=job&format=pprof"

// dayOfPeriods returns a Dir in which the query above merges a day of large periods.
func dayOfPeriods(t *testing.T) string {
	group := period.Group{Key: "job", SlowRequests: 1}
	for i := range 60 {
		var stack report.Stack
		for depth := range 10 {
			stack = append(stack, &report.Frame{Func: fmt.Sprintf("main.f%d_%d", depth, i>>(9-depth))})
		}
		group.Slow = append(group.Slow, report.Sample{Stack: stack, State: report.Blocked, Value: 1e6})
	}
	dir := t.TempDir()
	store, err := disk.Open(disk.Config{Dir: dir})
	check(t, err)
	const length = 5 * time.Minute
	for from := time.Now().Add(-day); time.Since(from) > length; from = from.Add(length) {
		check(t, store.SavePeriod(&period.Period{From: from, To: from.Add(length), Instance: "earlier", Groups: []period.Group{group}}))
	}
	check(t, store.Close())
	return dir
}

// stalledClient does not read its answer until its context ends.
type stalledClient struct {
	*httptest.ResponseRecorder
	ctx      context.Context
	answered func()
}

func (c stalledClient) Write(p []byte) (int, error) {
	if c.Code == http.StatusOK {
		c.answered()
		<-c.ctx.Done()
	}
	return c.ResponseRecorder.Write(p)
}

func TestManyExpensiveQueries(t *testing.T) {
	if !alone(t) {
		return
	}
	h := start(t, eager(dayOfPeriods(t)))
	h.read("/")
	one := measure(func() { h.read(expensive) })

	t.Log("a few run, some wait, and the rest are turned away")
	const clients = 200
	var answered, refused atomic.Int64
	crowd := measure(func() {
		ctx, leave := context.WithCancel(t.Context())
		var all sync.WaitGroup
		defer func() { leave(); all.Wait() }()
		for range clients {
			all.Go(func() {
				w := stalledClient{httptest.NewRecorder(), ctx, sync.OnceFunc(func() { answered.Add(1) })}
				if h.pages.ServeHTTP(w, inspect.Request(expensive).WithContext(ctx)); w.Code == http.StatusServiceUnavailable {
					refused.Add(1)
				}
			})
		}
		proftest.Eventually(t, "some are answered and half refused", func() bool { return answered.Load() >= 2 && refused.Load() >= clients/2 })
		h.read("/status", "/live")
		h.capture(3)
	})
	t.Logf("one query: %+v; %d at once: %+v, %d answered, %d refused", one, clients, crowd, answered.Load(), refused.Load())
	if answered.Load() > 4 || crowd.allocatedMiB > 5*one.allocatedMiB {
		t.Errorf("the work of more than a few queries was done")
	}
	if counted := h.figures()["dropped_queries"]; counted != float64(refused.Load()) {
		t.Errorf("%v refusals were counted", counted)
	}

	t.Log("one that is running stops when its client hangs up")
	// Counted from when the server knows, since the news may be slow to reach it.
	atHangUp, atEnd := make(chan int64, 1), make(chan int64, 1)
	url := proftest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		context.AfterFunc(r.Context(), func() { atHangUp <- inspect.Allocated() })
		h.pages.ServeHTTP(w, r)
		atEnd <- inspect.Allocated()
	}))
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	begun := inspect.Allocated() + int64(one.allocatedMiB*inspect.MiB/10)
	go func() {
		for ctx.Err() == nil && inspect.Allocated() < begun {
			time.Sleep(time.Millisecond)
		}
		leave()
	}()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/profiles"+expensive, nil)
	check(t, err)
	if resp, err := http.DefaultClient.Do(req); err == nil {
		resp.Body.Close()
	}
	if more := float64(<-atEnd-<-atHangUp) / inspect.MiB; more > one.allocatedMiB*4/10 {
		t.Errorf("the query went on to allocate %.0f of %.0f MiB", more, one.allocatedMiB)
	}
	h.read(expensive)
}
