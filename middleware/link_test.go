package middleware_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware"
)

func TestOnlyTrustedCallersOfSlowRequestsGetTheLink(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{SLA: time.Hour})
	option := middleware.WithProfileLink(func(r *http.Request) bool { return r.URL.Query().Has("trusted") })
	for name, answer := range map[string]func(http.ResponseWriter){
		"nothing": func(http.ResponseWriter) {},
		"a body":  func(w http.ResponseWriter) { _, _ = io.WriteString(w, "a"); _, _ = io.WriteString(w, "b") },
		"hints":   func(w http.ResponseWriter) { w.WriteHeader(http.StatusEarlyHints); w.WriteHeader(http.StatusGone) },
		"no copy": func(w http.ResponseWriter) { _, _ = io.Copy(w, io.LimitReader(strings.NewReader(""), 1)) },
	} {
		h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/slow" {
				execctx.From(r.Context()).Capture()
			}
			w.Header().Set("Server-Timing", "db;dur=5")
			answer(w)
		})
		timings := func(url string) []string {
			resp, err := http.Get(url)
			if err != nil {
				t.Fatal(err)
			}
			resp.Body.Close()
			return resp.Header["Server-Timing"]
		}
		opted := rig.Serve(h, option)
		got := timings(opted + "/slow?trusted")
		if want := []string{"db;dur=5", `tailprof;desc="` + rig.Pages + "/requests/" + rig.Next().ID + `"`}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
		for _, url := range []string{opted + "/fast?trusted", opted + "/slow", rig.Serve(h) + "/slow?trusted"} {
			if got := timings(url); len(got) != 1 {
				t.Errorf("%s: %s gives %q", name, url, got)
			}
		}
		rig.Next()
		rig.Next()
	}
}
