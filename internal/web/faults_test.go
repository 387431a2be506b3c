package web_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
	"github.com/tailprof/tailprof/report"
)

// flaky is a store in trouble.
type flaky struct {
	store.Reader
	before  func(ctx context.Context, call string) error
	warning []string
}

func (f flaky) List(ctx context.Context, q store.Query) (store.Page, error) {
	if err := f.before(ctx, "List"); err != nil {
		return store.Page{}, err
	}
	page, err := f.Reader.List(ctx, q)
	page.Warnings = f.warning
	return page, err
}

func (f flaky) Find(ctx context.Context, id string) (store.Page, error) {
	page, err := f.Reader.Find(ctx, id)
	page.Warnings = f.warning
	return page, err
}

func (f flaky) Load(ctx context.Context, s report.Summary) (*report.Report, error) {
	if err := f.before(ctx, "Load "+s.ID); err != nil {
		return nil, err
	}
	return f.Reader.Load(ctx, s)
}

func (f flaky) Groups(ctx context.Context, filter store.Filter) (store.Groups, error) {
	if err := f.before(ctx, "Groups"); err != nil {
		return store.Groups{}, err
	}
	groups, err := f.Reader.Groups(ctx, filter)
	groups.Warnings = f.warning
	return groups, err
}

func troubled(t *testing.T, before func(context.Context, string) error, warning ...string) http.Handler {
	config := webtest.Shop(t)
	config.Store = flaky{config.Store, before, warning}
	return web.New(config)
}

func failing(call string, err error) func(context.Context, string) error {
	return func(_ context.Context, got string) error {
		if got == call {
			return err
		}
		return nil
	}
}

func TestWarningsComeWithTheRestOfTheData(t *testing.T) {
	const warning = "the bucket did not answer"
	c := serve(t, troubled(t, failing("", nil), warning), "/profiles")
	for _, path := range []string{"/?limit=1000", "/groups?", checkoutPath + "?", checkoutGroup} {
		c.get(path, asBrowser...).want(http.StatusOK, warning, "orders.go")
		for _, format := range []string{"text", "json"} {
			c.get(path+"&format="+format).want(http.StatusOK, warning, "orders.go")
		}
	}
	c.get("/requests/0123456789abcdef").want(http.StatusNotFound, warning)
}

func TestOneFaultLeavesTheOtherAnswers(t *testing.T) {
	c := serve(t, troubled(t, failing("Load "+webtest.CheckoutID, errors.New("the file is truncated"))), "/profiles")
	c.get(checkoutPath).want(http.StatusInternalServerError, "truncated")
	c.get("/requests/"+webtest.TraceID).want(http.StatusOK, "stock.go:17", "truncated")

	c = serve(t, troubled(t, failing("Load "+webtest.CheckoutID, store.ErrNotFound)), "/profiles")
	c.get(checkoutPath).want(http.StatusNotFound, "evicted")

	c = serve(t, troubled(t, failing("Groups", errors.New("throttled"))), "/profiles")
	c.get("/", asBrowser...).want(http.StatusOK, "116 slow requests", "throttled")

	c = serve(t, troubled(t, func(context.Context, string) error { panic("a bug") }), "/profiles")
	for range 5 { // more than there are turns
		c.get("/").want(http.StatusInternalServerError, "a bug")
	}
	c.get("/status?format=json").want(http.StatusOK, `"queries_failed":5`)
}

func local(ctx context.Context, path string) *http.Request {
	r := httptest.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/profiles"+path, nil)
	r.RemoteAddr = "127.0.0.1:1"
	return r
}

func TestManyQueriesAtOnceAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		release := make(chan struct{})
		h := troubled(t, func(context.Context, string) error { running.Add(1); <-release; return nil })
		var wg sync.WaitGroup
		var served, refused atomic.Int32
		for range 100 {
			wg.Go(func() {
				w := httptest.NewRecorder()
				h.ServeHTTP(w, local(t.Context(), checkoutGroup))
				if w.Code == http.StatusOK {
					served.Add(1)
				} else if w.Code == http.StatusServiceUnavailable && w.Header().Get("Retry-After") != "" {
					refused.Add(1)
				}
			})
			synctest.Wait()
		}
		if running.Load() != 2 || refused.Load() != 34 {
			t.Errorf("%d running and %d refused, want 2 and those past a queue of 64", running.Load(), refused.Load())
		}
		for _, path := range []string{"/live", "/status"} {
			w := httptest.NewRecorder()
			if h.ServeHTTP(w, local(t.Context(), path)); w.Code != http.StatusOK {
				t.Errorf("meanwhile %s gives %d", path, w.Code)
			}
		}
		close(release)
		if wg.Wait(); served.Load() != 66 {
			t.Errorf("%d served", served.Load())
		}
	})
}

func TestQueryOfAStoreThatHangsEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := troubled(t, func(ctx context.Context, _ string) error { <-ctx.Done(); return ctx.Err() })
		w, start := httptest.NewRecorder(), time.Now()
		if h.ServeHTTP(w, local(t.Context(), "/")); w.Code != http.StatusGatewayTimeout || time.Since(start) != time.Minute {
			t.Errorf("%d after %v", w.Code, time.Since(start))
		}
	})
}

func TestOverviewDoesNotWaitLongForTheGroups(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := troubled(t, func(ctx context.Context, call string) error {
			if call == "Groups" {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		w, start := httptest.NewRecorder(), time.Now()
		h.ServeHTTP(w, local(t.Context(), "/?format=html"))
		if !strings.Contains(w.Body.String(), "116 slow requests") || time.Since(start) != 5*time.Second {
			t.Errorf("%d after %v", w.Code, time.Since(start))
		}
	})
}

func TestQueryStopsWhenItsClientLeaves(t *testing.T) {
	began, stopped := make(chan struct{}), make(chan error)
	c := serve(t, troubled(t, func(ctx context.Context, _ string) error {
		close(began)
		<-ctx.Done()
		stopped <- ctx.Err()
		return ctx.Err()
	}), "/profiles")
	ctx, leave := context.WithCancel(t.Context())
	go func() { <-began; leave() }()
	r, _ := http.NewRequestWithContext(ctx, http.MethodGet, c.base+checkoutGroup, nil)
	if resp, err := http.DefaultClient.Do(r); err == nil {
		resp.Body.Close()
		t.Fatal("it was answered")
	}
	if err := <-stopped; !errors.Is(err, context.Canceled) {
		t.Errorf("the store's context ended with %v", err)
	}
	c.get("/status?format=json").want(http.StatusOK, `"queries_failed":0`)
}

func FuzzURL(f *testing.F) {
	for _, seed := range []string{
		"", "/?limit=5&min=1s&from=15m&cursor=x&q=a", checkoutPath + "?view=all&format=svg&width=300&title=x",
		checkoutGroup + "&set=diff&build=a&base_build=b", "/requests/00-" + webtest.TraceID + "-00f067aa0ba902b7-01", "//files/1/",
	} {
		f.Add(seed, true)
	}
	h := web.New(webtest.Shop(f))
	f.Fuzz(func(t *testing.T, path string, browser bool) {
		r := local(t.Context(), "")
		var err error
		if r.URL, err = r.URL.Parse("/profiles" + path); err != nil {
			return
		}
		r.RequestURI = r.URL.RequestURI()
		if browser {
			r.Header.Set(asBrowser[0], asBrowser[1])
		}
		w := httptest.NewRecorder()
		if h.ServeHTTP(w, r); w.Code >= http.StatusInternalServerError {
			t.Errorf("%d: %s", w.Code, w.Body)
		}
	})
}
