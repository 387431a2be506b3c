package sampler

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/format"
	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// Timing says when and how finely a guard sampled.
type Timing struct {
	Frequency int // snapshots a second, as asked for
	Start     time.Time
	Duration  time.Duration
	Ticks     int // snapshots taken
}

// Unresolved is a report whose frames are still addresses.
type Unresolved struct {
	Timing
	Samples []RawSample
	Notes   []string // what is missing or coarse, and why

	config Config
}

// RawSample is all the times that goroutines were seen with one stack. Two
// that differ only in their native frames have the same PCs.
type RawSample struct {
	// PCs is the Go stack, innermost first, as [runtime.CallersFrames] takes
	// it. It is empty for the stacks beyond Config.MaxStacks. It is shared with
	// the guard, and must not be changed.
	PCs   []uintptr
	State report.State
	Count int64         // how often a goroutine was seen here
	Time  time.Duration // that those samples stand for

	native nativehook.Stack // below a cgo call
}

// Resolve names the frames, and applies Config.Blocklist and Config.Rewrite. It works only in the
// process that took the samples.
func (u *Unresolved) Resolve() *Report {
	p := &report.Profile{Unit: report.Nanoseconds}
	rewritten := map[report.Frame]*report.Frame{}
	dropped := blocked{byEntry: map[string]time.Duration{}}
	for _, raw := range u.Samples {
		s := report.Sample{Stack: raw.stack(), State: raw.State, Value: int64(raw.Time)}
		if raw.native != nil {
			s.Stack = slices.Concat(s.Stack, raw.native.Frames())
		}
		if dropped.add(u.config.Blocklist, s) {
			continue
		}
		if u.config.Rewrite != nil {
			rewrite(&s, u.config.Rewrite, rewritten)
		}
		if s.Value > 0 {
			p.Samples = append(p.Samples, s)
		}
	}
	p.Compact()
	return &Report{Timing: u.Timing, Samples: p.Samples, Notes: slices.Concat(u.Notes, dropped.notes()), onCPU: u.config.OnCPU}
}

func (raw *RawSample) stack() report.Stack {
	if len(raw.PCs) == 0 {
		return report.Stack{otherStacks}
	}
	frames := stack.Frames(raw.PCs)
	if tidy := stack.Tidy(frames, frames[0].Func != "runtime.goexit"); len(tidy) > 0 {
		return tidy
	}
	return frames
}

// rewrite lends the hook copies, since every profiler in the process shares the
// frames, and afterwards keeps only one of each.
func rewrite(s *report.Sample, hook func(*report.Sample), kept map[report.Frame]*report.Frame) {
	for i, f := range s.Stack {
		s.Stack[i] = new(*f)
	}
	hook(s)
	changed := s.Stack
	s.Stack = make(report.Stack, 0, len(changed))
	for _, f := range changed {
		if f == nil {
			continue
		}
		if kept[*f] == nil {
			kept[*f] = new(*f)
		}
		s.Stack = append(s.Stack, kept[*f])
	}
}

// Report is what a guard sampled, with named frames.
type Report struct {
	Timing
	// Samples are in nanoseconds, heaviest first. Their frames are shared, and
	// must not be changed; Config.Rewrite is for that.
	Samples []report.Sample
	Notes   []string // what is missing or coarse, and why

	// These may be set before Write.
	Title string
	Width int // of an SVG, in pixels; 1,200 by default

	onCPU bool
}

// Write writes the report in one of the formats "pprof", "folded", "svg",
// "html", "text", "json", "d3", "ssdump2", "ssdump3", "speedscope" and "perfetto".
func (r *Report) Write(w io.Writer, formatName string) error {
	f, ok := format.Lookup(formatName)
	if !ok {
		return fmt.Errorf("sampler: there is no format %q; want one of %s", formatName, strings.Join(format.Names(), ", "))
	}
	d := &document.Document{
		Title:   cmp.Or(r.Title, "Wall-clock profile"),
		Profile: &report.Profile{Unit: report.Nanoseconds, Start: r.Start, Duration: r.Duration, Samples: r.Samples},
		ByGroup: true,
		Notes:   append([]string{fmt.Sprintf("From %d snapshots; %d a second were asked for.", r.Ticks, r.Frequency)}, r.Notes...),
		Width:   r.Width,
	}
	if r.onCPU {
		d.Title, d.Measure = cmp.Or(r.Title, "On-CPU profile"), document.CPUTime
	}
	return f.Write(w, d)
}

// String returns the report in the "text" format: its heaviest functions and stacks.
func (r *Report) String() string {
	var text strings.Builder
	if err := r.Write(&text, "text"); err != nil {
		return err.Error()
	}
	return text.String()
}
