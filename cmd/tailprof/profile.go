package main

import (
	"context"
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/web"
	"github.com/tailprof/tailprof/internal/web/callee"
	"github.com/tailprof/tailprof/report"
)

func showCommand(flags *flag.FlagSet) action {
	o := newOutput(flags, "text")
	return func(ctx context.Context, operands []string, s streams) error {
		if len(operands) == 1 {
			return o.emit(s, operands, document.Merge)
		}
		sources, id := operands[:len(operands)-1], operands[len(operands)-1]
		if err := o.check(s, sources); err != nil {
			return err
		}
		d, err := s.find(ctx, sources, id)
		if err != nil {
			return err
		}
		return o.write(s, o.narrow(d))
	}
}

func (s streams) find(ctx context.Context, sources []string, text string) (*document.Document, error) {
	id, ok := web.ParseID(text)
	if !ok {
		return nil, usagef("%q is not a request id, a trace id or a traceparent; to merge files, use 'tailprof convert -to text'", text)
	}
	reader, _, err := s.open(ctx, sources)
	if err != nil {
		return nil, err
	}
	found, err := reader.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	s.warnAll(found.Warnings)
	if len(found.Requests) == 0 {
		return nil, fmt.Errorf("%s has no request with the id or trace id %s; it may have been fast, evicted, or saved elsewhere", strings.Join(sources, " or "), id)
	}
	r, err := reader.Load(ctx, found.Requests[0])
	if err != nil {
		return nil, err
	}
	for _, other := range found.Requests[1:] {
		fmt.Fprintf(s.err, "Also in this trace: %s, %s, %s.\n", document.Printable(other.ID), document.Printable(other.Name), document.Duration(other.Duration))
	}
	d := document.OfReport(r, report.CriticalView)
	d.Callees = callee.Find(ctx, reader.Load, r, found.Requests)
	return d, nil
}

func convertCommand(flags *flag.FlagSet) action {
	o := newOutput(flags, "")
	return func(_ context.Context, files []string, s streams) error { return o.emit(s, files, document.Merge) }
}

func diffCommand(flags *flag.FlagSet) action {
	o := newOutput(flags, "text")
	normalize := flags.Bool("normalize", false, "scale A to the total of B, to compare shares")
	return func(_ context.Context, files []string, s streams) error {
		return o.emit(s, files, func(docs ...*document.Document) (*document.Document, error) {
			d, err := document.Compare(docs[0], docs[1])
			if err == nil && *normalize && d.Base.Total() > 0 {
				factor := float64(d.Profile.Total()) / float64(d.Base.Total())
				d.Base = scaled(d.Base, factor)
				d.Notes = append(d.Notes, fmt.Sprintf("The base is scaled by %.3g, to the same total.", factor))
			}
			return d, err
		})
	}
}

// scaled rounds the running sum, so that many small samples keep their weight.
func scaled(p *report.Profile, factor float64) *report.Profile {
	result := *p
	result.Samples = slices.Clone(p.Samples)
	var sum, given int64
	for i, s := range p.Samples {
		sum += s.Value
		result.Samples[i].Value = int64(math.Round(float64(sum)*factor)) - given
		given += result.Samples[i].Value
	}
	result.Compact()
	return &result
}
