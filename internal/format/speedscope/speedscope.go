// Package speedscope writes the file format of the speedscope viewer.
package speedscope

import (
	"cmp"
	"encoding/json"
	"io"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/report"
)

// The viewer recognises its format by this text, and does not fetch it.
const schemaURL = "https://www.speedscope.app/file-format-schema.json"

type file struct {
	Schema   string `json:"$schema"`
	Name     string `json:"name"`
	Exporter string `json:"exporter"`
	Shared   struct {
		Frames []frame `json:"frames"`
	} `json:"shared"`
	Profiles []*profile `json:"profiles"`

	frameIndex map[frame]int
}

type frame struct {
	Name string `json:"name"`
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

type profile struct {
	Type       string  `json:"type"`
	Name       string  `json:"name"`
	Unit       string  `json:"unit"`
	StartValue int64   `json:"startValue"`
	EndValue   int64   `json:"endValue"`
	Samples    [][]int `json:"samples"`
	Weights    []int64 `json:"weights"`
}

// Write writes d. A request's stacks are in time order, with a profile for each
// lane of the view. A comparison is two profiles, the base second.
func Write(w io.Writer, d *document.Document) error {
	f := &file{Schema: schemaURL, Name: d.Title, Exporter: "tailprof", frameIndex: map[frame]int{}}
	f.Shared.Frames = []frame{}
	switch r := d.Report; {
	case r == nil || d.Base != nil || len(r.Lanes) == 0:
		f.addSamples(cmp.Or(d.Title, "profile"), d.Profile.Unit, d.Stacks(d.Profile))
		if d.Base != nil {
			f.addSamples("base", d.Base.Unit, d.Stacks(d.Base))
		}
	case d.View == report.HandlerView || d.View == report.AllView:
		for i, lane := range r.Lanes {
			if i == 0 || d.View == report.AllView {
				f.addIntervals(document.LaneName(lane), lane.Intervals)
			}
		}
	default:
		f.addIntervals("critical path", r.Critical)
	}
	return json.NewEncoder(w).Encode(f)
}

func (f *file) addIntervals(name string, intervals []report.Interval) {
	var (
		samples []report.Sample
		at      time.Duration
	)
	for _, iv := range intervals {
		if iv.Start > at {
			samples = append(samples, report.Sample{Value: int64(iv.Start - at)}) // an empty stack is idle time
		}
		samples = append(samples, report.Sample{Stack: iv.Stack, Value: int64(iv.Duration()) * int64(1+iv.Alike)})
		at = iv.End
	}
	f.addSamples(name, report.Nanoseconds, samples)
}

func (f *file) addSamples(name string, unit report.Unit, samples []report.Sample) {
	p := &profile{Type: "sampled", Name: name, Unit: "none", Samples: [][]int{}, Weights: []int64{}}
	if unit == report.Nanoseconds {
		p.Unit = "nanoseconds"
	}
	for _, s := range samples {
		stack := make([]int, len(s.Stack))
		for i, call := range s.Stack {
			stack[i] = f.frame(call)
		}
		p.Samples, p.Weights = append(p.Samples, stack), append(p.Weights, s.Value)
		p.EndValue += s.Value
	}
	f.Profiles = append(f.Profiles, p)
}

// frame gives a function one entry, whatever its line, since the viewer would
// show each line as another function.
func (f *file) frame(call *report.Frame) int {
	key := frame{Name: document.FrameName(call), File: cmp.Or(call.File, call.Module)}
	i, ok := f.frameIndex[key]
	if !ok {
		i = len(f.Shared.Frames)
		f.frameIndex[key] = i
		f.Shared.Frames = append(f.Shared.Frames, frame{key.Name, key.File, call.Line})
	} else if f.Shared.Frames[i].Line != call.Line {
		f.Shared.Frames[i].Line = 0
	}
	return i
}
