package tailprof_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

type idleDriver struct{ driver.Conn }

func (d idleDriver) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (idleDriver) Driver() driver.Driver                          { return nil }
func (d idleDriver) Begin() (driver.Tx, error)                    { return d, nil }
func (idleDriver) Commit() error                                  { return nil }
func (idleDriver) Rollback() error                                { return nil }
func (idleDriver) Close() error                                   { return nil }

func waitForPool(ctx context.Context) {
	db := sql.OpenDB(idleDriver{})
	defer db.Close()
	db.SetMaxOpenConns(1)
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
				rep := rig.Profile(func(ctx context.Context) { took = timed(func() { c.job(ctx) }) })
				return errors.Join(verdictHas(rep, c.want...),
					proftest.Near(c.function, proftest.Under(rep.Profile(report.CriticalView), c.function), took, 0.1))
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
			proftest.Eventually(t, "the request has waited", func() bool {
				live := rig.List("/live")
				return len(live) == 1 && live[0].DurationMS > 200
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
