package web

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/tailprof/tailprof/internal/format/jsonfmt"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/internal/ui"
	"github.com/tailprof/tailprof/report"
)

const (
	defaultLimit = 100
	// pageLimit is the overview's default. It is higher because one incident
	// can fold hundreds of requests into a single row.
	pageLimit = 300
	maxLimit  = 1000

	// hangingAfter is when the overview calls a request hanging even though it
	// has not been saved as slow yet.
	hangingAfter = time.Second
)

type requestList struct {
	Requests []jsonfmt.Summary `json:"requests"`
	Next     string            `json:"next"`
	Warnings []string          `json:"warnings,omitempty"`
	Files    []ui.File         `json:"files,omitempty"`
}

func (h *handler) list(x *exchange) error {
	p := x.params
	limit := defaultLimit
	if x.browsing() {
		limit = pageLimit
	}
	q := p.query(limit)
	if p.err != nil {
		return p.err
	}
	id, page, err := h.lookUp(x.ctx, q.Search)
	if err == nil && id != "" && x.browsing() {
		p.values.Del("q")
		p.values.Del("format")
		return x.redirect("requests/"+id, p.values.Encode())
	}
	if err == nil && p.text("incident") != "" {
		q.Incident, _, err = h.findIncident(x, p.text("incident"), q.Filter)
	}
	if err == nil && id == "" {
		page, err = h.Store.List(x.ctx, q)
	}
	if err != nil {
		return cursorProblem(q, err)
	}

	o := &ui.Overview{Requests: page.Requests, Next: page.Next, Warnings: page.Warnings, Files: h.files(), Unsaved: h.snapshot().Health().Unsaved}
	return x.answer(listing{
		page: func() ui.Page {
			h.addIncidents(x, q, o)
			h.addGroups(x, q, o)
			o.Hanging = slices.DeleteFunc(h.running(q, page.Requests, p.now), func(s report.Summary) bool {
				return s.Duration < hangingAfter && !isAmong(page.Requests, s)
			})
			return o
		},
		text: func(w io.Writer) {
			if id == "" {
				h.addIncidents(x, q, o)
			}
			writeList(w, o, len(x.chrome.Filters()) > 0, p.now)
		},
		json: func() any { return requestList{jsonfmt.Summaries(o.Requests), o.Next, allWarnings(o), o.Files} },
	})
}

func cursorProblem(q store.Query, err error) error {
	if errors.Is(err, store.ErrBadCursor) {
		return badParam("cursor", q.Cursor, store.ErrBadCursor.Error())
	}
	return err
}

func allWarnings(o *ui.Overview) []string {
	if o.Unsaved == "" {
		return o.Warnings
	}
	return union([]string{"Slow requests are not being saved to disk: " + o.Unsaved}, o.Warnings)
}

// addIncidents gives the first page its incidents, and every page its rows.
func (h *handler) addIncidents(x *exchange, q store.Query, o *ui.Overview) {
	if q.Incident != nil {
		o.Incidents = []*ui.Incident{showIncident(q.Incident)}
		o.Rows = ui.Fold(o.Requests, func(report.Summary) *ui.Incident { return nil })
		return
	}
	firstPage := q.Cursor == ""
	q.Limit, q.Cursor = maxLimit, ""
	ctx, cancel := context.WithTimeout(x.ctx, extraTimeout)
	defer cancel()
	found, err := store.Incidents(ctx, h.Store, q, x.params.now)
	if err != nil {
		found.Warnings = []string{"The incidents could not be read: " + err.Error()}
	}
	shown := showIncidents(found.Incidents)
	if o.Warnings = union(o.Warnings, found.Warnings); firstPage {
		o.Incidents = shown
	}
	o.Rows = ui.Fold(o.Requests, func(s report.Summary) *ui.Incident {
		id := store.PositionOf(s).ID
		if i := slices.IndexFunc(found.Incidents, func(in *incident.Incident) bool { return in.Has(id) }); i >= 0 {
			return shown[i]
		}
		return nil
	})
}

func (h *handler) addGroups(x *exchange, q store.Query, o *ui.Overview) {
	// Counts alone: naming the group would load its samples.
	counts := q.Filter
	counts.Group = nil
	ctx, cancel := context.WithTimeout(x.ctx, extraTimeout)
	defer cancel()
	groups, err := h.Store.Groups(ctx, counts)
	if err != nil {
		groups.Warnings = []string{"The groups could not be read: " + err.Error()}
	}
	o.Warnings = union(o.Warnings, groups.Warnings)
	o.Groups = slices.DeleteFunc(groupRows(groups, o.Requests), func(g ui.GroupRow) bool { return q.Group != nil && g.Key != *q.Group })
}

func isAmong(list []report.Summary, s report.Summary) bool {
	return slices.ContainsFunc(list, func(other report.Summary) bool { return other.ID == s.ID })
}

// running returns the running requests that match q, or are among its results.
// One that began before q's range still counts, since it is running within it.
func (h *handler) running(q store.Query, results []report.Summary, now time.Time) []report.Summary {
	if h.Live == nil || q.From.After(now) {
		return nil
	}
	q.From = time.Time{}
	return slices.DeleteFunc(slices.Clone(h.Live()), func(s report.Summary) bool { return !q.Matches(s) && !isAmong(results, s) })
}

func (h *handler) live(x *exchange) error {
	x.chrome.Ignores = []string{"incident"}
	q := x.params.selection()
	if x.params.err != nil {
		return x.params.err
	}
	if id, ok := ParseID(q.Search); ok {
		q.Search = id
	}
	running := h.running(q, nil, x.params.now)
	return x.answer(listing{
		page: func() ui.Page { return &ui.Live{Requests: running} },
		text: func(w io.Writer) { writeLive(w, running) },
		json: func() any { return requestList{Requests: jsonfmt.Summaries(running)} },
	})
}

func (h *handler) files() []ui.File {
	var files []ui.File
	for i, d := range h.Documents {
		files = append(files, ui.File{
			Path: "files/" + strconv.Itoa(i+1), Title: d.Title,
			Total: d.Amount(d.Profile.Total()), Stacks: len(d.Profile.Samples),
		})
	}
	return files
}

// union returns a new list with a's entries, then those of b that a lacks.
func union(a, b []string) []string {
	all := slices.Clone(a)
	for _, s := range b {
		if !slices.Contains(all, s) {
			all = append(all, s)
		}
	}
	return all
}
