// Package pproffmt reads and writes pprof files, including the stored form of a
// report and of a period. docs/file-format.md describes those.
package pproffmt

import (
	"io"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/gz"
	"github.com/tailprof/tailprof/report"
)

// The keys of sample labels.
const (
	traceLabel = "trace_id"
	spanLabel  = "span_id"
	groupLabel = "group"
	stateLabel = "state"
	phaseLabel = "phase"
	setLabel   = "set"
	baseLabel  = "pprof::base" // as pprof's -diff_base marks the samples that it subtracts
)

var (
	wallTime    = document.Measure{Type: "wall", Unit: "nanoseconds"}
	sampleCount = document.Measure{Type: "samples", Unit: "count"}
)

// Write writes d as a gzipped pprof file. The file of a request also carries
// the whole report, and a comparison has the samples of its base negated.
func Write(w io.Writer, d *document.Document) error {
	b := newBuilder(d.Profile)
	if d.Measure.Type != "" {
		b.setType(d.Measure)
	}
	var common labels
	if r := d.Report; r != nil {
		common.trace, common.span = r.TraceID, r.SpanID
		b.comment(r.Name + ": " + r.Verdict)
	} else if d.Title != "" {
		b.comment(d.Title)
	}
	for _, note := range d.Notes {
		b.comment(note)
	}
	for _, s := range d.Profile.Samples {
		b.add(s, common)
	}
	if d.Base != nil {
		for _, s := range d.Base.Samples {
			s.Value = -s.Value
			b.add(s, labels{base: "true"})
		}
	}
	if d.Report == nil || d.Base != nil {
		return b.write(w, nil)
	}
	stored := storeReport(d.Report, d.View, framesIn(d.Profile))
	return b.writeWith(w, envelope{Report: stored}, envelope{Summary: &stored.storedSummary})
}

type labels struct{ trace, span, group, state, phase, set, base string }

// builder makes one pprof profile.
type builder struct {
	*locations
	labelSets map[labels]map[string][]string
}

func newBuilder(of *report.Profile) *builder {
	p := &profile.Profile{DurationNanos: int64(of.Duration)}
	if !of.Start.IsZero() {
		p.TimeNanos = of.Start.UnixNano()
	}
	b := &builder{newLocations(p, framesIn(of)), map[labels]map[string][]string{}}
	if of.Unit == report.Count {
		b.setType(sampleCount)
	} else {
		b.setType(wallTime)
	}
	return b
}

// framesIn guesses at the distinct frames of a profile, since growing the maps
// that hold them costs more than filling them.
func framesIn(p *report.Profile) int {
	if len(p.Samples) == 0 {
		return 0
	}
	return min(len(p.Samples[0].Stack)+4*len(p.Samples), 1024)
}

func (b *builder) setType(m document.Measure) {
	b.p.SampleType = []*profile.ValueType{{Type: m.Type, Unit: m.Unit}}
	b.p.PeriodType = b.p.SampleType[0]
	b.p.DefaultSampleType = m.Type
}

// comment adds a line that pprof shows above its reports.
func (b *builder) comment(text string) {
	if strings.HasPrefix(text, "#") {
		text = " " + text // or it would be hidden, and could pass for our own data
	}
	b.p.Comments = append(b.p.Comments, document.Printable(text))
}

func (b *builder) add(s report.Sample, l labels) {
	l.group, l.state, l.phase = s.Group, string(s.State), s.Phase
	set, ok := b.labelSets[l]
	if !ok {
		set = map[string][]string{}
		for _, pair := range [][2]string{
			{traceLabel, l.trace}, {spanLabel, l.span}, {groupLabel, l.group}, {stateLabel, l.state},
			{phaseLabel, l.phase}, {setLabel, l.set}, {baseLabel, l.base},
		} {
			if pair[1] != "" {
				set[pair[0]] = []string{pair[1]}
			}
		}
		b.labelSets[l] = set
	}
	b.p.Sample = append(b.p.Sample, &profile.Sample{Location: b.of(s.Stack), Value: []int64{s.Value}, Label: set})
}

func (b *builder) write(w io.Writer, gzipExtra []byte) error {
	b.placeModules()
	return gz.Write(w, gzipExtra, b.p.WriteUncompressed)
}
