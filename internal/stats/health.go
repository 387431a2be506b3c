package stats

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tailprof/tailprof/internal/safe"
)

// The values of [Health.State].
const (
	OK       = "ok"
	Degraded = "degraded"
)

// Health says whether tailprof is losing, now, what it is meant to keep.
type Health struct {
	State   string
	Summary string // one sentence: healthy or not, what it costs, what to do
	// Faulty names the sources and counters that make it degraded.
	Faulty []string
	// Unsaved says why slow requests do not reach the disk. It is empty if they do.
	Unsaved string
}

// DiskSource is the source that is off while saving to the directory fails.
const DiskSource = "disk"

// recovery is how long a loss counts against health, since counters never go back.
const recovery = time.Minute

// fault is one way to be degraded.
type fault struct{ name, what, advice string }

// destinations are the sources, by the start of their names, that reports go
// to. The other sources only add detail, so they may be off.
var destinations = []fault{
	{DiskSource, "slow requests are not being saved to disk", "make room in the directory, or set Config.Dir to a writable one"},
	{"s3", "the bucket cannot be used", "check its address and credentials"},
	{"sink", "a sink is failing", "check what it sends to"},
}

// losses are the counters that grow only when something is wrong. The rest
// count what a limit lets go by design, such as the victims of a storm.
var losses = []fault{
	{"dropped_periods", "the groups' totals could not be saved", "see the service's log for the error"},
	{"dropped_counts", "slow requests went uncounted", "see the service's log for the error"},
	{"dropped_ticks", "taking samples failed", "see the service's log for the error"},
	{"dropped_native_faults", "taking samples of native threads failed", "see the service's log for the error"},
	{"timeline_faults", "the recorder's trace could not be used", "see the service's log for the error"},
	{"groupby_panics", "Config.GroupBy panicked", "fix that func"},
	{"dropped_sink_captures", "a sink missed reports", "check what it sends to"},
	{"dropped_uploads", "profiles were evicted before their upload", "check the bucket, or raise Config.MaxDiskBytes"},
	{"dropped_unfit_uploads", "the bucket refused profiles", "see the service's log for the error"},
}

// growth is a counter's value, and when that was first seen.
type growth struct {
	value int64
	at    time.Time
}

// NoticeLosses dates the growth of the counters that health depends on. It is
// cheap. Call it every few seconds, or a loss is dated to the next Snapshot.
func (s *Set) NoticeLosses() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, loss := range losses {
		if c := s.counters[loss.name]; c != nil && c.Load() > s.grown[loss.name].value {
			put(&s.grown, loss.name, growth{c.Load(), time.Now()})
		}
	}
}

// Health judges the snapshot.
func (s Snapshot) Health() Health {
	h := Health{State: OK, Summary: "Healthy" + s.cost() + ": there is nothing to do."}
	var faults []fault
	for _, d := range destinations {
		for _, source := range s.Sources {
			if !source.On && strings.HasPrefix(source.Name, d.name) {
				why := safe.Clip(strings.Join(strings.Fields(source.Why), " "), 200)
				faults = append(faults, fault{source.Name, d.what + " (" + strings.TrimSuffix(why, ".") + ")", d.advice})
				if source.Name == DiskSource {
					h.Unsaved = why
				}
			}
		}
	}
	for _, loss := range losses {
		if slices.ContainsFunc(s.Figures, func(f Figure) bool { return f.Name == loss.name && f.GrewLately }) {
			faults = append(faults, fault{loss.name, loss.what + " in the last minute", loss.advice})
		}
	}
	for _, f := range faults {
		h.Faulty = append(h.Faulty, f.name)
	}
	if len(faults) > 0 {
		h.State, h.Summary = Degraded, fmt.Sprintf("Degraded%s: %s; %s.", s.cost(), faults[0].what, faults[0].advice)
	}
	return h
}

// Value returns a figure, or 0 if there is none of that name.
func (s Snapshot) Value(name string) float64 {
	if i := slices.IndexFunc(s.Figures, func(f Figure) bool { return f.Name == name }); i >= 0 {
		return s.Figures[i].Value
	}
	return 0
}

func (s Snapshot) cost() string {
	var costs []string
	if uptime := s.Value("uptime_seconds"); uptime > 0 {
		costs = append(costs, fmt.Sprintf("%.2f%% of one CPU", 100*s.Value("cpu_seconds")/uptime))
	}
	if bytes := s.Value("disk_bytes"); bytes > 0 {
		costs = append(costs, humanize.IBytes(uint64(bytes))+" of disk")
	}
	if len(costs) == 0 {
		return ""
	}
	return ", at a cost of " + strings.Join(costs, " and ")
}
