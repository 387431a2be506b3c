package middleware_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/grouping"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware"
)

// httputil.ReverseProxy does this when it has a FlushInterval.
func TestTrailersAreSetBesideFlushes(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{})
	resp, err := http.Get(rig.Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		header := w.Header()
		header.Set("Trailer", "Sum")
		w.WriteHeader(http.StatusOK)
		var flusher sync.WaitGroup
		flusher.Go(func() {
			for range 100_000 {
				w.(http.Flusher).Flush()
			}
		})
		for range 100_000 {
			header.Set("Sum", "42")
		}
		flusher.Wait()
	})))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if _, err := io.ReadAll(resp.Body); err != nil || resp.Trailer.Get("Sum") != "42" {
		t.Errorf("the trailers are %v: %v", resp.Trailer, err)
	}
}

// sendRaw writes a request as it stands, and returns the response without its body.
func sendRaw(t *testing.T, h http.Handler, request string) *http.Response {
	conn, err := net.Dial("tcp", strings.TrimPrefix(proftest.Serve(t, h), "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, request)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	return resp
}

func TestRequestTrailersReachTheHandler(t *testing.T) {
	wrap := middleware.HTTP(proftest.Start(t, tailprof.Config{}).Profiler)
	off := middleware.HTTP(nil, middleware.WithDeadlineHeaders(middleware.Deadlines{Enforce: true}))
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		w.Header().Set("Seen", r.Trailer.Get("Sum"))
	})
	for name, h := range map[string]http.Handler{"bare": echo, "once": wrap(echo), "twice": wrap(wrap(echo)), "switched off": off(echo)} {
		for _, declared := range []string{"", "Trailer: Sum\r\n", "Trailer: Other\r\n"} {
			resp := sendRaw(t, h, "POST / HTTP/1.1\r\nHost: shop\r\nTransfer-Encoding: chunked\r\n"+declared+"\r\n2\r\nhi\r\n0\r\nSum: 42\r\n\r\n") //nolint:bodyclose // it is closed
			if got := resp.Header.Get("Seen"); got != "42" {
				t.Errorf("%s, with %q: the handler saw %q", name, declared, got)
			}
		}
	}
}

// The docs send the limit outside the middleware for this.
func TestMaxBytesHandlerOutsideClosesTheConnection(t *testing.T) {
	wrap := middleware.HTTP(proftest.Start(t, tailprof.Config{}).Profiler)
	read := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.ReadAll(r.Body) })
	if !sendRaw(t, http.MaxBytesHandler(wrap(read), 1), "POST / HTTP/1.1\r\nHost: shop\r\nContent-Length: 2\r\n\r\nhi").Close { //nolint:bodyclose // it is closed
		t.Error("the connection stays open")
	}
}

func TestAKeptContextHoldsNothingOfTheExchange(t *testing.T) {
	for name, config := range map[string]tailprof.Config{"fast": {SLA: time.Hour}, "slow": everythingIsSlow} {
		config.GroupBy = grouping.ByMethod // which may read headers
		rig := proftest.Start(t, config)
		var kept context.Context
		mux := http.NewServeMux()
		mux.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) { kept, _ = r.Context(), r.ParseForm() })
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/?q=1", nil)
		writer, request, url := weak.Make(w), weak.Make(r), weak.Make(r.URL)
		middleware.HTTP(rig.Profiler)(mux).ServeHTTP(w, r)
		runtime.GC()
		if writer.Value() != nil || request.Value() != nil || url.Value() != nil {
			t.Errorf("%s: still alive: the writer %p, the request %p, the URL %p", name, writer.Value(), request.Value(), url.Value())
		}
		runtime.KeepAlive(kept)
	}
}

func TestAPanicInAnOptionLeavesTheRequestAlone(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{})
	broken := func(*http.Request) bool { panic("boom") }
	if status, body := proftest.Get(t, rig.Serve(http.NotFoundHandler(), middleware.WithSkip(broken), middleware.WithProfileLink(broken))); status != http.StatusNotFound {
		t.Errorf("status %d: %s", status, body)
	}
	proftest.Eventually(t, "the panic is logged", func() bool { return strings.Contains(rig.Log(), "WithSkip") })
}
