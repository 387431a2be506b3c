package e2etest

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/testutil/fakesql"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

// resource is something that one goroutine at a time can have.
type resource struct {
	kind string // in a verdict
	hold func(while func())
	use  func(context.Context)
}

func mutex(*testing.T) resource {
	var mu sync.Mutex
	hold := func(while func()) {
		mu.Lock()
		defer mu.Unlock()
		while()
	}
	return resource{"mutex", hold, func(context.Context) {
		mu.Lock()
		defer mu.Unlock()
		proftest.Spin(100 * time.Microsecond)
	}}
}

func pool(t *testing.T) resource {
	db := fakesql.Open(1)
	t.Cleanup(func() { db.Close() })
	hold := func(while func()) {
		tx, err := db.Begin()
		if err != nil {
			t.Error(err)
			return
		}
		while()
		_ = tx.Commit()
	}
	return resource{"database/sql connection", hold, func(ctx context.Context) { _, _ = db.ExecContext(ctx, "") }}
}

func fetchRates(holding chan<- struct{}, rates <-chan struct{}) {
	close(holding)
	<-rates
}

func refreshPrices(res resource, holding, rates chan struct{}) {
	res.hold(func() { fetchRates(holding, rates) })
}

func checkOut(ctx context.Context, res resource) { res.use(ctx) }

func TestFiftyWaitersNameTheHolder(t *testing.T) {
	const waiters = 50
	for name, c := range map[string]struct {
		resource  func(*testing.T) resource
		byRequest bool
	}{
		"a job holds a mutex":                 {mutex, false},
		"a job holds the only connection":     {pool, false},
		"a request holds a mutex":             {mutex, true},
		"a request holds the only connection": {pool, true},
	} {
		t.Run(name, func(t *testing.T) {
			rig := recording(t, 200*ms) // in some builds, only the timeline finds holders
			res := c.resource(t)
			holding, rates, holderID := make(chan struct{}), make(chan struct{}), make(chan string, 1)
			var arrived, done sync.WaitGroup
			mux := http.NewServeMux()
			mux.HandleFunc("/checkout", func(_ http.ResponseWriter, r *http.Request) {
				arrived.Done()
				checkOut(r.Context(), res)
			})
			mux.HandleFunc("/refresh", func(_ http.ResponseWriter, r *http.Request) {
				holderID <- execctx.From(r.Context()).ID()
				refreshPrices(res, holding, rates)
			})
			url := rig.Serve(mux)
			release := sync.OnceFunc(func() { close(rates) })
			defer release()
			if c.byRequest {
				done.Go(func() { proftest.Get(t, url+"/refresh") })
			} else {
				holderID <- ""
				go refreshPrices(res, holding, rates)
			}
			<-holding
			arrived.Add(waiters)
			for range waiters {
				done.Go(func() { proftest.Get(t, url+"/checkout") })
			}
			arrived.Wait()
			proftest.Eventually(t, "all are slow, and seen to wait", func() bool {
				seen := 0
				for _, e := range rig.List("/live") {
					if strings.Contains(e.Name, "/checkout") && e.DurationMS > 350 && strings.Contains(e.Verdict, res.kind) {
						seen++
					}
				}
				return seen == waiters
			})
			release()
			done.Wait()

			id := <-holderID
			for i := range waiters {
				rep := next(rig, "/checkout")
				// On a busy machine a request also waits for other things.
				blames := slices.DeleteFunc(slices.Clone(rep.Blames), func(b report.Blame) bool {
					return !slices.ContainsFunc(b.Wait, func(f *report.Frame) bool { return strings.HasSuffix(f.Func, ".checkOut") })
				})
				if len(blames) != 1 || blames[0].RequestID != id {
					t.Fatal(wrong(rep, "waiter %d blames %+v", i, rep.Blames))
				}
				want := []string{res.kind, "refreshPrices", "fetchRates", id}
				if c.byRequest {
					want = append(want, "GET /refresh")
				}
				texts := []string{rep.Verdict}
				if i == 0 {
					t.Log(rep.Verdict)
					for _, format := range []string{"text", "json", "html"} {
						_, body := proftest.Get(t, rig.Pages+"/requests/"+rep.ID+"?format="+format)
						texts = append(texts, strings.ReplaceAll(body, `\/`, "/"))
					}
				}
				for _, text := range texts {
					for _, part := range want {
						if !strings.Contains(text, part) {
							t.Fatal(wrong(rep, "%q is missing from %.500s", part, text))
						}
					}
				}
			}
		})
	}
}
