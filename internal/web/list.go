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
	browsing := x.format == "" || x.format == "html"
	limit := defaultLimit
	if browsing {
		limit = pageLimit
	}
	q := store.Query{
		Filter: p.filter("group"), Min: p.duration("min"), Search: p.text("q"),
		Limit: p.number("limit", limit, 1, maxLimit), Cursor: p.text("cursor"),
	}
	if p.err != nil {
		return p.err
	}

	var page store.Page
	var err error
	switch id, isID := ParseID(q.Search); {
	case isID && browsing:
		return x.redirect("requests/"+id, "")
	case isID:
		page, err = h.Store.Find(x.ctx, id)
	default:
		page, err = h.Store.List(x.ctx, q)
	}
	if errors.Is(err, store.ErrBadCursor) {
		return badParam("cursor", q.Cursor, store.ErrBadCursor.Error())
	}
	if err != nil {
		return err
	}
	return x.answer(listing{
		page: func() ui.Page { return h.overview(x, q, page) },
		text: func(w io.Writer) {
			writeList(w, page, h.files(), q.Filter != store.Filter{} || q.Min > 0 || q.Search != "")
		},
		json: func() any { return requestList{jsonfmt.Summaries(page.Requests), page.Next, page.Warnings, h.files()} },
	})
}

func (h *handler) overview(x *exchange, q store.Query, page store.Page) ui.Page {
	o := &ui.Overview{
		Requests: page.Requests, Incidents: ui.Fold(page.Requests), Next: page.Next,
		Warnings: page.Warnings, Files: h.files(),
	}
	// Counts alone: naming the group would load its samples.
	counts := q.Filter
	counts.Group = nil
	ctx, cancel := context.WithTimeout(x.ctx, extraTimeout)
	defer cancel()
	groups, err := h.Store.Groups(ctx, counts)
	if err != nil {
		o.Warnings = union(o.Warnings, []string{"The groups could not be read: " + err.Error()})
	} else {
		o.Warnings = union(o.Warnings, groups.Warnings)
		o.Groups = slices.DeleteFunc(groupRows(groups, page.Requests), func(g ui.GroupRow) bool {
			return q.Group != nil && g.Key != *q.Group
		})
	}

	saved := map[string]bool{}
	for _, s := range page.Requests {
		saved[s.ID] = true
	}
	o.Hanging = slices.DeleteFunc(h.running(q.Group, 0), func(s report.Summary) bool {
		return s.Duration < hangingAfter && !saved[s.ID]
	})
	return o
}

// running returns the running requests of a group, or of all, that are at least so old.
func (h *handler) running(group *string, least time.Duration) []report.Summary {
	if h.Live == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(h.Live()), func(s report.Summary) bool {
		return s.Duration < least || group != nil && s.Group != *group
	})
}

func (h *handler) live(x *exchange) error {
	group, least := x.params.key("group"), x.params.duration("min")
	if x.params.err != nil {
		return x.params.err
	}
	running := h.running(group, least)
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
