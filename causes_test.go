package tailprof_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/testutil/fakesql"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

func waitForPool(ctx context.Context) {
	db := fakesql.Open(1)
	defer db.Close()
	held, _ := db.Conn(ctx)
	time.AfterFunc(beat, func() { held.Close() })
	conn, _ := db.Conn(ctx)
	conn.Close()
}

func waitForMutex(context.Context) {
	var mu sync.Mutex
	mu.Lock()
	time.AfterFunc(beat, mu.Unlock)
	mu.Lock()
}

func waitForChannel(context.Context) { <-time.After(beat) }
func sleepABeat(context.Context)     { time.Sleep(beat) }
func computeABeat(context.Context)   { proftest.Spin(beat) }

func TestVerdictNamesTheCause(t *testing.T) {
	downstream := proftest.Serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(beat) }))
	for _, c := range []struct {
		function string
		job      func(context.Context)
		want     []string
	}{
		{"sleepABeat", sleepABeat, []string{"sleeping at causes_test.go:", "sleepABeat"}},
		{"proftest.Get", func(context.Context) { proftest.Get(t, downstream) }, []string{"waiting for an outgoing HTTP call at rig.go:"}},
		{"waitForPool", waitForPool, []string{"waiting for a database/sql connection at causes_test.go:", "waitForPool"}},
		{"waitForMutex", waitForMutex, []string{"waiting for a mutex at causes_test.go:", "waitForMutex"}},
		{"waitForChannel", waitForChannel, []string{"waiting on a channel at causes_test.go:", "waitForChannel"}},
		{"computeABeat", computeABeat, []string{"computing on the CPU at measure.go:", "proftest.Spin"}},
	} {
		t.Run(c.function, func(t *testing.T) {
			bothSources(t, func(_ *testing.T, rig *proftest.Rig) error {
				var took time.Duration
				rep := rig.Profile(func(ctx context.Context) { took = dwell(ctx, rig, c.function, c.job) })
				return errors.Join(verdictHas(rep, c.want...), covers(rep, report.CriticalView, c.function, took))
			})
		})
	}
}

func TestSlowClientIsNamed(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/upload", func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	mux.HandleFunc("/download", func(w http.ResponseWriter, _ *http.Request) {
		for chunk := make([]byte, 1<<20); ; {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	})
	for request, want := range map[string]string{
		"POST /upload HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n1": "slow client to send",
		"GET /download HTTP/1.1\r\nHost: x\r\n\r\n":                      "slow client to read",
	} {
		bothSources(t, func(t *testing.T, rig *proftest.Rig) error {
			conn, err := net.Dial("tcp", strings.TrimPrefix(rig.Serve(mux), "http://"))
			if err != nil {
				t.Fatal(err)
			}
			fmt.Fprint(conn, request)
			proftest.Eventually(t, "the wait is most of the request", func() bool {
				live := rig.List("/live")
				return len(live) == 1 && live[0].DurationMS > 200 && strings.Contains(live[0].Verdict, want) && !strings.Contains(live[0].Verdict, ";")
			})
			conn.Close()
			rep := rig.Next()
			if !rep.ClientSlow {
				return fmt.Errorf("not marked as the client's doing: %s", rep.Verdict)
			}
			return verdictHas(rep, want)
		})
	}
}
