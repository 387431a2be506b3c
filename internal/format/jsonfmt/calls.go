package jsonfmt

import (
	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/report"
)

type call struct {
	Kind      string     `json:"kind"`
	Target    string     `json:"target"`
	What      string     `json:"what"`
	Count     int        `json:"count"`
	TotalMS   float64    `json:"total_ms"`
	LongestMS float64    `json:"longest_ms"`
	Errors    int        `json:"errors"`
	Spans     []callSpan `json:"spans,omitempty"`
	Profile   string     `json:"profile,omitempty"`
	Callees   []callee   `json:"callees,omitempty"`
}

type callSpan struct {
	StartMS   float64 `json:"start_ms"`
	EndMS     float64 `json:"end_ms"`
	Goroutine uint64  `json:"goroutine,omitempty"`
}

type callee struct {
	Summary
	ByTime  bool     `json:"matched_by_time"`
	Callees []callee `json:"callees,omitempty"`
}

func callsOf(d *document.Document) []call {
	calls := make([]call, len(d.Report.Calls))
	for i, c := range d.Report.Calls {
		calls[i] = call{
			c.Kind, c.Target, c.What, c.Count, ms(c.Total), ms(c.Longest), c.Errors,
			each(c.Spans, func(s report.CallSpan) callSpan { return callSpan{ms(s.Start), ms(s.End), s.Goroutine} }),
			c.Profile, each(d.CalleesOf(&d.Report.Calls[i]), calleeOf),
		}
	}
	return calls
}

func calleeOf(c document.Callee) callee {
	return callee{summaryOf(c.Summary), c.ByTime, each(c.Callees, calleeOf)}
}
