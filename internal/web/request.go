package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/jsonfmt"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/ui"
	"github.com/tailprof/tailprof/internal/web/callee"
	"github.com/tailprof/tailprof/report"
)

// maxRelated caps the other profiles of a trace that one answer names.
const maxRelated = 50

func (h *handler) request(x *exchange) error {
	out := x.output()
	if x.params.err != nil {
		return x.params.err
	}
	id, found, err := h.lookUp(x.ctx, x.arg)
	if err != nil {
		return err
	}
	if id == "" {
		return notFound(fmt.Sprintf("%q is not an id.", safe.Clip(x.arg, maxEcho)),
			"A request id has 16 hex digits and a trace id 32. A traceparent or a log line that names one works too.",
			"To look for a function or a route, search the list: /?q=NAME.")
	}
	r, unreadable := h.firstReadable(x, found.Requests)
	if r == nil {
		if len(unreadable) > 0 {
			return errors.Join(unreadable...)
		}
		return miss(id, found.Warnings)
	}

	notes := slices.Clone(found.Warnings)
	for _, err := range unreadable {
		notes = append(notes, "A slower profile of this trace could not be read: "+err.Error())
	}
	ctx, cancel := context.WithTimeout(x.ctx, extraTimeout)
	defer cancel()
	// The other formats have no place for the rest of the trace.
	wholeTrace := slices.Contains([]string{"", "text", "json", "html"}, x.format)
	if wholeTrace && r.TraceID != "" && r.TraceID != id {
		if found, err = h.Store.Find(ctx, r.TraceID); err != nil {
			notes = append(notes, "The other profiles of this trace could not be looked up: "+err.Error())
		}
		notes = union(notes, found.Warnings)
	}
	related := slices.DeleteFunc(slices.Clone(found.Requests), func(s report.Summary) bool { return s.ID == r.ID })
	if len(related) > maxRelated {
		notes = append(notes, fmt.Sprintf("This trace has %d other profiles; the slowest %d are listed.", len(related), maxRelated))
		related = related[:maxRelated]
	}

	d := document.OfReport(r, out.view)
	d.Notes = notes
	if wholeTrace {
		d.Callees = callee.Find(ctx, h.Store.Load, r, related)
	}
	if x.format == "text" {
		others := slices.Clone(related)
		for _, c := range document.Levels(d.Callees) {
			others = slices.DeleteFunc(others, func(s report.Summary) bool { return s.ID == c.ID })
		}
		for _, s := range others {
			d.Notes = append(d.Notes, fmt.Sprintf("Also in this trace: requests/%s, %s, %s: %s", s.ID,
				strings.TrimSpace(s.Service+" "+s.Name), document.Duration(s.Duration), s.Verdict))
		}
	}
	x.chrome.Path = "requests/" + r.ID // downloads stay with this request, though a slower one may join its trace
	return x.profile(out, r.ID, &ui.Profile{Document: d, Related: related}, func(body jsonfmt.Body) any {
		return struct {
			jsonfmt.Body
			Related []jsonfmt.Summary `json:"related"`
		}{body, jsonfmt.Summaries(related)}
	})
}

// firstReadable loads the first of the requests that is still there and intact.
func (h *handler) firstReadable(x *exchange, requests []report.Summary) (r *report.Report, unreadable []error) {
	for _, s := range requests[:min(len(requests), maxRelated)] {
		r, err := h.Store.Load(x.ctx, s)
		if err == nil {
			return r, unreadable
		}
		if !errors.Is(err, store.ErrNotFound) {
			unreadable = append(unreadable, fmt.Errorf("request %s: %w", s.ID, err))
		}
	}
	return nil, unreadable
}

func miss(id string, warnings []string) error {
	var advice []string
	for _, w := range warnings {
		advice = append(advice, "It may be in a part of the data that could not be read: "+w)
	}
	advice = append(advice,
		"It may have been faster than its threshold: only slow requests are kept.",
		"It may have run on another replica or in another service: ask that one, or share a bucket between them.",
		"It may have ended only just now, and be saved in a moment.",
		"It may have been evicted by retention, or counted but not saved in a storm of slow requests: /status counts both.")
	if len(id) == 16 {
		advice = append(advice, "If this is a span id, look up its trace id instead.")
	}
	return &problem{status: http.StatusNotFound, text: "No profile has the id or trace id " + id + ".", advice: advice}
}

// file serves one of Config.Documents, counted from 1.
func (h *handler) file(x *exchange) error {
	out := x.output()
	if x.params.err != nil {
		return x.params.err
	}
	n, err := strconv.Atoi(x.arg)
	if err != nil || n < 1 || n > len(h.Documents) {
		return notFound("There is no such file.", "The overview lists the files that are being served.")
	}
	d := *h.Documents[n-1]
	if d.Report != nil && x.params.text("view") != "" {
		d.Profile, d.View = d.Report.Profile(out.view), out.view
	}
	return x.profile(out, d.Title, &ui.Profile{Document: &d}, func(body jsonfmt.Body) any { return body })
}
