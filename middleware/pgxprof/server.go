package pgxprof

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// server is the lock watch's connection.
type server struct {
	config  *pgxpool.Config
	conn    *pgx.Conn // nil while it is closed
	address string    // that conn reached
}

var (
	errPooler      = errors.New("a pooler or proxy hides the process ids of the server's sessions")
	errOtherServer = errors.New("its connection reached another server than the slow statements did")
)

func (s *server) connect(ctx context.Context) (err error) {
	if s.conn != nil {
		return nil
	}
	config := s.config.ConnConfig.Copy()
	if s.config.BeforeConnect != nil {
		if err := s.config.BeforeConnect(ctx, config); err != nil {
			return err
		}
	}
	config.Tracer, config.OnNotice, config.DefaultQueryExecMode = nil, nil, pgx.QueryExecModeExec
	if config.RuntimeParams == nil {
		config.RuntimeParams = map[string]string{}
	}
	config.RuntimeParams["application_name"] = "tailprof lock watch"
	if s.conn, err = pgx.ConnectConfig(ctx, config); err != nil {
		return err
	}
	// A pooler makes up the id that it gives a client.
	told := backendOf(s.conn)
	var pid int64
	if err := s.conn.QueryRow(ctx, "SELECT pg_catalog.pg_backend_pid()").Scan(&pid); err != nil {
		return err
	}
	if pid != int64(told.pid) {
		return errPooler
	}
	s.address = told.server
	return nil
}

func (s *server) close() {
	if s.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.conn.Close(ctx) // it closes the socket in any case
		s.conn = nil
	}
}

// chainQuery gives the sessions with some pids, and all that block those, directly or not.
const chainQuery = `
WITH RECURSIVE chain (pid, blockers) AS (
	SELECT pid, pg_catalog.pg_blocking_pids(pid) FROM unnest($1::int4[]) AS pid
	UNION
	SELECT pid, pg_catalog.pg_blocking_pids(pid) FROM (SELECT DISTINCT unnest(blockers) AS pid FROM chain) AS next
)
SELECT pid, blockers, coalesce(wait_event, ''), coalesce(application_name, ''), coalesce(state, ''), coalesce(query, ''),
	coalesce(extract(epoch FROM now() - xact_start), 0)::float8
FROM (SELECT * FROM chain LIMIT 512) AS chain LEFT JOIN pg_catalog.pg_stat_activity USING (pid)`

func (s *server) sessions(ctx context.Context, pids []uint32) (sessions, error) {
	rows, _ := s.conn.Query(ctx, chainQuery, pids) // its error is in rows
	list, err := pgx.CollectRows(rows, pgx.RowToAddrOfStructByPos[session])
	all := sessions{}
	for _, s := range list {
		all[s.PID] = s
	}
	return all, err
}

// reason says why the watch has stepped back.
func reason(err error) string {
	const prefix = "stepped back: "
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
		return prefix + err.Error()
	case refusal.Code == "42501":
		return prefix + "the role has no right to ask: " + refusal.Message
	case refusal.Code == "53300":
		return prefix + "the server has no free connection: " + refusal.Message
	}
	return prefix + refusal.Error()
}
