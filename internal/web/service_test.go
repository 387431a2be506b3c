package web_test

import (
	"log/slog"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/middleware"
)

// service is a real one, profiled through the public API. Its /wait hangs until release is closed.
type service struct {
	public, admin client
	release       chan struct{}
}

func (s *service) waitForRelease(http.ResponseWriter, *http.Request) { <-s.release }

func startService(t *testing.T, authorize func(*http.Request) bool) *service {
	prof, err := tailprof.New(tailprof.Config{
		SLA: 100 * time.Millisecond, Dir: t.TempDir(), Authorize: authorize, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { prof.Close() })
	s := &service{release: make(chan struct{})}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /wait", s.waitForRelease)
	mux.Handle("/profiles/", prof.Handler())
	s.public, s.admin = serve(t, middleware.HTTP(prof)(mux), ""), serve(t, prof.Handler(), "/profiles")
	return s
}

// hang starts a request of the fixture's trace, and returns the func that lets it end.
func (s *service) hang(t *testing.T) (end func()) {
	done := make(chan struct{})
	r, _ := http.NewRequest(http.MethodGet, s.public.base+"/wait?token=private", nil)
	r.Header.Set("traceparent", "00-"+webtest.TraceID+"-00f067aa0ba902b7-01")
	go func() {
		defer close(done)
		if resp, err := http.DefaultClient.Do(r); err == nil {
			resp.Body.Close()
		}
	}()
	end = sync.OnceFunc(func() { close(s.release); <-done })
	t.Cleanup(end)
	return end
}

// await asks until the answer holds a text.
func (c client) await(path, text string) answer {
	c.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if a := c.get(path); strings.Contains(a.body, text) || time.Now().After(deadline) {
			return a.want(http.StatusOK, text)
		}
	}
}

func TestRealRequestFromHangingToSaved(t *testing.T) {
	s := startService(t, nil)
	end := s.hang(t)
	s.admin.await("/live?format=json", webtest.TraceID)
	s.admin.await("/?format=json", `"state":"running"`)
	trace := "/requests/" + strings.ToUpper(webtest.TraceID)
	s.admin.await(trace+"?format=folded", "waitForRelease")
	s.admin.get("/", asBrowser...).want(http.StatusOK, "Hanging now")

	end()
	saved := decode[list](s.admin.await("/?format=json", `"state":"done"`)).Requests
	if len(saved) != 1 || saved[0].Status != "200" || saved[0].DurationMS < 50 {
		t.Fatalf("saved %+v", saved)
	}
	for _, format := range []string{"text", "json", "html"} {
		if a := s.admin.get(trace+"?format="+format).want(http.StatusOK, saved[0].ID, "service_test.go"); strings.Contains(a.body, "token=") {
			t.Errorf("%s has the query string", format)
		}
	}
	s.admin.await("/groups?format=json", `"requests":1,"slow_requests":1`)
	s.admin.get("/groups?key=GET+/wait&format=folded").want(http.StatusOK, "waitForRelease")
	s.admin.get("/live?format=json").want(http.StatusOK, `"requests":[]`)
	s.admin.get("/status").want(http.StatusOK, "dropped_queries")
	s.public.get("/profiles/").want(http.StatusForbidden, "public port")
}

func TestGoToolPprofOpensAURL(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil || testing.Short() {
		t.Skip("needs the go command, which may first build pprof")
	}
	s := startService(t, tailprof.AllowSecret(secret))
	s.hang(t)
	stranger := s.admin.base
	s.admin.base = strings.Replace(stranger, "://", "://:"+secret+"@", 1)
	trace := "/requests/" + webtest.TraceID
	s.admin.await(trace+"?format=folded", "waitForRelease")

	t.Setenv("PPROF_TMPDIR", t.TempDir())
	for url, want := range map[string]string{
		s.admin.base + trace:                        "waitForRelease",
		s.admin.base + "/requests/0123456789abcdef": "faster than its threshold",
		stranger + trace:                            "http://:SECRET@host",
	} {
		out, err := exec.CommandContext(t.Context(), "go", "tool", "pprof", "-top", url+"?format=pprof").CombinedOutput()
		if !strings.Contains(string(out), want) {
			t.Errorf("%s: no %q in %s (%v)", url, want, out, err)
		}
	}
}
