// Package assemble turns a request's ticks into lanes.
package assemble

import (
	"fmt"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/interval"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// Lanes fills in the lanes and the critical path of rec.Report.
func Lanes(rec request.Record) {
	rep := rec.Report
	rep.Critical = nil
	var (
		names   = namer{}
		handler = report.Lane{Name: "handler", Role: report.Handler}
		others  = laneSet{index: map[laneKey]int{}}
		covered time.Duration
	)
	unobservedUntil := func(end time.Duration) {
		gap := report.Interval{Start: covered, End: end, Stack: stack.UnobservedStack, State: report.Unobserved, Source: report.NoSource}
		handler.Intervals, rep.Critical = interval.Extend(handler.Intervals, gap), interval.Extend(rep.Critical, gap)
	}
	for _, run := range handlerRuns(rec) {
		if !seesHandler(run) {
			continue
		}
		start, end := run.From-rec.Start, run.To-rec.Start
		seen := names.nameAll(run.Sights, start, end)
		unobservedUntil(start)
		handler.Intervals = interval.Extend(handler.Intervals, seen[0].Interval)
		for _, iv := range critical(seen) {
			rep.Critical = interval.Extend(rep.Critical, iv)
		}
		covered = end
	}
	for _, run := range rec.Runs {
		if seesHandler(run) {
			run.Sights = run.Sights[1:]
		}
		others.add(names.nameAll(run.Sights, run.From-rec.Start, run.To-rec.Start))
	}
	unobservedUntil(rep.Duration)
	rep.Lanes = append([]report.Lane{handler}, others.lanes...)
}

func seesHandler(run request.Run) bool {
	return len(run.Sights) > 0 && run.Sights[0].Role == report.Handler
}

// Samples returns the critical view of one tick's sights, with a total of weight.
func Samples(sights []request.Sight, weight time.Duration) []report.Sample {
	seen := namer{}.nameAll(sights, 0, weight)
	if len(seen) == 0 || seen[0].role != report.Handler {
		return []report.Sample{{Stack: stack.UnobservedStack, State: report.Unobserved, Value: int64(weight)}}
	}
	var samples []report.Sample
	for _, iv := range critical(seen) {
		samples = append(samples, report.Sample{Stack: iv.Stack, State: iv.State, Phase: iv.Phase, Value: int64(iv.Duration())})
	}
	return samples
}

// named is a sight with its frames.
type named struct {
	report.Interval
	role report.Role
	lane string
	id   uint64
}

// namer remembers the Go stacks that it has named.
type namer map[request.PCs]report.Interval

func (n namer) nameAll(sights []request.Sight, start, end time.Duration) []named {
	seen := make([]named, len(sights))
	for i, s := range sights {
		seen[i] = n.name(s)
		seen[i].Start, seen[i].End = start, end
	}
	return seen
}

func (n namer) name(s request.Sight) named {
	out := named{role: s.Role}
	switch {
	case s.Thread != nil:
		out.lane, out.id = s.Thread.Name(), uint64(s.Thread.ID())
	case s.PCs == request.PCs{}:
		out.Stack, out.State = stack.UnsampledStack, report.Running
	default:
		out.Interval = n.goStack(s.PCs)
		out.lane = out.Stack[0].Func
	}
	if s.Native.Stack != nil {
		out.Stack = slices.Concat(out.Stack, s.Native.Stack.Frames())
	}
	if len(out.Stack) == 0 {
		out.Stack = report.Stack{{Func: fmt.Sprintf("[thread %s]", out.lane)}}
	}
	if s.Native.State != "" {
		out.State, out.Reason = s.Native.State, s.Native.Reason
	}
	out.Source, out.Phase, out.Alike = report.Tick, s.Phase, s.Count-1
	return out
}

func (n namer) goStack(pcs request.PCs) report.Interval {
	iv, ok := n[pcs]
	if !ok {
		raw := stack.Frames(pcs.Slice())
		iv = report.Interval{Stack: stack.Tidy(raw, raw[0].Func != "runtime.goexit"), State: stack.State(raw)}
		if len(iv.Stack) == 0 { // a goroutine that is just starting or ending
			iv.Stack = raw
		}
		n[pcs] = iv
	}
	return iv
}

// laneSet gives goroutines that began in the same function as few lanes as will hold them.
type laneSet struct {
	lanes []report.Lane
	index map[laneKey]int
}

type laneKey struct {
	role report.Role
	name string
	id   uint64
	nth  int
}

func (ls *laneSet) add(seen []named) {
	taken := map[laneKey]int{}
	for _, s := range seen {
		kind := laneKey{role: s.role, name: s.lane, id: s.id}
		key := kind
		key.nth = taken[kind]
		taken[kind]++
		i, ok := ls.index[key]
		if !ok {
			i = len(ls.lanes)
			ls.index[key] = i
			ls.lanes = append(ls.lanes, report.Lane{Name: s.lane, Role: s.role, ID: s.id})
		}
		ls.lanes[i].Intervals = interval.Extend(ls.lanes[i].Intervals, s.Interval)
	}
}
