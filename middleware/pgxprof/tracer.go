package pgxprof

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/calls"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/ledger"
	"github.com/tailprof/tailprof/internal/request/sqltext"
)

// tracer takes pgx's events, for every pool that shares its config.
type tracer struct {
	options
	target string // of a connection outside a pool
	pools  pools
}

var _ interface {
	pgx.QueryTracer
	pgx.BatchTracer
	pgx.CopyFromTracer
	pgxpool.AcquireTracer
	pgxpool.ReleaseTracer
} = (*tracer)(nil)

// statement is a request's statement. It is also the context by which pgx carries
// it from its start to its end.
type statement struct {
	context.Context
	call  calls.Call
	conn  *conn      // nil outside a pool
	start clock.Time // set only for the lock watch
	// seen is what the lock watch last saw of it, if anything.
	seen atomic.Pointer[sighting]
}

type statementKey struct{}

func (s *statement) Value(key any) any {
	if key == (statementKey{}) {
		return s
	}
	return s.Context.Value(key)
}

func (t *tracer) begin(ctx context.Context, pgxConn *pgx.Conn, sql string) context.Context {
	c, target := connOf(pgxConn), t.target
	if c != nil {
		target = c.pool.name
		// On a busy connection this statement is about to fail, and another is running.
		if pgxConn.PgConn().IsBusy() {
			c = nil
		} else {
			c.endStatement()
		}
	}
	call := request.BeginCall(ctx, calls.Spec{Kind: calls.SQL, Target: target, What: sql, Dialect: sqltext.PostgreSQL})
	if !call.Recording() {
		return ctx
	}
	s := &statement{Context: ctx, call: call, conn: c}
	if c != nil {
		c.run(s)
	}
	return s
}

func end(ctx context.Context, err error) {
	if s, ok := ctx.Value(statementKey{}).(*statement); ok {
		s.end(err)
	}
}

func (s *statement) end(err error) {
	if s.conn != nil && s.conn.running.CompareAndSwap(s, nil) {
		s.endLockWait()
	}
	s.call.End(err)
}

func (t *tracer) TraceQueryStart(ctx context.Context, c *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	return t.begin(ctx, c, data.SQL)
}

// TraceQueryEnd comes when the rows are closed.
func (*tracer) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryEndData) {
	end(ctx, data.Err)
}

// TraceBatchStart begins one call, since the server answers a batch all at once.
func (t *tracer) TraceBatchStart(ctx context.Context, c *pgx.Conn, data pgx.TraceBatchStartData) context.Context {
	return t.begin(ctx, c, batchText(data.Batch))
}

func (*tracer) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}

func (*tracer) TraceBatchEnd(ctx context.Context, _ *pgx.Conn, data pgx.TraceBatchEndData) {
	end(ctx, data.Err)
}

// batchText joins a batch's first few different statements.
func batchText(b *pgx.Batch) string {
	const maxStatements, maxBytes = 4, 1024
	if b == nil {
		return ""
	}
	texts := make([]string, 0, maxStatements+1)
	for _, q := range b.QueuedQueries {
		if slices.Contains(texts, q.SQL) {
			continue
		}
		// A quote left open would end in the next statement, and turn its literal into text.
		if n := len(texts); n == maxStatements || n > 0 && (len(texts[n-1])+len(q.SQL) > maxBytes || mayQuote(texts[n-1])) {
			if len(texts[n-1]) <= maxBytes {
				texts = append(texts, "...")
			}
			break
		}
		texts = append(texts, q.SQL)
	}
	return strings.Join(texts, "\n; ")
}

// mayQuote reports whether a statement has anything that opens a quote or a comment.
func mayQuote(sql string) bool {
	for rest, found := sql, true; found; {
		if _, rest, found = strings.Cut(rest, "$"); found && (rest == "" || rest[0] < '0' || rest[0] > '9') {
			return true
		}
	}
	return strings.ContainsAny(sql, `'"`) || strings.Contains(sql, "/*")
}

func (t *tracer) TraceCopyFromStart(ctx context.Context, c *pgx.Conn, data pgx.TraceCopyFromStartData) context.Context {
	return t.begin(ctx, c, "COPY "+data.TableName.Sanitize())
}

func (*tracer) TraceCopyFromEnd(ctx context.Context, _ *pgx.Conn, data pgx.TraceCopyFromEndData) {
	end(ctx, data.Err)
}

// acquisition is a request's wait for a connection, and its context meanwhile.
type acquisition struct {
	context.Context
	user *ledger.User
	wait ledger.Wait
}

type acquisitionKey struct{}

func (a *acquisition) Value(key any) any {
	if key == (acquisitionKey{}) {
		return a
	}
	return a.Context.Value(key)
}

func (t *tracer) TraceAcquireStart(ctx context.Context, from *pgxpool.Pool, _ pgxpool.TraceAcquireStartData) context.Context {
	user := request.UserOf(ctx)
	if user == nil {
		return ctx
	}
	return &acquisition{ctx, user, t.pools.get(from, t.options).resource.Await(user)}
}

func (t *tracer) TraceAcquireEnd(ctx context.Context, from *pgxpool.Pool, data pgxpool.TraceAcquireEndData) {
	var user *ledger.User
	if a, ok := ctx.Value(acquisitionKey{}).(*acquisition); ok {
		user = a.user
		a.wait.Done()
	}
	if data.Conn != nil {
		p := t.pools.get(from, t.options)
		p.dropHijacked(from)
		p.take(data.Conn, user)
	}
}

func (*tracer) TraceRelease(_ *pgxpool.Pool, data pgxpool.TraceReleaseData) {
	if c := connOf(data.Conn); c != nil {
		c.endStatement()
		c.release()
	}
}
