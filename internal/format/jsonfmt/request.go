package jsonfmt

import (
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/report"
)

// Summary is one entry of a list of requests.
type Summary struct {
	ID              string          `json:"id"`
	TraceID         string          `json:"trace_id"`
	Name            string          `json:"name"`
	Group           string          `json:"group"`
	Status          string          `json:"status"`
	Start           time.Time       `json:"start"`
	DurationMS      float64         `json:"duration_ms"`
	State           report.Progress `json:"state"`
	Verdict         string          `json:"verdict"`
	Cause           string          `json:"cause,omitempty"`
	Culprit         string          `json:"culprit,omitempty"`
	CulpritProbable bool            `json:"culprit_probable,omitempty"`
	CulpritID       string          `json:"culprit_id,omitempty"`
	HeldUp          int             `json:"held_up,omitempty"`
	ClientSlow      bool            `json:"client_slow,omitempty"`
	Service         string          `json:"service,omitempty"`
	Instance        string          `json:"instance,omitempty"`
	Build           string          `json:"build,omitempty"`
}

// Summaries returns the JSON form of a list of requests.
func Summaries(list []report.Summary) []Summary { return each(list, summaryOf) }

func summaryOf(s report.Summary) Summary {
	return Summary{
		ID: s.ID, TraceID: s.TraceID, Name: s.Name, Group: s.Group, Status: s.Status,
		Start: s.Start.UTC(), DurationMS: ms(s.Duration), State: s.State,
		Verdict: s.Verdict, Cause: s.Cause, ClientSlow: s.ClientSlow,
		Culprit: s.Culprit, CulpritProbable: s.CulpritProbable, CulpritID: s.CulpritID, HeldUp: s.HeldUp,
		Service: s.Service, Instance: s.Instance, Build: s.Build,
	}
}

// Request is the part of a [Body] that describes its request.
type Request struct {
	Summary
	SpanID          string  `json:"span_id"`
	Method          string  `json:"method"`
	Route           string  `json:"route"`
	Path            string  `json:"path"`
	Host            string  `json:"host"`
	ThresholdMS     float64 `json:"threshold_ms"`
	ThresholdSource string  `json:"threshold_source"`
	DeadlineMS      float64 `json:"deadline_ms,omitempty"`
	Cancelled       string  `json:"cancelled,omitempty"`
	Ticks           int     `json:"ticks"`
	TickGapMS       float64 `json:"tick_gap_ms"`

	CoverageMS map[report.Source]float64 `json:"coverage_ms"`
	Calls      []call                    `json:"calls"`
	Callees    []callee                  `json:"callees,omitempty"` // of calls that were not recorded
	Blames     []blame                   `json:"blames"`
	Process    process                   `json:"process"`
	Phases     []phase                   `json:"phases"`
	Tags       map[string]string         `json:"tags,omitempty"`
	Logs       []logRecord               `json:"logs"`
	Lanes      []lane                    `json:"lanes"`
	Critical   []interval                `json:"critical"`
}

type lane struct {
	Name      string      `json:"name"`
	Role      report.Role `json:"role"`
	ID        uint64      `json:"id,omitempty"`
	Intervals []interval  `json:"intervals"`
}

type interval struct {
	StartMS float64       `json:"start_ms"`
	EndMS   float64       `json:"end_ms"`
	Stack   []int         `json:"stack"`
	State   report.State  `json:"state"`
	Source  report.Source `json:"source"`
	Reason  string        `json:"reason,omitempty"`
	Phase   string        `json:"phase,omitempty"`
	Alike   int           `json:"alike,omitempty"`
	Merged  int           `json:"merged,omitempty"`
}

