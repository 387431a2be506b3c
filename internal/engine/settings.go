package engine

import (
	"log/slog"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/tailprof/tailprof/grouping"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/sampler"
	"github.com/tailprof/tailprof/sink"
)

// Settings is a valid configuration with its defaults filled in.
type Settings struct {
	Rules   request.Rules
	GroupBy grouping.Func // nil: by name
	Service string        // empty: the program's name
	Build   string        // empty: from the program's build information
	BaseURL string        // of the mount point, without a final slash
	// AppPackages are import paths with no final slash. Each stands for that
	// package and those below it. Empty: the main module.
	AppPackages []string

	Dir          string
	MaxDiskBytes int64
	MaxAge       time.Duration
	Period       time.Duration
	Sinks        []sink.Sink

	Interval                 time.Duration
	CPUBudget                float64
	MaxGoroutines, MaxGroups int
	TimelineAlways           bool
	TimelineExplicit         bool   // the user asked for the recorder, and so takes its risks
	TimelineOff              string // why; empty if it is on
	Native                   *sampler.Native

	Authorize     func(*http.Request) bool
	Log           *safe.Log // what Logger writes to
	Logger        *slog.Logger
	MeterProvider metric.MeterProvider
}
