package pproffmt

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/report"
)

// EncodeReport returns the stored file of a request: a gzipped pprof file that
// opens on the critical view and carries all of r.
func EncodeReport(r *report.Report) ([]byte, error) {
	var buf bytes.Buffer
	err := Write(&buf, document.OfReport(r, report.CriticalView))
	return buf.Bytes(), err
}

// DecodeReport returns the report that a file carries. Its Start is in UTC.
func DecodeReport(data []byte) (*report.Report, error) { return ReadReport(bytes.NewReader(data)) }

// ReadReport is [DecodeReport] for a file that is not in memory.
func ReadReport(r io.Reader) (*report.Report, error) {
	e, err := readEnvelope(r)
	if err != nil {
		return nil, err
	}
	if e.Report == nil {
		return nil, errNoReport
	}
	return e.Report.load()
}

// DecodeSummary returns the summary of a stored report. As a rule it reads only
// the gzip header, and so does not notice damage further on.
func DecodeSummary(r io.Reader) (report.Summary, error) {
	e, err := readHead(r)
	switch {
	case err != nil:
		return report.Summary{}, err
	case e.Summary != nil:
		return e.Summary.load(), nil
	case e.Report != nil:
		return e.Report.storedSummary.load(), nil
	}
	return report.Summary{}, errNoReport
}

func storeSummary(s *report.Summary) storedSummary {
	return storedSummary{
		ID: s.ID, TraceID: s.TraceID, Name: s.Name, Group: s.Group, Status: s.Status,
		Start: s.Start.UTC(), Duration: int64(s.Duration), State: string(s.State),
		Verdict: s.Verdict, Cause: s.Cause, ClientSlow: s.ClientSlow,
		Service: s.Service, Instance: s.Instance, Build: s.Build,
		WaitsFor: s.WaitsFor, Culprit: s.Culprit, CulpritProbable: s.CulpritProbable, CulpritID: s.CulpritID, HeldUp: s.HeldUp,
	}
}

func (s *storedSummary) load() report.Summary {
	return report.Summary{
		ID: s.ID, TraceID: s.TraceID, Name: s.Name, Group: s.Group, Status: s.Status,
		Start: s.Start, Duration: time.Duration(s.Duration), State: report.Progress(s.State),
		Verdict: s.Verdict, Cause: s.Cause, ClientSlow: s.ClientSlow,
		Service: s.Service, Instance: s.Instance, Build: s.Build,
		WaitsFor: s.WaitsFor, Culprit: s.Culprit, CulpritProbable: s.CulpritProbable, CulpritID: s.CulpritID, HeldUp: s.HeldUp,
	}
}

func storeReport(r *report.Report, view report.View, frames int) *storedReport {
	p := r.Process
	s := &storedReport{
		storedSummary: storeSummary(&r.Summary), View: string(view),
		SpanID: r.SpanID, Method: r.Method, Route: r.Route, Path: r.Path, Host: r.Host,
		Threshold: int64(r.Threshold), ThresholdSource: r.ThresholdSource,
		Deadline: int64(r.Deadline), Cancelled: r.Cancelled,
		Ticks: r.Ticks, TickGap: int64(r.TickGap), Tags: r.Tags, Notes: r.Notes,
		Process: storedProcess{
			GCCycles: p.GCCycles, GCPause: int64(p.GCPause), GCAssist: int64(p.GCAssist),
			SchedDelay: int64(p.SchedDelay), Throttled: int64(p.Throttled), Stalled: int64(p.Stalled),
			Goroutines: p.Goroutines, OtherSlow: p.OtherSlow, Estimated: p.Estimated,
		},
	}
	t := newTableWriter(&s.storedTables, frames)
	s.Lanes = mapped(r.Lanes, func(l report.Lane) storedLane {
		return storedLane{Name: l.Name, Role: string(l.Role), ID: l.ID, Intervals: t.intervals(l.Intervals)}
	})
	s.Critical = t.intervals(r.Critical)
	s.Blames = mapped(r.Blames, func(b report.Blame) storedBlame {
		return storedBlame{
			Wait: t.stack(b.Wait), Waited: int64(b.Waited), Goroutine: b.Goroutine, Held: int64(b.Held),
			Doing: t.stack(b.Doing), DoingFor: int64(b.DoingFor), Released: t.stack(b.Released),
			RequestID: b.RequestID, RequestName: b.RequestName,
			Resource: b.Resource, Units: b.Units, Taken: t.stack(b.Taken), For: int64(b.For), Ended: int64(b.Ended),
			Activity: b.Activity, Probable: b.Probable,
		}
	})
	s.Calls = mapped(r.Calls, storeCall)
	s.Phases = mapped(r.Phases, func(p report.Phase) storedPhase {
		return storedPhase{Name: p.Name, Start: int64(p.Start), End: int64(p.End), SpanID: p.SpanID}
	})
	s.Logs = mapped(r.Logs, func(l report.LogRecord) storedLog {
		return storedLog{At: int64(l.At), Level: l.Level, Message: l.Message, Attrs: l.Attrs}
	})
	return s
}