// blame spells its frames out: it is short, and is read on its own.
type blame struct {
	Wait        []frame `json:"wait"`
	WaitedMS    float64 `json:"waited_ms"`
	Goroutine   uint64  `json:"goroutine"`
	HeldMS      float64 `json:"held_ms"`
	Doing       []frame `json:"doing"`
	DoingMS     float64 `json:"doing_ms"`
	Released    []frame `json:"released"`
	RequestID   string  `json:"request_id,omitempty"`
	RequestName string  `json:"request_name,omitempty"`
	Resource    string  `json:"resource,omitempty"`
	Units       int     `json:"units,omitempty"`
	Taken       []frame `json:"taken,omitempty"`
	ForMS       float64 `json:"for_ms,omitempty"`
	EndedMS     float64 `json:"ended_ms,omitempty"`
	Activity    string  `json:"activity,omitempty"`
	Probable    bool    `json:"probable,omitempty"`
}

// process leaves out what is zero, since that may mean "not observed".
type process struct {
	GCCycles     int     `json:"gc_cycles,omitempty"`
	GCPauseMS    float64 `json:"gc_pause_ms,omitempty"`
	GCAssistMS   float64 `json:"gc_assist_ms,omitempty"`
	SchedDelayMS float64 `json:"sched_delay_p99_ms,omitempty"`
	ThrottledMS  float64 `json:"throttled_ms,omitempty"`
	StalledMS    float64 `json:"stalled_ms,omitempty"`
	Goroutines   int     `json:"goroutines,omitempty"`
	OtherSlow    int     `json:"other_slow,omitempty"`
	Estimated    bool    `json:"estimated"`
}

type phase struct {
	Name    string  `json:"name"`
	StartMS float64 `json:"start_ms"`
	EndMS   float64 `json:"end_ms"`
	SpanID  string  `json:"span_id,omitempty"`
}

type logRecord struct {
	AtMS    float64 `json:"at_ms"`
	Level   string  `json:"level"`
	Message string  `json:"message"`
	Attrs   string  `json:"attrs,omitempty"`
}

func requestOf(d *document.Document, table *frameTable) *Request {
	r := d.Report
	intervals := func(list []report.Interval) []interval {
		return each(list, func(iv report.Interval) interval {
			return interval{ms(iv.Start), ms(iv.End), table.stack(iv.Stack), iv.State, iv.Source, iv.Reason, iv.Phase, iv.Alike, iv.Merged}
		})
	}
	coverage := map[report.Source]float64{}
	for _, iv := range r.Critical {
		coverage[iv.Source] += ms(iv.Duration())
	}
	p := r.Process
	return &Request{
		Summary: summaryOf(r.Summary),
		SpanID:  r.SpanID, Method: r.Method, Route: r.Route, Path: r.Path, Host: r.Host,
		ThresholdMS: ms(r.Threshold), ThresholdSource: r.ThresholdSource,
		DeadlineMS: ms(r.Deadline), Cancelled: r.Cancelled,
		Ticks: r.Ticks, TickGapMS: ms(r.TickGap), CoverageMS: coverage,
		Calls: callsOf(d), Callees: each(d.CalleesOf(nil), calleeOf),
		Blames: each(r.Blames, blameOf),
		Process: process{
			p.GCCycles, ms(p.GCPause), ms(p.GCAssist), ms(p.SchedDelay),
			ms(p.Throttled), ms(p.Stalled), p.Goroutines, p.OtherSlow, p.Estimated,
		},
		Phases: each(r.Phases, func(p report.Phase) phase { return phase{p.Name, ms(p.Start), ms(p.End), p.SpanID} }),
		Tags:   r.Tags,
		Logs: each(r.Logs, func(l report.LogRecord) logRecord {
			return logRecord{ms(l.At), l.Level, l.Message, l.Attrs}
		}),
		Lanes:    each(r.Lanes, func(l report.Lane) lane { return lane{l.Name, l.Role, l.ID, intervals(l.Intervals)} }),
		Critical: intervals(r.Critical),
	}
}

func blameOf(b report.Blame) blame {
	frames := func(s report.Stack) []frame { return each(s, func(f *report.Frame) frame { return frame(*f) }) }
	return blame{
		frames(b.Wait), ms(b.Waited), b.Goroutine, ms(b.Held),
		frames(b.Doing), ms(b.DoingFor), frames(b.Released), b.RequestID, b.RequestName,
		b.Resource, b.Units, frames(b.Taken), ms(b.For), ms(b.Ended), b.Activity, b.Probable,
	}
}
