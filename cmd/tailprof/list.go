package main

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/jsonfmt"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/web"
	"github.com/tailprof/tailprof/internal/web/when"
	"github.com/tailprof/tailprof/report"
)

const (
	pageSize = 1000
	maxName  = 120 // one long name would widen every row
)

// listing is what the flags of list and incidents ask for.
type listing struct {
	store.Query
	limit  uint
	asJSON bool
}

func newListing(flags *flag.FlagSet, things string) *listing {
	l := new(listing)
	instant := func(into *time.Time) func(string) error {
		return func(text string) (err error) {
			*into, err = when.Parse(text, time.Now())
			return err
		}
	}
	flags.Func("from", "only "+things+" from this `time` on: RFC 3339, a date, Unix seconds, or 15m for 15 minutes ago", instant(&l.From))
	flags.Func("to", "only "+things+" that started before this `time`", instant(&l.To))
	flags.Func("group", "only "+things+" of the group with this `key`", func(key string) error {
		l.Group = &key
		return nil
	})
	flags.StringVar(&l.Route, "route", "", "only "+things+" of this `route`, such as 'GET /cart' or /cart")
	flags.StringVar(&l.Service, "service", "", "only "+things+" of this `service`")
	flags.StringVar(&l.Instance, "instance", "", "only "+things+" of this `instance`")
	flags.StringVar(&l.Build, "build", "", "only "+things+" of this `build`")
	flags.UintVar(&l.limit, "limit", 100, "list at most this `number` of "+things+"; 0 for all")
	flags.BoolVar(&l.asJSON, "json", false, "write JSON, as /profiles does")
	return l
}

func (l *listing) open(ctx context.Context, names []string, s streams) (store.Reader, error) {
	if !l.To.IsZero() && l.To.Before(l.From) {
		return nil, usagef("-from is later than -to")
	}
	reader, others, err := s.open(ctx, names)
	for _, d := range others {
		s.warn(d.Title + " is not the .pb.gz file of one request, so it is not listed")
	}
	return reader, err
}

func incidentsCommand(flags *flag.FlagSet) action {
	l := newListing(flags, "incidents")
	flags.StringVar(&l.Search, "search", "", "only incidents with this `text` in their cause, their culprit or a route")
	return func(ctx context.Context, names []string, s streams) error {
		reader, err := l.open(ctx, names, s)
		if err != nil {
			return err
		}
		l.Limit = int(min(cmp.Or(l.limit, math.MaxInt32), math.MaxInt32))
		now := time.Now()
		page, err := store.Incidents(ctx, reader, l.Query, now)
		if err != nil {
			return err
		}
		s.warnAll(page.Warnings)
		if page.Warnings = nil; page.Next != "" {
			defer fmt.Fprintln(s.err, "There are older incidents: raise -limit, or set it to 0.")
		}
		if l.asJSON {
			return json.NewEncoder(s.out).Encode(web.IncidentsJSON(page, now))
		}
		page.Next = ""
		web.WriteIncidents(s.out, page, now)
		return nil
	}
}

func listCommand(flags *flag.FlagSet) action {
	l := newListing(flags, "requests")
	flags.Func("min", "only requests that took at least this `duration`, such as 2s", func(text string) (err error) {
		l.Min, err = when.Duration(text)
		return err
	})
	flags.StringVar(&l.Search, "search", "", "only requests with this id or trace id, or this `text` in their name, verdict or culprit, a call or a function")
	incidentID := flags.String("incident", "", "only requests of the incident with this `id`")

	return func(ctx context.Context, names []string, s streams) error {
		reader, err := l.open(ctx, names, s)
		if err != nil {
			return err
		}
		q := l.Query
		if *incidentID != "" {
			if q.Incident, _, err = store.FindIncident(ctx, reader, strings.TrimSpace(*incidentID), q.Filter, time.Now()); err != nil {
				return fmt.Errorf("-incident %s: %w", *incidentID, err)
			}
		}
		page, err := findByID(ctx, reader, q, l.limit)
		if err == nil && len(page.Requests) == 0 {
			page, err = listAll(ctx, reader, q, l.limit)
		}
		if err != nil {
			return err
		}
		s.warnAll(page.Warnings)
		if page.Next != "" {
			defer fmt.Fprintln(s.err, "There are older requests: raise -limit, or set it to 0.")
		}
		switch {
		case l.asJSON:
			return json.NewEncoder(s.out).Encode(map[string]any{"requests": jsonfmt.Summaries(page.Requests), "next": page.Next})
		case len(page.Requests) > 0:
			return writeTable(s.out, page.Requests)
		case q == store.Query{}:
			fmt.Fprintln(s.err, "No slow requests are saved there. A directory must be the one given as Config.Dir, or a copy of it.")
		default:
			fmt.Fprintln(s.err, "No saved request matches. Widen the time range, or drop a filter.")
		}
		return nil
	}
}

// findByID answers a search for an id, in any of its spellings, without opening every request.
func findByID(ctx context.Context, reader store.Reader, q store.Query, limit uint) (store.Page, error) {
	id, ok := web.ParseID(q.Search)
	if !ok {
		return store.Page{}, nil
	}
	page, err := reader.Find(ctx, id)
	q.Search = ""
	page.Requests = slices.DeleteFunc(page.Requests, func(s report.Summary) bool { return !q.Matches(s) })
	if limit > 0 && uint(len(page.Requests)) > limit {
		page.Requests = page.Requests[:limit]
	}
	return page, err
}

// listAll joins pages until it has limit requests, or all if limit is 0.
func listAll(ctx context.Context, reader store.Reader, q store.Query, limit uint) (store.Page, error) {
	var all store.Page
	warned := map[string]bool{}
	for {
		q.Limit = pageSize
		if limit > 0 {
			q.Limit = int(min(limit-uint(len(all.Requests)), pageSize))
		}
		page, err := reader.List(ctx, q)
		if err != nil {
			return all, err
		}
		all.Requests, all.Next, q.Cursor = append(all.Requests, page.Requests...), page.Next, page.Next
		for _, warning := range page.Warnings {
			if !warned[warning] {
				warned[warning], all.Warnings = true, append(all.Warnings, warning)
			}
		}
		if page.Next == "" || limit > 0 && uint(len(all.Requests)) >= limit {
			return all, nil
		}
	}
}

func writeTable(w io.Writer, requests []report.Summary) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "START\tDURATION\tSTATE\tSTATUS\tID\tTRACE\tNAME\tVERDICT")
	for _, r := range requests {
		cells := []string{
			r.Start.UTC().Format(time.RFC3339), r.Duration.Round(time.Millisecond).String(), string(r.State),
			r.Status, r.ID, r.TraceID, safe.Clip(r.Name, maxName), r.Verdict,
		}
		for i, cell := range cells {
			cells[i] = cmp.Or(document.Printable(cell), "-") // so that awk can count columns
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}
