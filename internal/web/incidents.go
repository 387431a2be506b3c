package web

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/internal/ui"
)

const plotSteps = 40

func showIncident(in *incident.Incident) *ui.Incident {
	shares := func(list []incident.Share) []ui.Share {
		out := make([]ui.Share, len(list))
		for i, s := range list {
			out[i] = ui.Share(s)
		}
		return out
	}
	step, plot := in.Plot(plotSteps)
	return &ui.Incident{
		ID: in.ID, From: in.From, To: in.To, Ongoing: in.Ongoing, Service: in.Service,
		Cause: in.Cause, Culprit: in.Culprit, CulpritProbable: in.CulpritProbable, CulpritID: in.CulpritID,
		Requests: in.Requests, Victims: in.Victims, Saved: in.Saved, Running: in.Running,
		Groups: shares(in.Groups), Routes: shares(in.Routes), Instances: shares(in.Instances), Plot: plot, Step: step,
	}
}

func showIncidents(list []*incident.Incident) []*ui.Incident {
	shown := make([]*ui.Incident, len(list))
	for i, in := range list {
		shown[i] = showIncident(in)
	}
	return shown
}

func (h *handler) incidents(x *exchange) error {
	x.chrome.Ignores = []string{"incident", "min"}
	q := x.params.query(defaultLimit)
	if x.params.err != nil {
		return x.params.err
	}
	page, err := store.Incidents(x.ctx, h.Store, q, x.params.now)
	if err != nil {
		return cursorProblem(q, err)
	}
	return x.answer(listing{
		page: func() ui.Page {
			return &ui.Incidents{Incidents: showIncidents(page.Incidents), Next: page.Next, Warnings: page.Warnings}
		},
		text: func(w io.Writer) { WriteIncidents(w, page, x.params.now) },
		json: func() any { return IncidentsJSON(page, x.params.now) },
	})
}

// WriteIncidents writes a list of incidents as /incidents does for curl.
func WriteIncidents(w io.Writer, page store.IncidentPage, now time.Time) {
	writeWarnings(w, page.Warnings)
	writeIncidents(w, showIncidents(page.Incidents), now)
	if len(page.Incidents) == 0 {
		fmt.Fprintln(w, "No incident: no three slow requests, close in time, share a culprit or wait for the same thing.")
	}
	if page.Next != "" {
		fmt.Fprintf(w, "There are older incidents: add cursor=%s\n", page.Next)
	}
}

// IncidentsJSON returns the value that /incidents gives as JSON.
func IncidentsJSON(page store.IncidentPage, now time.Time) any {
	type entry struct {
		*ui.Incident
		Summary string `json:"summary"`
	}
	entries := make([]entry, len(page.Incidents))
	for i, in := range showIncidents(page.Incidents) {
		entries[i] = entry{in, in.Sentence(now)}
	}
	return struct {
		Incidents []entry  `json:"incidents"`
		Next      string   `json:"next"`
		Warnings  []string `json:"warnings,omitempty"`
	}{entries, page.Next, page.Warnings}
}

func (h *handler) findIncident(x *exchange, id string, f store.Filter) (*incident.Incident, []string, error) {
	in, warnings, err := store.FindIncident(x.ctx, h.Store, strings.ToLower(strings.TrimSpace(id)), f, x.params.now)
	if errors.Is(err, store.ErrNoIncident) {
		err = notFound(fmt.Sprintf("There is no incident %q.", safe.Clip(id, maxEcho)),
			"Its requests may have been evicted by retention, or be of another service, instance or build.",
			"/incidents lists those that are known.")
	}
	return in, warnings, err
}

func writeIncidents(w io.Writer, incidents []*ui.Incident, now time.Time) {
	for _, in := range incidents {
		var routes []string
		for _, s := range in.MainRoutes() {
			routes = append(routes, fmt.Sprintf("%s (%d)", safe.Clip(s.Key, maxCell), s.Requests))
		}
		if more := len(in.Routes) - len(routes); more > 0 {
			routes = append(routes, fmt.Sprintf("and %d more", more))
		}
		lines := []string{
			in.Sentence(now),
			"  incident: " + document.Plural(in.Requests, "request") + "; " + in.Tally() + "; open it at incidents/" + in.ID,
			"  routes:   " + strings.TrimPrefix(in.Service+": ", ": ") + strings.Join(routes, ", "),
			"  cause:    " + in.Cause,
		}
		if in.CulpritID != "" {
			lines = append(lines, "  culprit:  requests/"+in.CulpritID)
		}
		for _, line := range append(lines, "") {
			fmt.Fprintln(w, document.Printable(line))
		}
	}
}
