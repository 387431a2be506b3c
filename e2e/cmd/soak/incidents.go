package main

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/tailprof/tailprof/e2e/internal/contention"
	"github.com/tailprof/tailprof/e2e/internal/inspect"
	"github.com/tailprof/tailprof/report"
)

const (
	victimsAtOnce = 3
	victimPrefix  = "GET /wait/"
	holderPrefix  = "hold the "
)

// holdUp makes a small incident: a job holds something while requests wait for it.
func (s *service) holdUp(shared contention.Shared) activity {
	return activity{"incidents with a slow holder of the " + shared.Name, 4 * time.Second, func(ctx context.Context) error {
		answers, sent := make(chan error, victimsAtOnce), 0
		err := s.prof.Do(ctx, holderPrefix+shared.Name, func(held context.Context) error {
			return shared.Use(held, func() {
				for ; sent < victimsAtOnce; sent++ {
					go func() { answers <- fetch(ctx, s.web, "/wait/"+shared.Name, http.StatusOK) }()
				}
				for range sent {
					select {
					case <-s.arrived[shared.Name]:
					case <-ctx.Done():
					}
				}
				time.Sleep(4 * sla)
			})
		})
		for range sent {
			err = errors.Join(err, <-answers)
		}
		return err
	}}
}

func blamedRightly(name string) string { return "victims of the " + name + " that name its holder" }

// noteCulprit counts a saved victim by whom it names.
func (t *tally) noteCulprit(r *report.Report) {
	name, isVictim := strings.CutPrefix(r.Name, victimPrefix)
	switch {
	case !isVictim:
	case strings.HasPrefix(r.Culprit, holderPrefix+name):
		t.note(blamedRightly(name), nil)
	case strings.HasPrefix(r.Culprit, holderPrefix) || strings.HasPrefix(r.Culprit, victimPrefix):
		t.note("victims that name a bystander", errors.New(r.Name+": "+r.Verdict))
	default:
		t.note("victims of the "+name+" that name no holder", nil)
	}
}

// checkIncidents wants each shared thing to have an incident, and a victim that names its holder.
func (s *service) checkIncidents(t *tally) error {
	incidents, err := s.pages.Incidents()
	for _, shared := range s.contended {
		if counted, _ := inspect.Counted(incidents, victimPrefix+shared.Name); counted == 0 {
			err = errors.Join(err, errors.New("no incident has the victims of the "+shared.Name))
		}
		if what := blamedRightly(shared.Name); t.count(what) == 0 {
			err = errors.Join(err, errors.New("there are no "+what))
		}
	}
	return err
}

// readIncident fetches one incident in some format.
func (s *service) readIncident(ctx context.Context) error {
	incidents, err := s.pages.Incidents()
	if err != nil || len(incidents) == 0 {
		return err
	}
	id := pick(incidents...).ID
	route := pick("/incidents", "/?incident="+id, "/incidents/"+id, "/incidents/"+id+"?format="+pick("text", "json", "svg", "folded", "pprof"))
	err = fetch(ctx, s.admin, "/profiles"+route, http.StatusOK)
	if errors.Is(err, statusError(http.StatusNotFound)) && route != "/incidents" {
		return nil // it may have been evicted since
	}
	return err
}
