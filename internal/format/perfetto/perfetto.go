// Package perfetto writes the JSON trace events that ui.perfetto.dev and
// chrome://tracing open.
package perfetto

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/tailprof/tailprof/internal/format/calltree"
	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/report"
)

// Write writes a request as its timeline, whatever the view. A bare profile has
// no order in time, and is laid out as a flame graph on one track.
func Write(w io.Writer, d *document.Document) error {
	if d.Base != nil {
		return fmt.Errorf("perfetto %w", document.ErrComparison)
	}
	t := &trace{out: bufio.NewWriter(w)}
	fmt.Fprint(t.out, `{"displayTimeUnit":"ms","traceEvents":[`)
	t.emit(event{Phase: "M", Name: "process_name", Args: args{"name": cmp.Or(d.Title, "profile")}})
	if d.Report != nil {
		t.request(d.Report)
	} else {
		t.flameGraph(d)
	}
	fmt.Fprint(t.out, "\n]}\n")
	return cmp.Or(t.err, t.out.Flush())
}

type args map[string]any

type event struct {
	Phase    string `json:"ph"`
	Name     string `json:"name"`
	Category string `json:"cat,omitempty"`
	Process  int    `json:"pid"`
	Track    int    `json:"tid"`
	At       micros `json:"ts"`
	Duration micros `json:"dur,omitempty"`
	Scope    string `json:"s,omitempty"`
	Args     args   `json:"args,omitempty"`
}

// micros is the format's unit. Viewers read it as a float and add a slice's length
// to its start, and only whole numbers keep neighbours from overlapping then.
type micros int64

func microsOf(d time.Duration) micros {
	return micros(max(d, 0).Round(time.Microsecond) / time.Microsecond)
}

type trace struct {
	out    *bufio.Writer
	events int
	tracks int
	err    error
}

func (t *trace) emit(e event) {
	e.Process = 1
	data, err := json.Marshal(e)
	t.err = cmp.Or(t.err, err)
	if t.events++; t.events > 1 {
		fmt.Fprint(t.out, ",")
	}
	fmt.Fprintf(t.out, "\n%s", data)
}

// newTrack starts the track that further slices go on.
func (t *trace) newTrack(name string) {
	t.tracks++
	t.emit(event{Phase: "M", Name: "thread_name", Track: t.tracks, Args: args{"name": name}})
	t.emit(event{Phase: "M", Name: "thread_sort_index", Track: t.tracks, Args: args{"sort_index": t.tracks}})
}

// slice adds a slice. One must come before those that it encloses.
func (t *trace) slice(category, name string, start, end time.Duration, a args) {
	if from, to := microsOf(start), microsOf(end); to > from {
		t.emit(event{Phase: "X", Category: category, Name: name, Track: t.tracks, At: from, Duration: to - from, Args: a})
	}
}

func (t *trace) frame(f *report.Frame, start, end time.Duration) {
	var a args
	if place := document.Place(f); place != "" {
		a = args{"at": place}
	}
	t.slice("stack", document.FrameName(f), start, end, a)
}

func (t *trace) flameGraph(d *document.Document) {
	name, scale := "merged stacks, not in time order", time.Nanosecond
	if d.Profile.Unit != report.Nanoseconds {
		name, scale = name+"; a sample is drawn as 1 µs", time.Microsecond
	}
	t.newTrack(name)
	var layOut func(n *calltree.Node, at time.Duration)
	layOut = func(n *calltree.Node, at time.Duration) {
		for _, child := range n.Children {
			end := at + time.Duration(child.Total)*scale
			t.slice("stack", child.Name, at, end, nil)
			layOut(child, at)
			at = end
		}
	}
	layOut(calltree.Build(d.Stacks(d.Profile), nil, document.FrameName), 0)
}
