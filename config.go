package tailprof

import (
	"log/slog"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/tailprof/tailprof/grouping"
	"github.com/tailprof/tailprof/sampler"
	"github.com/tailprof/tailprof/sink"
)

// Config sets a profiler up. Every zero field has a default, so Config{} works.
// An environment variable, where a field names one, overrides the field.
type Config struct {
	// SLA is how long a request may take. A request is slow, and is saved, if it
	// takes longer than Fraction × min(SLA, time to its deadline at the start).
	// Default 1 s. TAILPROF_SLA.
	SLA time.Duration
	// Fraction is above 0 and at most 1. Default 0.5.
	Fraction float64
	// DeadlineOnly judges requests by their deadline alone, so that one without
	// a deadline, or an SLA of its own, is never slow. SLA must then be zero.
	DeadlineOnly bool
	// DeadlineFloor is the lowest threshold that a deadline can bring about,
	// since callers control deadlines. Default 10 ms.
	DeadlineFloor time.Duration

	// GroupBy gives each request its group. Default grouping.ByRoute.
	GroupBy grouping.Func
	// MaxGroups is a hard limit on group keys at one time; further ones share
	// the group "(overflow)". Default 400, of which a quarter is kept for slow
	// requests and a quarter for requests with a route.
	MaxGroups int

	// Dir is where profiles are kept. If it is set and unusable, New fails. The
	// default is a private folder for this service in the user's cache or the
	// temp directory, and failing that, 4 MiB of memory and a warning. A leading
	// ~ is the home directory, unless the path exists as written. TAILPROF_DIR.
	Dir string
	// MaxDiskBytes is a hard limit on tailprof's files in Dir. Default 256 MiB.
	MaxDiskBytes int64
	// MaxAge is how long a file is kept. Default 14 days.
	MaxAge time.Duration
	// Period is how often the aggregates of all requests are written. Default 5 min.
	Period time.Duration
	// Sinks receive slow requests besides Dir. See package sink/s3 for one.
	Sinks []sink.Sink

	// Interval is the gap between samples while a request is at risk of being
	// slow, if the budget allows. Default 10 ms; at least 1 ms.
	Interval time.Duration
	// CPUBudget is the share of the process's CPUs (GOMAXPROCS, or the cgroup's
	// quota if lower) that tailprof may take over a minute. Default 0.02; at most 1.
	CPUBudget float64
	// MaxGoroutines is a hard limit on the goroutines of one request that a
	// sample keeps, besides the handler. Default 256.
	MaxGoroutines int
	// Timeline says when Go's flight recorder runs. Default TimelineAuto.
	// TAILPROF_TIMELINE: auto, always or off. By default it stays off in a program
	// that it could crash; TimelineAlways, or auto in the variable, overrules that.
	Timeline TimelineMode
	// Native adds the stacks of C code. Set it to native.New(native.Config{}),
	// from package sampler/native. Default off.
	Native *sampler.Native

	// Authorize says who may read /profiles. By default only a direct loopback
	// client may, and not through tailprof's own middleware, which marks the
	// public port. See [AllowLoopback] and [AllowSecret].
	Authorize func(*http.Request) bool
	// BaseURL is where people reach Handler, for the links in logs and spans,
	// such as "http://localhost:6060/profiles". A URL without a path gets
	// "/profiles". By default links are paths. TAILPROF_BASE_URL.
	BaseURL string
	// Service names the service in profiles. Default OTEL_SERVICE_NAME, or else
	// the program's name. TAILPROF_SERVICE.
	Service string
	// Build names the build in profiles, such as a version or an image's tag.
	// Default the VCS revision, or else the main module's version. TAILPROF_BUILD.
	Build string
	// AppPackages are the import paths, each with all below it, that count as the
	// application's code, which verdicts point at. Default the main module.
	// TAILPROF_APP_PACKAGES, separated by commas.
	AppPackages []string
	// Logger gets a line for each slow request, at a limited rate, and
	// tailprof's own faults. Nothing waits for it: past 256 waiting lines, further
	// ones are dropped and counted. Default slog.Default().
	Logger *slog.Logger
	// MeterProvider gets the figures of /profiles/status as metrics. Default
	// OpenTelemetry's global one.
	MeterProvider metric.MeterProvider
}

// TimelineMode says when Go's flight recorder runs. It gives exact waits, the
// critical path and the holders of locks.
type TimelineMode int

// The values of [TimelineMode].
const (
	// TimelineAuto records from when a request is at risk until all is quiet.
	TimelineAuto TimelineMode = iota
	// TimelineAlways records all the time, as far as the CPU budget allows.
	TimelineAlways
	// TimelineOff leaves the process's one flight recorder alone.
	TimelineOff
)
