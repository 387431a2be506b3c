package main

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/jsonfmt"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/web/when"
	"github.com/tailprof/tailprof/report"
)

const (
	pageSize = 1000
	maxName  = 120 // one long name would widen every row
)

func listCommand(flags *flag.FlagSet) action {
	var q store.Query
	instant := func(into *time.Time) func(string) error {
		return func(text string) (err error) {
			*into, err = when.Parse(text, time.Now())
			return err
		}
	}
	flags.Func("from", "only requests that started at this `time` or later: RFC 3339, a date, Unix seconds, or 15m for 15 minutes ago", instant(&q.From))
	flags.Func("to", "only requests that started before this `time`", instant(&q.To))
	flags.Func("min", "only requests that took at least this `duration`, such as 2s", func(text string) (err error) {
		q.Min, err = when.Duration(text)
		return err
	})
	flags.Func("group", "only requests of the group with this `key`", func(key string) error {
		q.Group = &key
		return nil
	})
	flags.StringVar(&q.Search, "search", "", "only requests with this `text` in their name, their verdict or a function")
	flags.StringVar(&q.Service, "service", "", "only requests of this `service`")
	flags.StringVar(&q.Instance, "instance", "", "only requests of this `instance`")
	flags.StringVar(&q.Build, "build", "", "only requests of this `build`")
	limit := flags.Uint("limit", 100, "list at most this `number` of requests; 0 for all")
	asJSON := flags.Bool("json", false, "write JSON, as /profiles does")

	return func(ctx context.Context, names []string, s streams) error {
		if !q.To.IsZero() && q.To.Before(q.From) {
			return usagef("-from is later than -to")
		}
		reader, others, err := s.open(ctx, names)
		if err != nil {
			return err
		}
		page, err := listAll(ctx, reader, q, *limit)
		if err != nil {
			return err
		}
		for _, d := range others {
			s.warn(d.Title + " is not the .pb.gz file of one request, so it is not listed")
		}
		for _, warning := range page.Warnings {
			s.warn(warning)
		}
		if page.Next != "" {
			defer fmt.Fprintln(s.err, "There are older requests: raise -limit, or set it to 0.")
		}
		switch {
		case *asJSON:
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
