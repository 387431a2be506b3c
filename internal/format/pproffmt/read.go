package pproffmt

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/input"
	"github.com/tailprof/tailprof/report"
)

// Parse reads an uncompressed pprof file of any origin, by its default sample
// type. The document has a Report if the file is one of ours, and a Base if it
// has negative samples.
func Parse(data []byte) (*document.Document, error) {
	p, err := parse(data)
	if err != nil {
		return nil, err
	}
	e, err := envelopeOf(p)
	if err != nil {
		return nil, err
	}
	d, err := convert(p)
	if err != nil {
		return nil, err
	}
	if e.Report != nil {
		r, err := e.Report.load()
		if err != nil {
			return nil, err
		}
		// pprof keeps comments when it filters or subtracts, and then the
		// samples are what the user wants.
		if whole := document.OfReport(r, report.View(e.Report.View)); d.Base == nil && whole.Profile.Total() == d.Profile.Total() {
			return whole, nil
		}
	}
	if e.Period != nil {
		if d.Period, err = e.Period.load(); err != nil {
			return nil, err
		}
	}
	d.ByGroup = d.Period != nil || document.SeveralGroups(d.Profile)
	return d, nil
}

func parse(data []byte) (*profile.Profile, error) {
	if err := checkSize(data); err != nil {
		return nil, err
	}
	p, err := profile.ParseUncompressed(data)
	if err == nil {
		err = p.CheckValid()
	}
	if err != nil {
		return nil, fmt.Errorf("not a valid pprof file: %w", err)
	}
	return p, nil
}

const maxComments = 20

var nanosecondsPer = map[string]int64{"nanoseconds": 1, "microseconds": 1e3, "milliseconds": 1e6, "seconds": 1e9}

func convert(p *profile.Profile) (*document.Document, error) {
	if len(p.SampleType) == 0 {
		return nil, errors.New("not a valid pprof file: it has no sample type")
	}
	column, err := p.SampleIndexByName("")
	if err != nil {
		return nil, err
	}
	kind := p.SampleType[column]
	d := &document.Document{Profile: &report.Profile{Unit: report.Nanoseconds, Duration: time.Duration(p.DurationNanos)}}
	if p.TimeNanos != 0 {
		d.Profile.Start = time.Unix(0, p.TimeNanos).UTC()
	}
	scale, isTime := nanosecondsPer[kind.Unit]
	d.Measure = document.Measure{Type: kind.Type, Unit: "nanoseconds"}
	if !isTime {
		d.Profile.Unit, d.Measure.Unit, scale = report.Count, kind.Unit, 1
	}
	if d.Measure == wallTime || d.Measure == sampleCount {
		d.Measure = document.Measure{}
	} else {
		d.Notes = append(d.Notes, fmt.Sprintf("The values are the file's sample type %q (%s).", d.Measure.Type, d.Measure.Unit))
	}
	for _, comment := range p.Comments {
		if !strings.HasPrefix(comment, "#") && len(d.Notes) < maxComments && !slices.Contains(d.Notes, comment) {
			d.Notes = append(d.Notes, comment)
		}
	}

	frames := map[*profile.Location]report.Stack{}
	for _, loc := range p.Location {
		frames[loc] = framesOf(loc, p)
	}
	var tally input.Tally
	base := *d.Profile
	for _, s := range p.Sample {
		value, depth := s.Value[column], 0
		if value > math.MaxInt64/scale || value < -math.MaxInt64/scale {
			return nil, fmt.Errorf("a sample of %d %s is out of range", value, kind.Unit)
		}
		for _, loc := range s.Location {
			depth += len(frames[loc])
		}
		if err := tally.Add(depth, value*scale); err != nil {
			return nil, err
		}
		sample := report.Sample{
			Stack: make(report.Stack, 0, depth), Value: value * scale,
			State: report.State(label(s, stateLabel)), Group: label(s, groupLabel), Phase: label(s, phaseLabel),
		}
		for _, loc := range slices.Backward(s.Location) {
			sample.Stack = append(sample.Stack, frames[loc]...)
		}
		if value < 0 {
			sample.Value = -sample.Value
			base.Samples = append(base.Samples, sample)
		} else {
			d.Profile.Samples = append(d.Profile.Samples, sample)
		}
	}
	d.Profile.Compact()
	if len(base.Samples) > 0 {
		base.Compact()
		d.Base = &base
	}
	return d, nil
}

func label(s *profile.Sample, key string) string { return cmp.Or(s.Label[key]...) }

// framesOf returns a location's frames, outermost first. Named code of the main
// program drops its address, so that it merges across builds.
func framesOf(loc *profile.Location, p *profile.Profile) report.Stack {
	var place report.Frame
	switch m := loc.Mapping; {
	case m != nil && (m != p.Mapping[0] || len(loc.Line) == 0):
		place = report.Frame{Module: m.File, BuildID: m.BuildID, Offset: loc.Address - m.Start + m.Offset}
	case len(loc.Line) == 0:
		place.Offset = loc.Address
	}
	if len(loc.Line) == 0 {
		return report.Stack{&place}
	}
	var stack report.Stack
	for _, line := range slices.Backward(loc.Line) {
		f := place
		f.Func, f.File = cmp.Or(line.Function.Name, line.Function.SystemName), line.Function.Filename
		f.Line, f.Inlined = int(line.Line), len(stack) > 0
		stack = append(stack, &f)
	}
	return stack
}
