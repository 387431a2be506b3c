// Package httpbin_test wraps a real service that knows nothing of tailprof.
package httpbin_test

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mccutchen/go-httpbin/v2/httpbin"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

func TestDelayIsBlamedFoundAndOpened(t *testing.T) {
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	rig := proftest.Start(t, tailprof.Config{})
	service := httpbin.New()
	// The application's own middleware is on the stack too, and must not be blamed.
	url := rig.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { service.ServeHTTP(w, r) }))
	for range 20 {
		if status, body := proftest.Get(t, url+"/get"); status != http.StatusOK {
			t.Fatal(status, body)
		}
	}
	proftest.Get(t, url+"/delay/2?token=hunter2", "traceparent", "00-"+traceID+"-00f067aa0ba902b7-01")
	rep := rig.Next()

	page := rig.Pages + "/requests/" + traceID
	_, text := proftest.Get(t, page)
	verdict, _, _ := strings.Cut(text, "\n")
	if !strings.Contains(verdict, "httpbin.(*HTTPBin).Delay") || !strings.Contains(text, "GET /delay/{duration}") || strings.Contains(text, "hunter2") {
		t.Errorf("the trace id gives:\n%s", text)
	}

	var files []string
	proftest.Eventually(t, "the request is saved", func() bool { return rig.Figure("captured") > 0 })
	if files, _ = filepath.Glob(filepath.Join(rig.Dir, "*", "*.pb.gz")); len(files) != 1 || !strings.Contains(files[0], rep.ID) {
		t.Fatalf("the files are %q", files)
	}
	for _, source := range []string{files[0], page + "?format=pprof"} {
		pprof := exec.Command("go", "tool", "pprof", "-top", "-cum", source)
		pprof.Env = append(pprof.Environ(), "PPROF_TMPDIR="+t.TempDir())
		out, err := pprof.CombinedOutput()
		if err != nil || !strings.Contains(string(out), "Type: wall") || !strings.Contains(string(out), "(*HTTPBin).Delay") {
			t.Errorf("go tool pprof %s: %v\n%s", source, err, out)
		}
	}
}
