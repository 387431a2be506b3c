package inspect

import (
	"log/slog"
	"slices"

	"github.com/tailprof/tailprof"
)

// Incident is an entry of /incidents.
type Incident struct {
	ID     string
	Groups []struct {
		Key      string
		Requests int
	}
}

// Incidents returns the newest incidents.
func (p Pages) Incidents() ([]Incident, error) {
	var page struct{ Incidents []Incident }
	err := p.JSON("/incidents?format=json&limit=1000", &page)
	return page.Incidents, err
}

// Counted returns how many requests of a group the incidents count, and how many incidents have any.
func Counted(incidents []Incident, group string) (requests, parts int) {
	for _, incident := range incidents {
		for _, g := range incident.Groups {
			if g.Key == group {
				requests, parts = requests+g.Requests, parts+1
			}
		}
	}
	return requests, parts
}

// Saved returns the ended requests that have a file in dir. It asks a profiler of
// its own, since the one that saves them also lists those that wait to be saved.
func Saved(dir string) ([]Entry, error) {
	prof, err := tailprof.New(tailprof.Config{Dir: dir, Timeline: tailprof.TimelineOff, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	defer prof.Close()
	list, err := Pages{prof.Handler()}.List()
	return slices.DeleteFunc(list, func(e Entry) bool { return e.State != "done" }), err
}
