package store

import (
	"context"
	"slices"

	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/internal/store/unsaved"
)

// MaxTables is the most tables of counts that one reader's Records returns.
const MaxTables = 1000

// Records is all slow requests that a reader knows of, saved or not.
type Records struct {
	Requests []incident.Record // each once; those with the ID 0 are counts that no table has yet
	Tables   []*unsaved.Table  // each once
	// Since is set if the reader stopped early: what began before it, in Unix
	// nanoseconds, may be missing.
	Since    int64
	Warnings []string // what could not be read
}

// of returns the records of the filter's service, instance and build. It reuses r.Requests.
func (r Records) of(f Filter) []incident.Record {
	all := r.Requests
	for _, t := range r.Tables {
		all = append(all, t.Rows...)
	}
	return slices.DeleteFunc(all, func(r incident.Record) bool { return !f.hasOrigin(r.Service, r.Instance, r.Build) })
}

func (u union) Records(ctx context.Context, f Filter) (Records, error) {
	parts, warnings, err := askAll(ctx, u, listPatience, func(ctx context.Context, r Reader) (Records, error) { return r.Records(ctx, f) })
	if err != nil {
		return Records{}, err
	}
	all := Records{Warnings: warnings}
	requests, tables := map[uint64]int{}, map[uint64]int{}
	for _, part := range parts {
		all.Since, all.Warnings = max(all.Since, part.Since), append(all.Warnings, part.Warnings...)
		for _, r := range part.Requests {
			if i, ok := requests[r.ID]; !ok || r.ID == 0 {
				requests[r.ID], all.Requests = len(all.Requests), append(all.Requests, r)
			} else if kept := &all.Requests[i]; kept.Running && !r.Running {
				r.Saved = r.Saved || kept.Saved
				*kept = r
			}
		}
		for _, t := range part.Tables {
			if i, ok := tables[t.ID]; !ok {
				tables[t.ID], all.Tables = len(all.Tables), append(all.Tables, t)
			} else if t.Requests() > all.Tables[i].Requests() {
				all.Tables[i] = t
			}
		}
	}
	return all, nil
}
