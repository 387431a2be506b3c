//go:build libsqlite3 && cgo

package calls

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mattn/go-sqlite3"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware/sqlprof"
	"github.com/tailprof/tailprof/report"
)

const sla = 500 * time.Millisecond

// shop serves routes that use one pool.
type shop struct {
	*proftest.Rig
	t   *testing.T
	db  *sql.DB
	mux *http.ServeMux
	url string

	timedOut context.Context // once requests are to give up waiting
	timeOut  func()
}

func startShop(t *testing.T, connections int) *shop {
	s := &shop{t: t, db: openShop(t, connections), mux: http.NewServeMux()}
	s.Rig = proftest.Start(t, tailprof.Config{SLA: sla, CPUBudget: 0.5, Timeline: tailprof.TimelineOff})
	s.url = s.Serve(s.mux)
	s.timedOut, s.timeOut = context.WithCancel(t.Context())
	return s
}

func (s *shop) route(path string, handle func(context.Context)) {
	s.mux.HandleFunc("GET "+path, func(_ http.ResponseWriter, r *http.Request) { handle(r.Context()) })
}

// get sends n requests at once, and returns when all are answered.
func (s *shop) get(path string, n int) {
	var users sync.WaitGroup
	for range n {
		users.Go(func() { proftest.Get(s.t, s.url+path) })
	}
	users.Wait()
}

// hang is get for requests that give up once each is listed as hanging, with its holders.
func (s *shop) hang(path string, n int) {
	var users sync.WaitGroup
	users.Go(func() { s.get(path, n) })
	defer users.Wait()
	defer s.timeOut()
	proftest.Eventually(s.t, "every request hangs, with holders", func() bool {
		return n == len(slices.DeleteFunc(s.List("/live"), func(e proftest.Entry) bool {
			return e.DurationMS < float64(sla.Milliseconds()) || !strings.Contains(e.Verdict, "held by")
		}))
	})
}

// expect returns the next report of a route, whose verdict must match each pattern.
func (s *shop) expect(path string, patterns ...string) *report.Report {
	s.t.Helper()
	r := s.Next()
	for r.Name != "GET "+path {
		r = s.Next()
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(r.Verdict) {
			s.t.Errorf("the verdict %q lacks %s", r.Verdict, pattern)
		}
	}
	return r
}

func (s *shop) count(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.timedOut, cancel)()
	_ = s.db.QueryRowContext(ctx, "SELECT count(*) FROM items").Scan(new(int))
}

func (s *shop) forgetRows(context.Context) { _, _ = s.db.Query("SELECT name FROM items") }

func TestALeakIsLaidToItsRoute(t *testing.T) {
	s := startShop(t, 3)
	s.route("/report", s.forgetRows)
	s.route("/count", s.count)
	s.get("/report", 3)
	s.hang("/count", 10)
	for range 10 {
		r := s.expect("/count", "waiting for a connection", "all 3 are held by GET /report", "ended .* ago", `taken at verdict_test.go:\d+`)
		if !strings.Contains(r.Culprit, "GET /report") || r.CulpritProbable {
			t.Errorf("the culprit is %q, probable: %v", r.Culprit, r.CulpritProbable)
		}
	}
}

func TestASecondConnectionIsADeadlock(t *testing.T) {
	s := startShop(t, 3)
	var begun sync.WaitGroup
	begun.Add(3)
	s.route("/transfer", func(ctx context.Context) {
		tx, err := s.db.BeginTx(ctx, nil)
		if begun.Done(); err != nil {
			t.Error(err)
			return
		}
		defer func() { _ = tx.Rollback() }()
		begun.Wait()
		s.count(ctx)
	})
	s.hang("/transfer", 3)
	for range 3 {
		s.expect("/transfer", "deadlock", "GET /transfer", `verdict_test.go:\d+.*taken at verdict_test.go:\d+`)
	}
}

func (s *shop) loadItems(ctx context.Context) {
	for order := range 100 {
		_ = s.db.QueryRowContext(ctx, fmt.Sprintf("SELECT pause() FROM items WHERE order_id = 1 AND name != 'secret %d'", order)).Scan(new(int))
	}
}

func TestALoopOfStatementsIsCounted(t *testing.T) {
	s := startShop(t, 1)
	conn, err := s.db.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.Raw(func(c any) error {
		return sqlprof.Unwrap(c).(*sqlite3.SQLiteConn).RegisterFunc("pause", func() int { time.Sleep(sla / 100); return 0 }, false)
	})
	_ = conn.Close()
	s.route("/items", s.loadItems)
	s.get("/items", 1)
	r := s.expect("/items", `in 100 like statements, SELECT .* WHERE order_id = \? AND name != \?, at verdict_test.go:\d+ .*loadItems`)
	if len(r.Calls) != 1 || r.Calls[0].Total < sla || r.Calls[0].Total > r.Duration || r.Culprit != "" {
		t.Errorf("in %v the calls are %+v, and the culprit %q", r.Duration, r.Calls, r.Culprit)
	}
	for _, format := range []string{"text", "json", "html", "perfetto"} {
		if _, page := proftest.Get(t, s.Pages+"/requests/"+r.ID+"?format="+format); strings.Contains(page, "secret ") || !strings.Contains(page, "order_id") {
			t.Errorf("%s shows a literal, or no statement", format)
		}
	}
}
