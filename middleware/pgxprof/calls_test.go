package pgxprof_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/tracelog"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/testutil/calltest"
	"github.com/tailprof/tailprof/internal/testutil/dbtest"
	"github.com/tailprof/tailprof/middleware/pgxprof"
)

func batch(statements ...string) *pgx.Batch {
	b := &pgx.Batch{}
	for _, sql := range statements {
		b.Queue(sql)
	}
	return b
}

// useEverything returns what it got from the pool.
func useEverything(ctx context.Context, pool *pgxpool.Pool) (results []string) {
	note := func(values ...any) { results = append(results, fmt.Sprintln(values...)) }
	for id := range 3 {
		note(pool.Exec(ctx, fmt.Sprintf("UPDATE accounts SET note = 'text' WHERE id = %d", id)))
	}
	var id int
	note(pool.QueryRow(ctx, "SELECT id FROM accounts WHERE id = @id", pgx.NamedArgs{"id": 99}).Scan(&id))
	note(pool.Exec(ctx, "DELETE FROM nowhere"))
	note(pool.SendBatch(ctx, batch("SELECT id FROM accounts", "SELECT id FROM accounts", "SELECT note FROM accounts")).Close())
	note(pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		note(tx.CopyFrom(ctx, pgx.Identifier{"accounts"}, []string{"id"}, pgx.CopyFromRows([][]any{{11}})))
		rows, err := tx.Query(ctx, "TABLE accounts")
		note(tx.Exec(ctx, "DELETE FROM accounts")) // the connection is busy
		rows.Close()
		return errors.Join(err, errors.New("undo"))
	}))
	return results
}

func TestStatements(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	pool := d.watched(2, pgxprof.WithName("shop"))
	record := dbtest.Do(calltest.Start(t).Rig, "job", func(ctx context.Context) { useEverything(ctx, pool) })
	calltest.Expect(t, record.Calls,
		"3 sql shop UPDATE accounts SET note = ? WHERE id = ?", "1 sql shop SELECT id FROM accounts WHERE id = ?", "1 sql shop DELETE FROM nowhere (1 failed)",
		"1 sql shop SELECT id FROM accounts ; SELECT note FROM accounts",
		"1 sql shop begin", `1 sql shop COPY "accounts"`, "1 sql shop TABLE accounts", "1 sql shop DELETE FROM accounts (1 failed)", "1 sql shop rollback")
}

func TestNothingChangesAndAnotherTracerGoesOn(t *testing.T) {
	t.Parallel()
	d, rig := newDatabase(t), calltest.Start(t).Rig
	transcript := func(watches int) (lines []string, record dbtest.Record) {
		config := d.config(1)
		var mu sync.Mutex
		config.ConnConfig.Tracer = &tracelog.TraceLog{LogLevel: tracelog.LogLevelTrace, Logger: tracelog.LoggerFunc(
			func(_ context.Context, _ tracelog.LogLevel, event string, data map[string]any) {
				mu.Lock()
				defer mu.Unlock()
				lines = append(lines, fmt.Sprint(event, data["sql"], data["args"], data["err"]))
			})}
		for range watches {
			pgxprof.Watch(config, pgxprof.WithLockWatch())
		}
		pool := d.open(config)
		var results []string
		record = dbtest.Do(rig, "job", func(ctx context.Context) { results = useEverything(ctx, pool) })
		return append(lines, results...), record
	}
	bare, _ := transcript(0)
	watched, record := transcript(2)
	if !slices.Equal(watched, bare) {
		t.Errorf("watched:\n%q\nbare:\n%q", watched, bare)
	}
	if i := slices.IndexFunc(record.Calls, func(c evidence.Call) bool { return c.What == "begin" }); i < 0 || record.Calls[i].Count != 1 {
		t.Errorf("the calls are %+v", record.Calls)
	}
}

func TestWhenACallEnds(t *testing.T) {
	t.Parallel()
	pool := newDatabase(t).watched(1)
	dbtest.Do(calltest.Start(t).Rig, "job", func(ctx context.Context) {
		running := func() bool {
			total := func() (sum time.Duration) {
				for _, c := range dbtest.RecordOf(ctx).Calls {
					sum += c.Total
				}
				return sum
			}
			before := total()
			time.Sleep(time.Millisecond)
			return total() > before
		}
		rows, err := pool.Query(ctx, "TABLE accounts")
		dbtest.Must(t, err)
		if !running() {
			t.Error("the call ended before its rows")
		}
		if rows.Close(); running() {
			t.Error("the call outlasts its rows")
		}
		// pgx may trace no end of this.
		if _, err := pool.CopyFrom(ctx, pgx.Identifier{"nowhere"}, []string{"id"}, pgx.CopyFromRows(nil)); err == nil || running() {
			t.Errorf("a copy that failed with %v goes on", err)
		}
	})
}

func TestOpenQuoteInABatchUncoversNoLiteral(t *testing.T) {
	t.Parallel()
	pool, rig := newDatabase(t).watched(1), calltest.Start(t).Rig
	for _, pair := range [][]string{
		{"SELECT 'a", "SELECT ' secret '"}, {`SELECT "a`, `SELECT '" secret "'`}, {"SELECT $a$", "SELECT $a$ secret $a$"},
		{"SELECT /*", "SELECT '*/ secret /*'"}, {"SELECT 1 --", "SELECT '\n secret '"},
	} {
		record := dbtest.Do(rig, "job", func(ctx context.Context) { _ = pool.SendBatch(ctx, batch(pair...)).Close() })
		if what := record.Calls[0].What; strings.Contains(what, "secret") {
			t.Errorf("%q is kept as %q", pair, what)
		}
	}
}
