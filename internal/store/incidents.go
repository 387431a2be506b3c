package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/store/incident"
)

// ErrNoIncident is the answer of [FindIncident] to an id that it does not know.
var ErrNoIncident = errors.New("no such incident")

// How far an incident is followed beyond a query's time range, in a reader that
// cannot afford to give all that it has.
const (
	reachBack    = time.Hour
	reachForward = 5 * time.Minute
)

// IncidentPage is a list of incidents, the last to begin first.
type IncidentPage struct {
	Incidents []*incident.Incident
	Next      string   // empty on the last page
	Warnings  []string // what could not be read
}

// Incidents lists the incidents among the requests of q's service, instance and
// build. The rest of q chooses whole incidents: those that overlap its time range,
// that have a request of its group and of its route, and that have its search in
// their cause, their culprit or a route. Min and Incident do not apply.
func Incidents(ctx context.Context, r Reader, q Query, now time.Time) (IncidentPage, error) {
	pager, err := NewPager(Query{Filter: Filter{To: q.To}, Cursor: q.Cursor})
	if err != nil {
		return IncidentPage{}, err
	}
	wider := q.Filter
	if !q.From.IsZero() {
		wider.From = q.From.Add(-reachBack)
	}
	if pager.Before != endOfTime {
		wider.To = time.Unix(0, pager.Before.Start).Add(reachForward)
	}
	all, records, err := detect(ctx, r, wider, now)
	if err != nil {
		return IncidentPage{}, err
	}
	all = slices.DeleteFunc(all, func(in *incident.Incident) bool {
		return incidentPosition(in).Compare(pager.Before) >= 0 || !q.chooses(in)
	})
	slices.SortFunc(all, func(a, b *incident.Incident) int { return incidentPosition(b).Compare(incidentPosition(a)) })

	page := IncidentPage{Incidents: all, Warnings: records.Warnings}
	reached := Nanos(q.From)
	if limit := max(q.Limit, 1); len(all) > limit {
		last := incidentPosition(all[limit-1])
		page.Incidents, page.Next, reached = all[:limit], last.Cursor(), last.Start-int64(incident.Gap)
	}
	if records.Since > reached {
		page.Warnings = append(page.Warnings, fmt.Sprintf("Incidents may lack requests from before %s: there are too many to read at once. Choose an earlier time range to see those.",
			time.Unix(0, records.Since).UTC().Format(time.RFC3339)))
	}
	for _, in := range page.Incidents {
		findRunningCulprit(ctx, r, in)
	}
	return page, nil
}

// FindIncident returns the incident that has or once had this id, among the requests
// of f's service, instance and build, or ErrNoIncident.
func FindIncident(ctx context.Context, r Reader, id string, f Filter, now time.Time) (in *incident.Incident, warnings []string, err error) {
	began, ok := incident.Began(id)
	if !ok {
		return nil, nil, ErrNoIncident
	}
	// A reader gives the newest first, so it may have to be told where to start.
	f.From = began.Add(-reachBack)
	for _, f.To = range []time.Time{{}, began.Add(reachBack), began.Add(incident.Gap)} {
		all, records, err := detect(ctx, r, f, now)
		if err != nil {
			return nil, nil, err
		}
		if in = incident.Find(all, id); in != nil {
			findRunningCulprit(ctx, r, in)
			return in, records.Warnings, nil
		}
		if records.Since <= Nanos(began) {
			break
		}
	}
	return nil, nil, ErrNoIncident
}

func detect(ctx context.Context, r Reader, f Filter, now time.Time) ([]*incident.Incident, Records, error) {
	f.Group = nil
	records, err := r.Records(ctx, f)
	return incident.Detect(records.of(f), now), records, err
}

func incidentPosition(in *incident.Incident) Position { return Position{Nanos(in.From), Digest(in.ID)} }

func (q Query) chooses(in *incident.Incident) bool {
	search := strings.ToLower(q.Search)
	return !in.To.Before(q.From) &&
		(q.Group == nil || slices.ContainsFunc(in.Groups, func(s incident.Share) bool { return s.Key == *q.Group })) &&
		slices.ContainsFunc(in.Routes, func(s incident.Share) bool { return q.HasRoute(s.Key) }) &&
		slices.ContainsFunc(in.Routes, func(s incident.Share) bool { return anyHas(search, s.Key, in.Cause, in.Culprit) })
}

// findRunningCulprit asks a victim for the culprit's request. That is not among the
// incident's own if it is still within its threshold, but it has a profile while it runs.
func findRunningCulprit(ctx context.Context, r Reader, in *incident.Incident) {
	victim := in.LastVictim()
	if !in.Ongoing || in.CulpritID != "" || victim == 0 {
		return
	}
	found, err := r.Find(ctx, FormatID(victim))
	if err != nil || len(found.Requests) == 0 || found.Requests[0].CulpritID == "" {
		return
	}
	if found, err = r.Find(ctx, found.Requests[0].CulpritID); err == nil && len(found.Requests) > 0 {
		in.CulpritID = found.Requests[0].ID
	}
}
