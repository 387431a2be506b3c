// Package pgxprof records the statements of a pgx pool as calls of the request in
// their context, and who holds the pool's connections.
//
// It keeps no argument, literal or comment of a statement.
package pgxprof

import (
	"net"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/multitracer"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Option changes what [Watch] does.
type Option func(*options)

type options struct {
	name      string
	lockWatch bool
}

// WithName names the database in reports. Default host:port/database.
func WithName(name string) Option { return func(o *options) { o.name = name } }

// WithLockWatch finds out who blocks a request's statement inside PostgreSQL.
//
// While a statement is older than 100 ms, it asks the server at most once a second,
// on one connection besides the pool's. That has the pool's settings and its
// BeforeConnect, and closes after 5 s without a question. If asking fails, the
// watch pauses for 30 s, and the status page says why.
func WithLockWatch() Option { return func(o *options) { o.lockWatch = true } }

// Watch sets config's tracer, for each pool that is then made from it. A tracer that
// is set already goes on working, so set others first. A second Watch replaces the first.
func Watch(config *pgxpool.Config, opts ...Option) {
	ours := &tracer{}
	for _, opt := range opts {
		opt(&ours.options)
	}
	ours.target = ours.nameOf(config)

	others := config.ConnConfig.Tracer
	if w, ok := others.(*combined); ok {
		others = w.others
	}
	switch others.(type) {
	case nil, *tracer:
		config.ConnConfig.Tracer = ours
	default:
		// Ours is last, so that it sees the span that another has begun.
		config.ConnConfig.Tracer = &combined{multitracer.New(others, ours), others}
	}
}

// combined is our tracer with the host's.
type combined struct {
	*multitracer.Tracer
	others pgx.QueryTracer
}

func (o options) nameOf(config *pgxpool.Config) string {
	if o.name != "" {
		return o.name
	}
	c := config.ConnConfig
	return strings.TrimSuffix(net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port)))+"/"+c.Database, "/")
}
