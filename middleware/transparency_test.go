package middleware_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/textproto"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware"
)

func has[T any](w http.ResponseWriter) bool {
	_, ok := w.(T)
	return ok
}

var behaviours = map[string]struct {
	status string
	serve  http.HandlerFunc
}{
	"interfaces": {"200", func(w http.ResponseWriter, _ *http.Request) {
		c := http.NewResponseController(w)
		fmt.Fprint(w, has[http.Flusher](w), has[http.Hijacker](w), has[io.ReaderFrom](w), has[http.Pusher](w), has[io.StringWriter](w),
			has[interface{ CloseNotify() <-chan bool }](w), has[interface{ FlushError() error }](w),
			c.SetReadDeadline(time.Time{}), c.SetWriteDeadline(time.Time{}), c.EnableFullDuplex(), c.Flush())
	}},
	"early hints": {"201", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusCreated)
	}},
	"trailers": {"200", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", "Sum")
		_, _ = io.WriteString(w, "body")
		w.Header().Set("Sum", "42")
	}},
	"status after the body": {"200", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.Copy(w, io.LimitReader(strings.NewReader("body"), 4))
		w.WriteHeader(http.StatusTeapot)
	}},
	"nothing": {"200", func(http.ResponseWriter, *http.Request) {}},
	"error":   {"503", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", http.StatusServiceUnavailable) }},
	"own status": {"shed", func(w http.ResponseWriter, r *http.Request) {
		execctx.From(r.Context()).SetStatus("shed")
		w.WriteHeader(http.StatusTooManyRequests)
	}},
	"panic": {"panic", func(http.ResponseWriter, *http.Request) { panic("boom") }},
}

// observe returns all that a client and an outer recovering middleware see of h.
func observe(t *testing.T, h http.Handler, http2 bool) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if p := recover(); p != nil {
				fmt.Fprint(w, "recovered ", p)
			}
		}()
		h.ServeHTTP(w, r)
	}))
	server.EnableHTTP2, server.Config.ErrorLog = http2, slog.NewLogLogger(slog.DiscardHandler, 0)
	server.StartTLS()
	defer server.Close()
	var seen strings.Builder
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(code int, _ textproto.MIMEHeader) error { fmt.Fprintln(&seen, code); return nil },
	})
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	resp, err := server.Client().Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	resp.Header.Del("Date")
	fmt.Fprintln(&seen, resp.Proto, resp.Status, resp.Header, string(body), resp.Trailer, err)
	return seen.String()
}

// hidingInterfaces leaves a set of optional interfaces that net/http never has.
func hidingInterfaces(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(struct {
			http.ResponseWriter
			http.Flusher
		}{w, w.(http.Flusher)}, r)
	})
}

func TestHandlerBehavesAsItDoesBare(t *testing.T) {
	rig := proftest.Start(t, everythingIsSlow)
	for name, b := range behaviours {
		for variant := range 3 {
			outer, http2 := passing, variant == 1
			if variant == 2 {
				outer = hidingInterfaces
			}
			bare, wrapped := observe(t, outer(b.serve), http2), observe(t, outer(middleware.HTTP(rig.Profiler)(b.serve)), http2)
			if bare != wrapped {
				t.Errorf("%s:\nbare    %swrapped %s", name, bare, wrapped)
			}
			if got := rig.Next().Status; got != b.status {
				t.Errorf("%s: the status is %q, want %q", name, got, b.status)
			}
		}
	}
}

// ownLabels returns the calling goroutine's labels as a goroutine profile shows them.
//
//go:noinline
func ownLabels() string {
	var profile bytes.Buffer
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1)
	for record := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(record, ".ownLabels") {
			_, labels, _ := strings.Cut(record, "# labels: ")
			labels, _, _ = strings.Cut(labels, "\n")
			return labels
		}
	}
	return "not found"
}

func TestLabelsAreRestored(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{})
	for name, leave := range map[string]func(){"return": func() {}, "panic": func() { panic(http.ErrAbortHandler) }, "Goexit": runtime.Goexit} {
		labels := make(chan string, 2)
		wrapped := middleware.HTTP(rig.Profiler)(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			labels <- ownLabels()
			leave()
		}))
		proftest.Get(t, proftest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			labelled := pprof.WithLabels(r.Context(), pprof.Labels("host", "mine"))
			pprof.SetGoroutineLabels(labelled)
			if !label.Fast() { // which can know only the labels of the context
				r = r.WithContext(labelled)
			}
			defer func() { labels <- ownLabels() }()
			wrapped.ServeHTTP(w, r)
		})))
		if during, after := <-labels, <-labels; !strings.HasPrefix(during, `{"host":"mine", "tailprof":`) || after != `{"host":"mine"}` {
			t.Errorf("%s: the labels are %s during the request and %s after", name, during, after)
		}
		if live := rig.List("/live"); len(live) != 0 {
			t.Errorf("%s: still running: %+v", name, live)
		}
	}
}

func TestMultipartTempFilesAreRemoved(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{})
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	count := func() int {
		entries, _ := os.ReadDir(temp)
		return len(entries)
	}
	url := rig.Serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if err := r.ParseMultipartForm(1); err != nil || count() != 1 {
			t.Errorf("%v, with %d temp files", err, count())
		}
	}))
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, _ := form.CreateFormFile("f", "f")
	_, _ = file.Write(make([]byte, 1000))
	form.Close()
	resp, err := http.Post(url, form.FormDataContentType(), &body)
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	proftest.Eventually(t, "the temp file is gone", func() bool { return count() == 0 })
}

func TestStreamsAreJudgedUntilTheyOpen(t *testing.T) {
	for name, open := range map[string]func(http.ResponseWriter){
		"events": func(w http.ResponseWriter) {
			w.Header().Set("Content-Type", "Text/Event-Stream; charset=utf-8")
			fmt.Fprintln(w, "open")
			_ = http.NewResponseController(w).Flush()
		},
		"hijack": func(w http.ResponseWriter) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			t.Cleanup(func() { conn.Close() })
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\nopen\n")
		},
	} {
		rig := proftest.Start(t, tailprof.Config{SLA: time.Hour, Timeline: tailprof.TimelineOff})
		stream := func(start func(context.Context)) {
			opened, release, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
			resp, err := http.Get(rig.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				defer close(done)
				start(r.Context())
				open(w)
				execctx.From(r.Context()).SetSLA(time.Nanosecond) // too late to count
				close(opened)
				<-release
			})))
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			<-opened
			if line, _ := bufio.NewReader(resp.Body).ReadString('\n'); line != "open\n" || len(rig.List("/live")) != 0 {
				t.Errorf("%s: read %q, and the open stream is listed as %+v", name, line, rig.List("/live"))
			}
			close(release)
			<-done
		}
		stream(func(context.Context) {})
		if rig.Figure("slow_requests") != 0 {
			t.Errorf("%s: an open stream was slow", name)
		}
		stream(func(ctx context.Context) {
			execctx.From(ctx).SetSLA(10 * time.Millisecond)
			time.Sleep(20 * time.Millisecond)
		})
		if rep := rig.Next(); rep.Duration < 20*time.Millisecond || rig.Figure("slow_requests") != 1 {
			t.Errorf("%s: the slow start reads %s", name, rep.Verdict)
		}
	}
}
