package otelprof

import (
	"cmp"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/tailprof/tailprof/internal/request/calls"
	"github.com/tailprof/tailprof/internal/request/sqltext"
)

// otherClient is the kind of a client span that follows no known convention.
const otherClient = "client"

// libraryKinds tells a span's kind before it has attributes, by its tracer.
var libraryKinds = map[string]string{
	"otelhttp": calls.HTTP, "otelgrpc": calls.GRPC, "otelsql": calls.SQL, "otelpgx": calls.SQL, "redisotel": calls.Redis,
}

// sqlSystems take SQL in a dialect that sqltext does not know.
var sqlSystems = []string{"other_sql", "clickhouse", "db2", "ibm.db2", "gcp.spanner", "spanner", "trino", "snowflake", "duckdb"}

// callOf returns the call that a client span stands for, by the present and the
// older semantic conventions. Its Kind is empty for a step of a call, such as otelsql's
// span for rows. It reads only attributes that hold no secret, and SQL, which is scrubbed.
func callOf(span sdktrace.ReadOnlySpan) calls.Spec {
	a := attributes(span.Attributes())
	library := libraryKinds[path.Base(span.InstrumentationScope().Name)]
	system, statement := a.first("db.system.name", "db.system"), a.first("db.query.text", "db.statement")
	method, rpc := a.first("http.request.method", "http.method"), a.first("rpc.system.name", "rpc.system")
	switch {
	case system != "" || statement != "" || library == calls.SQL || library == calls.Redis:
		return a.databaseCall(system, statement, library)
	case rpc != "" || library == calls.GRPC:
		what := strings.TrimPrefix(a.first("rpc.service")+"/"+a.first("rpc.method"), "/")
		return calls.Spec{Kind: cmp.Or(rpc, calls.GRPC), Target: a.server(), What: "/" + cmp.Or(what, span.Name())}
	case method != "" || library == calls.HTTP:
		return calls.Spec{Kind: calls.HTTP, Target: a.server(), What: method}
	}
	if broker := a.first("messaging.system"); broker != "" {
		return calls.Spec{Kind: broker, Target: a.server(), What: a.first("messaging.operation.name", "messaging.operation")}
	}
	return calls.Spec{Kind: otherClient, Target: a.server(), What: span.Name()}
}

func (a attributes) databaseCall(system, statement, library string) calls.Spec {
	spec := calls.Spec{Kind: system, Target: cmp.Or(a.server(), system), What: a.first("db.operation.name", "db.operation")}
	verb := strings.TrimSpace(statement)
	if end := strings.IndexAny(verb, " \t\r\n"); end >= 0 {
		verb = verb[:end]
	}
	isQuery := slices.ContainsFunc([]string{"select", "insert", "update", "delete", "with"}, func(v string) bool { return strings.EqualFold(v, verb) })
	switch dialect := sqltext.DialectOf(system); {
	case system == "redis" || system == "valkey" || library == calls.Redis:
		spec.Kind, spec.What = calls.Redis, strings.ToUpper(cmp.Or(spec.What, verb))
	case dialect != sqltext.Unknown || library == calls.SQL || slices.Contains(sqlSystems, system) || system == "" && isQuery:
		spec.Kind, spec.What, spec.Dialect = calls.SQL, cmp.Or(statement, spec.What), dialect
	default: // its statement is in a language whose literals cannot be told
		spec.Kind = cmp.Or(system, "db")
	}
	if spec.What == "" && library != "" {
		return calls.Spec{}
	}
	return spec
}

// phaseName returns a client span's name for the timeline. Some libraries put the
// statement, the key or the URL there.
func phaseName(name string, call calls.Spec) string {
	switch {
	case call.Kind == calls.SQL && strings.ContainsAny(name, `'"#$/-0123456789`):
		budget := sqltext.MaxOutput
		scrubbed, _ := sqltext.Cached(name[:min(len(name), budget)], call.Dialect, &budget)
		return scrubbed
	case call.Kind == calls.HTTP && strings.ContainsAny(name, "/?@") && !strings.Contains(name, "{"),
		call.Kind == calls.Redis && strings.Contains(name, " "):
		return strings.TrimSpace(call.What + " " + call.Target)
	}
	return name
}

type attributes []attribute.KeyValue

// first returns the value of the first of keys that is set.
func (a attributes) first(keys ...attribute.Key) string {
	for _, key := range keys {
		for i := range a {
			if a[i].Key == key {
				return a[i].Value.Emit()
			}
		}
	}
	return ""
}

func (a attributes) server() string {
	host, port := a.first("server.address", "net.peer.name", "peer.service"), a.first("server.port", "net.peer.port")
	if u, err := url.Parse(a.first("url.full", "http.url")); err == nil && u.Host != "" {
		host, port = u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme])
	}
	// Some libraries put a whole data source name there.
	if strings.ContainsAny(host, "@/=? ") {
		return ""
	}
	if host == "" || port == "" {
		return host
	}
	return net.JoinHostPort(host, port)
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}
