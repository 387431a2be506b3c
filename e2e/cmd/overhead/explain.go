package main

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/google/pprof/profile"
	"golang.org/x/exp/trace"
)

// accounts is time by trace id and step. Time that a profiler saw in a step, but
// cannot give to a request, has the empty id.
type accounts map[string]map[string]time.Duration

// add ignores a function that is not a step.
func (a accounts) add(id, function string, d time.Duration) {
	if step := stepOf(function); step != "" {
		if a[id] == nil {
			a[id] = map[string]time.Duration{}
		}
		a[id][step] += d
	}
}

func stepOf(function string) string {
	name := function[strings.LastIndex(function, ".")+1:]
	for _, s := range steps {
		if s.function == name {
			return name
		}
	}
	return ""
}

// pooled adds all requests up.
func (a accounts) pooled() accounts {
	all := accounts{}
	for _, times := range a {
		for step, d := range times {
			all.add("", step, d)
		}
	}
	return all
}

// explained is 1 less the error over the true time. Too much counts like too little.
func explained(seen, truth map[string]time.Duration) float64 {
	var wrong, total time.Duration
	for step, d := range truth {
		wrong += (seen[step] - d).Abs()
		total += d
	}
	return max(0, 1-float64(wrong)/float64(total))
}

// readPprof reads a profile whose last value is nanoseconds.
func readPprof(data io.Reader) (accounts, error) {
	p, err := profile.Parse(data)
	if err != nil {
		return nil, err
	}
	seen := accounts{}
	for _, s := range p.Sample {
		id := strings.Join(s.Label[requestLabel], "")
		for _, location := range s.Location {
			for _, line := range location.Line {
				seen.add(id, line.Function.Name, time.Duration(s.Value[len(s.Value)-1]))
			}
		}
	}
	return seen, nil
}

// readTrace follows the goroutine of each task. A wait goes to the stack at which
// it began, and a run to the stack at which it ended: a trace has no others.
func readTrace(data []byte) (accounts, error) {
	events, err := trace.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	type task struct {
		id    string
		since trace.Time
		stack trace.Stack
	}
	seen, tasks := accounts{}, map[trace.GoID]*task{}
	for {
		e, err := events.ReadEvent()
		if errors.Is(err, io.EOF) {
			return seen, nil
		} else if err != nil {
			return nil, err
		}
		switch e.Kind() {
		case trace.EventLog:
			if e.Log().Category == requestLabel {
				tasks[e.Goroutine()] = &task{id: e.Log().Message, since: e.Time()}
			}
		case trace.EventTaskEnd:
			delete(tasks, e.Goroutine())
		case trace.EventStateTransition:
			change := e.StateTransition()
			if change.Resource.Kind != trace.ResourceGoroutine {
				continue
			}
			t := tasks[change.Resource.Goroutine()]
			from, to := change.Goroutine()
			if t == nil || from == to {
				continue
			}
			if from == trace.GoRunning {
				t.stack = change.Stack
			}
			for frame := range t.stack.Frames() {
				seen.add(t.id, frame.Func, e.Time().Sub(t.since))
			}
			t.since = e.Time()
		}
	}
}