func (s *storedReport) load() (*report.Report, error) {
	t := newTableReader(&s.storedTables)
	p := s.Process
	r := &report.Report{
		Summary: s.storedSummary.load(),
		SpanID:  s.SpanID, Method: s.Method, Route: s.Route, Path: s.Path, Host: s.Host,
		Threshold: time.Duration(s.Threshold), ThresholdSource: s.ThresholdSource,
		Deadline: time.Duration(s.Deadline), Cancelled: s.Cancelled,
		Ticks: s.Ticks, TickGap: time.Duration(s.TickGap), Tags: s.Tags, Notes: s.Notes,
		Process: report.Process{
			GCCycles: p.GCCycles, GCPause: time.Duration(p.GCPause), GCAssist: time.Duration(p.GCAssist),
			SchedDelay: time.Duration(p.SchedDelay), Throttled: time.Duration(p.Throttled), Stalled: time.Duration(p.Stalled),
			Goroutines: p.Goroutines, OtherSlow: p.OtherSlow, Estimated: p.Estimated,
		},
	}
	r.Lanes = mapped(s.Lanes, func(l storedLane) report.Lane {
		return report.Lane{Name: l.Name, Role: report.Role(l.Role), ID: l.ID, Intervals: t.intervals(l.Intervals)}
	})
	r.Critical = t.intervals(s.Critical)
	r.Blames = mapped(s.Blames, func(b storedBlame) report.Blame {
		return report.Blame{
			Wait: t.stack(b.Wait, 0), Waited: time.Duration(b.Waited), Goroutine: b.Goroutine, Held: time.Duration(b.Held),
			Doing: t.stack(b.Doing, 0), DoingFor: time.Duration(b.DoingFor), Released: t.stack(b.Released, 0),
			RequestID: b.RequestID, RequestName: b.RequestName,
			Resource: b.Resource, Units: b.Units, Taken: t.stack(b.Taken, 0), For: time.Duration(b.For), Ended: time.Duration(b.Ended),
			Activity: b.Activity, Probable: b.Probable,
		}
	})
	r.Calls = mapped(s.Calls, storedCall.load)
	r.Phases = mapped(s.Phases, func(p storedPhase) report.Phase {
		return report.Phase{Name: p.Name, Start: time.Duration(p.Start), End: time.Duration(p.End), SpanID: p.SpanID}
	})
	r.Logs = mapped(s.Logs, func(l storedLog) report.LogRecord {
		return report.LogRecord{At: time.Duration(l.At), Level: l.Level, Message: l.Message, Attrs: l.Attrs}
	})
	if t.err != nil {
		return nil, t.err
	}
	return r, nil
}

func storeCall(c report.Call) storedCall {
	return storedCall{
		Kind: c.Kind, Target: c.Target, What: c.What, Count: c.Count, Errors: c.Errors,
		Total: int64(c.Total), Longest: int64(c.Longest), Profile: c.Profile,
		Spans: mapped(c.Spans, func(s report.CallSpan) spanRow {
			return spanRow{int64(s.Start), int64(s.End - s.Start), int64(s.Goroutine)}
		}),
	}
}

func (c storedCall) load() report.Call {
	return report.Call{
		Kind: c.Kind, Target: c.Target, What: c.What, Count: c.Count, Errors: c.Errors,
		Total: time.Duration(c.Total), Longest: time.Duration(c.Longest), Profile: c.Profile,
		Spans: mapped(c.Spans, func(row spanRow) report.CallSpan {
			return report.CallSpan{Start: time.Duration(row[0]), End: time.Duration(row[0] + row[1]), Goroutine: uint64(row[2])}
		}),
	}
}

func (t *tableWriter) intervals(intervals []report.Interval) []intervalRow {
	var at time.Duration
	return mapped(intervals, func(iv report.Interval) intervalRow {
		gap := iv.Start - at
		at = iv.End
		return intervalRow{
			int64(gap), int64(iv.Duration()), t.stack(iv.Stack),
			t.word(string(iv.State)), t.word(string(iv.Source)), t.word(iv.Reason), t.word(iv.Phase),
			int64(iv.Alike), int64(iv.Merged),
		}
	})
}

func (t *tableReader) intervals(rows []intervalRow) []report.Interval {
	var at time.Duration
	return mapped(rows, func(row intervalRow) report.Interval {
		start := at + time.Duration(row[0])
		at = start + time.Duration(row[1])
		weight := row[1] * (1 + row[7])
		if row[7] < 0 || row[7] > math.MaxInt32 || weight/(1+row[7]) != row[1] {
			t.fail(fmt.Errorf("%w: an interval stands for more than 64 bits can hold", errDamaged))
		}
		return report.Interval{
			Start: start, End: at, Stack: t.stack(row[2], weight),
			State: report.State(t.word(row[3])), Source: report.Source(t.word(row[4])),
			Reason: t.word(row[5]), Phase: t.word(row[6]), Alike: int(row[7]), Merged: int(row[8]),
		}
	})
}
