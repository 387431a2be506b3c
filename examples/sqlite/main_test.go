//go:build sqlite && cgo && linux && amd64 && !tailprof_portable

package main

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/nativetest"
	"github.com/tailprof/tailprof/internal/testutil/reporttest"
	"github.com/tailprof/tailprof/report"
	"github.com/tailprof/tailprof/sink"
)

func get(t *testing.T, url string) string {
	t.Helper()
	resp, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s: %s", url, resp.Status, body)
	}
	return string(body)
}

func TestProfilesReachIntoSQLite(t *testing.T) {
	reports := make(chan *report.Report, 2)
	prof, err := newProfiler(tailprof.Config{
		Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler),
		Sinks: []sink.Sink{sink.Func(func(_ context.Context, c sink.Capture) error { reports <- c.Report; return nil })},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer prof.Close()
	service, admin := httptest.NewServer(newService(prof, t.TempDir())), httptest.NewServer(prof.Handler())
	defer service.Close()
	defer admin.Close()

	for route, innermost := range map[string]string{"slow": "sqlite3VdbeExec", "locked": "sqlite3InvokeBusyHandler"} {
		get(t, service.URL+"/"+route)
		r := <-reports
		if err := reporttest.Check(r); err != nil {
			t.Error(err)
		}
		path := regexp.MustCompile(`database\.` + route + `;.*runtime\.cgocall;.*sqlite3_step;(.*;)?` + innermost + ";")
		var inside time.Duration
		for _, s := range r.Profile(report.CriticalView).Samples {
			folded := nativetest.Fold(s.Stack)
			if path.MatchString(folded) && !strings.Contains(folded, "[missing frames]") {
				inside += time.Duration(s.Value)
			}
		}
		t.Logf("/%s: %v of %v in %s. %s", route, inside, r.Duration, innermost, r.Verdict)
		url := admin.URL + "/profiles/requests/" + r.ID
		if inside < r.Duration/2 {
			t.Errorf("/%s has too little time there:\n%s", route, get(t, url+"?format=folded"))
		}
		if !strings.Contains(get(t, url+"?format=svg"), innermost) {
			t.Errorf("the flame graph of /%s lacks %s", route, innermost)
		}
	}
}
