package ui_test

import (
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/ui"
)

func TestAnIncidentsSentence(t *testing.T) {
	from := time.Date(2026, 3, 14, 23, 59, 0, 0, time.UTC)
	one, two := []ui.Share{{"GET /a", 5}}, []ui.Share{{"GET /a", 3}, {"GET /b", 2}}
	for want, in := range map[string]ui.Incident{
		"5 requests on GET /a waited for a mutex at a.go:7 (main.f).": {Routes: one, Cause: "waiting for a mutex at a.go:7 (main.f)"},
		"5 requests on 2 routes were slow in a statement, SELECT ?.":  {Routes: two, Cause: "in a statement, SELECT ?, at a.go:7 (main.f)"},
		"5 requests on 2 routes were slow, not observed.":             {Routes: two, Cause: "not observed"},
		"5 requests on 2 routes were slow.":                           {Routes: two},
		"3 requests on GET /a waited for a CPU. The culprit was probably GET /b in main.hash.": {
			Routes: two, Victims: 3, Cause: "waiting for a CPU", Culprit: "GET /b in main.hash", CulpritProbable: true,
		},
	} {
		in.From, in.To, in.Requests = from, from.Add(2*time.Minute), 5
		if in.Victims == 0 {
			in.Victims = 5
		}
		if got, want := in.Sentence(from), "From 23:59:00 to Mar 15 00:01:00 UTC: "+want; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
