// Package sqlprof records the statements of a database/sql pool, and who holds each
// of its connections. It works with any driver, and changes nothing in how that
// behaves.
//
// A statement is a call of the request in its context, or else of the one that began
// its transaction. It lasts until its rows are closed, and is kept without its
// literals and comments. Arguments and credentials are never kept.
package sqlprof

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"reflect"
	"regexp"

	"github.com/tailprof/tailprof/internal/request/sqltext"
)

// Open is sql.Open for a pool that is on record.
func Open(driverName, dsn string, opts ...Option) (*sql.DB, error) {
	// Only a DB tells the driver of a name. It connects to nothing until it is used.
	probe, err := sql.Open(driverName, dsn)
	if err != nil {
		return nil, err
	}
	d := probe.Driver()
	if err := probe.Close(); err != nil {
		return nil, err
	}
	var base driver.Connector = dsnConnector{d, dsn}
	if opener, ok := d.(driver.DriverContext); ok {
		if base, err = opener.OpenConnector(dsn); err != nil {
			return nil, err
		}
	}
	return open(base, driverName, append([]Option{WithName(serverOf(dsn))}, opts...)), nil
}

// plainURL matches only a URL in which no part of a password can pass for the host or the database.
var plainURL = regexp.MustCompile(`^\w+://(?:[^@/?#]*@)?([\w.-]+(?::\d+)?(?:/[\w-]+)?)/?(?:\?[^@]*)?$`)

// serverOf returns the host, port and database of a data source name that is a URL, or "".
func serverOf(dsn string) string {
	if match := plainURL.FindStringSubmatch(dsn); match != nil {
		return match[1]
	}
	return ""
}

// OpenDB is sql.OpenDB for a pool that is on record.
func OpenDB(connector driver.Connector, opts ...Option) *sql.DB { return open(connector, "", opts) }

func open(base driver.Connector, driverName string, opts []Option) *sql.DB {
	o := options{dialect: cmp.Or(dialectOf(base), dialectOf(base.Driver()), sqltext.DialectOf(driverName))}
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(&o)
		}
	}
	return newPool(base, cmp.Or(o.name, driverName, o.dialect.String(), "database"), o.dialect)
}

// dialectOf goes by the package that a driver's type is from.
func dialectOf(v any) sqltext.Dialect {
	t := reflect.TypeOf(v)
	if t == nil {
		return sqltext.Unknown
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return sqltext.DialectOf(t.PkgPath())
}

type dsnConnector struct {
	driver driver.Driver
	dsn    string
}

func (c dsnConnector) Connect(context.Context) (driver.Conn, error) { return c.driver.Open(c.dsn) }
func (c dsnConnector) Driver() driver.Driver                        { return c.driver }

// Unwrap returns the driver's own connection for the one that [sql.Conn.Raw] gives.
// It returns any other value as it is. Statements on it are not recorded.
func Unwrap(driverConn any) any {
	if c, ok := driverConn.(interface{ unwrap() driver.Conn }); ok {
		return c.unwrap()
	}
	return driverConn
}

// Option changes how a pool is recorded.
type Option struct{ apply func(*options) }

type options struct {
	name    string
	dialect sqltext.Dialect
}

// WithName names the pool, and the target of its calls, such as "orders-db". The
// default is the host and database of a data source name that is a URL, or else the
// driver's name.
func WithName(name string) Option { return Option{func(o *options) { o.name = name }} }

// WithDialect says how quotes and comments are read, where the driver's name and
// package do not tell: "postgresql", "mysql", "sqlite", "sqlserver" or "oracle", in
// any letter case. With any other, a statement is cut where dialects disagree.
func WithDialect(dialect string) Option {
	return Option{func(o *options) { o.dialect = sqltext.DialectOf(dialect) }}
}
