// Package jsonfmt writes a profile, and all that is known of its request, as JSON.
package jsonfmt

import (
	"encoding/json"
	"io"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/report"
)

// Write writes d as one JSON object.
func Write(w io.Writer, d *document.Document) error {
	return json.NewEncoder(w).Encode(Of(d))
}

// Body is the object that [Write] writes.
type Body struct {
	*Request // nil unless the profile is of one request

	Title    string      `json:"title"`
	Sentence string      `json:"summary,omitempty"`
	View     report.View `json:"view,omitempty"`
	Unit     report.Unit `json:"unit"`
	Measure  measure     `json:"measure,omitzero"`
	Total    int64       `json:"total"`
	Samples  []sample    `json:"samples"`
	Base     *base       `json:"base,omitempty"`
	Frames   []frame     `json:"frames"`
	Notes    []string    `json:"notes"`
}

type measure struct {
	Type string `json:"type"`
	Unit string `json:"unit"`
}

type base struct {
	Total   int64    `json:"total"`
	Samples []sample `json:"samples"`
}

type sample struct {
	Stack []int        `json:"stack"`
	Value int64        `json:"value"`
	State report.State `json:"state,omitempty"`
	Group string       `json:"group,omitempty"`
	Phase string       `json:"phase,omitempty"`
}

type frame struct {
	Func    string `json:"func"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Inlined bool   `json:"inlined,omitempty"`
	Module  string `json:"module,omitempty"`
	BuildID string `json:"build_id,omitempty"`
	Offset  uint64 `json:"offset,omitempty"`
}

// Of returns the JSON form of d.
func Of(d *document.Document) Body {
	table := frameTable{index: map[report.Frame]int{}, frames: []frame{}}
	b := Body{
		Title: d.Title, Sentence: d.Summary, View: d.View, Unit: d.Profile.Unit, Measure: measure(d.Measure),
		Total: d.Profile.Total(), Samples: table.samples(d.Profile),
		Notes: append([]string{}, d.Notes...),
	}
	if d.Base != nil {
		b.Base = &base{d.Base.Total(), table.samples(d.Base)}
	}
	if d.Report != nil {
		b.Request = requestOf(d, &table)
		b.Notes = append(b.Notes, d.Report.Notes...)
	}
	b.Frames = table.frames
	return b
}

// frameTable numbers frames, so that each is written once.
type frameTable struct {
	index  map[report.Frame]int
	frames []frame
}

func (t *frameTable) stack(s report.Stack) []int {
	ids := make([]int, len(s))
	for i, f := range s {
		id, ok := t.index[*f]
		if !ok {
			id = len(t.frames)
			t.index[*f] = id
			t.frames = append(t.frames, frame(*f))
		}
		ids[i] = id
	}
	return ids
}

func (t *frameTable) samples(p *report.Profile) []sample {
	return each(p.Samples, func(s report.Sample) sample {
		return sample{t.stack(s.Stack), s.Value, s.State, s.Group, s.Phase}
	})
}

// each converts a list. The result is never nil, so an empty list reads [].
func each[T, U any](list []T, convert func(T) U) []U {
	out := make([]U, len(list))
	for i, v := range list {
		out[i] = convert(v)
	}
	return out
}

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
