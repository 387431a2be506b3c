package capture

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/report"
)

// The log has one line when an incident begins, a summary now and then, and one when it ends.

func (l *limitedLog) saved(rep *report.Report) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.incidents.AddSaved(rep.Summary)
}

func (l *limitedLog) counted(counts []incident.Count) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range counts {
		l.incidents.AddCount(c)
	}
}

func (l *limitedLog) discarded(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.incidents.Discard(id)
}

// incidentLines returns what there is to tell by now. The caller holds mu.
func (l *limitedLog) incidentLines() (lines []line) {
	for _, e := range l.incidents.Poll(time.Now()) {
		message := "tailprof: incident goes on"
		switch e.Change {
		case incident.Begun:
			message, l.ongoing = "tailprof: incident began", l.ongoing+1
		case incident.Ended:
			message, l.ongoing = "tailprof: incident ended", max(l.ongoing-1, 0)
		}
		culprit := cmp.Or(e.Culprit, "none known")
		if e.CulpritProbable {
			culprit = "probably " + culprit
		}
		lines = append(lines, line{slog.LevelWarn, message, []any{
			"cause", e.Cause, "culprit", culprit, "requests", e.Requests, "routes", len(e.Routes),
			"since", e.From, "for", e.To.Sub(e.From).Round(time.Second), "url", l.baseURL + "/incidents/" + e.ID,
		}})
	}
	return lines
}
