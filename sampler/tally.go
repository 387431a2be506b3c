package sampler

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/report"
)

// tally is the sum of a guard's snapshots.
type tally struct {
	limit   int
	samples []RawSample
	index   map[sampleKey]int

	ticks      int
	overflow   int64 // samples that lost their stack to the limit
	unobserved time.Duration
	unseenInC  time.Duration
	paced      bool
	failure    error // of the last snapshot to fail
	fault      error // that ended the sampling
}

type sampleKey struct {
	pcs    string
	state  report.State
	native nativehook.Stack
}

func newTally(limit int) tally { return tally{limit: limit, index: map[sampleKey]int{}} }

func appendPCs(key []byte, pcs []uintptr) []byte {
	for _, pc := range pcs {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	return key
}

func (t *tally) add(s RawSample) {
	var room [512]byte
	key := sampleKey{string(appendPCs(room[:0], s.PCs)), s.State, s.native}
	i, ok := t.index[key]
	switch {
	case ok:
		t.samples[i].Count += s.Count
		t.samples[i].Time += s.Time
	case len(t.samples) >= t.limit && s.PCs != nil:
		t.overflow += s.Count
		t.add(RawSample{State: s.State, Count: s.Count, Time: s.Time})
	default:
		t.index[key] = len(t.samples)
		s.PCs = slices.Clone(s.PCs)
		t.samples = append(t.samples, s)
	}
}

// Unresolved returns what has been sampled so far, without naming its frames.
func (g *Guard) Unresolved() *Unresolved {
	sources := g.stats.Snapshot()
	g.mu.Lock()
	defer g.mu.Unlock()
	end := g.end
	if end.IsZero() {
		end = time.Now()
	}
	u := &Unresolved{
		Timing:  Timing{Frequency: g.config.Frequency, Start: g.start.Round(0), Duration: end.Sub(g.start), Ticks: g.tally.ticks},
		Samples: slices.Clone(g.tally.samples),
		config:  g.config,
	}
	u.Notes = append(g.tally.notes(u.Timing), nativeNotes(sources)...)
	return u
}

func (t *tally) notes(timing Timing) (notes []string) {
	note := func(when bool, format string, args ...any) {
		if when {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	rate := float64(t.ticks) / timing.Duration.Seconds()
	slow := t.ticks > 0 && float64(t.ticks+1) < 0.8*float64(timing.Frequency)*timing.Duration.Seconds()
	note(t.ticks == 0, "No snapshot was taken in %s. Sample for longer, or raise Config.Frequency.", document.Duration(timing.Duration))
	note(slow && t.paced, "%.0f snapshots a second were taken, not %d, to stay within Config.MaxCPU.", rate, timing.Frequency)
	note(slow && !t.paced, "%.0f snapshots a second were taken, not %d: the sampler was not run in time for more.", rate, timing.Frequency)
	note(t.unobserved > 0, "%s was not observed, and is in no sample: the process was stopped or starved, or snapshots failed.", document.Duration(t.unobserved))
	note(t.overflow > 0, "%d samples did not fit in Config.MaxStacks, and are under %s.", t.overflow, otherStacks.Func)
	note(t.unseenInC > 0, "%s in cgo calls is left out: without native stacks (Config.Native), computing there cannot be told from waiting.", document.Duration(t.unseenInC))
	note(t.failure != nil, "A snapshot failed: %v.", t.failure)
	note(t.fault != nil, "Sampling ended early: %v.", t.fault)
	return notes
}

func nativeNotes(snap stats.Snapshot) (notes []string) {
	for _, source := range snap.Sources {
		if !source.On {
			notes = append(notes, fmt.Sprintf("There are no %s stacks: %s.", source.Name, source.Why))
		}
	}
	for _, f := range snap.Figures {
		if f.Value > 0 && strings.HasPrefix(f.Name, "dropped_") {
			notes = append(notes, fmt.Sprintf("%s: %.0f.", strings.TrimSuffix(f.Help, "."), f.Value))
		}
	}
	return notes
}

var otherStacks = &report.Frame{Func: "[other stacks]"}
