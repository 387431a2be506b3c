// Package refine puts the timeline's exact evidence into a report that was made
// from ticks: lanes, the critical path, and who held what the request waited for.
//
// Until the last step, intervals are in the time of package clock.
package refine

import (
	"fmt"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/sampler/flight/history"
	"github.com/tailprof/tailprof/report"
)

// The size of a report. Only distinct stacks can take it past these.
const (
	maxPathIntervals  = 1500 // in the handler's lane, and in the critical path
	maxOtherIntervals = 2500 // in all other lanes together
	maxLanes          = 100
)

// Request is a request and the goroutines that are known to have worked for it.
type Request struct {
	history.Range
	ID       string
	Handler  uint64
	Attached []Stint
}

// Stint is the time for which a goroutine was lent to a request.
type Stint struct {
	Goroutine uint64
	From, To  clock.Time // To is clock.Never while it is attached
}

// Evidence is what the timeline knows of the time of a request.
type Evidence struct {
	// Stretches are in order, and each overlaps the request.
	Stretches []*history.Stretch
	// Missing says why they do not cover all of it, if that is known.
	Missing string
	// Owner returns the request that a goroutine worked for during most of r.
	Owner func(goroutine uint64, r history.Range) (id, name string)
	Holds *Holds
}

// refiner is the work on one report.
type refiner struct {
	Evidence
	req    Request
	stacks stackSet

	ticks        []report.Lane
	tickCritical []report.Interval

	members map[uint64]*member
	order   []*member // the handler first
	partial bool      // there were too many goroutines to follow all
	notes   []string
}

// Report replaces what the evidence covers of rep. It changes nothing that rep
// points to.
func Report(req Request, ev Evidence, rep *report.Report) {
	if len(ev.Stretches) == 0 || len(rep.Lanes) == 0 {
		if ev.Missing != "" {
			rep.Notes = append(slices.Clip(rep.Notes), "There is no timeline, so times come from ticks and no holder is named: "+ev.Missing+".")
		}
		return
	}
	r := &refiner{Evidence: ev, req: req, tickCritical: shifted(rep.Critical, req.From)}
	for _, lane := range rep.Lanes {
		lane.Intervals = shifted(lane.Intervals, req.From)
		r.ticks = append(r.ticks, lane)
	}
	r.noteCoverage()
	r.findMembers()
	r.describeMembers()

	path := r.criticalPath()
	blames := r.blame(path)
	critical := r.joinCritical(path)
	r.totalWaits(blames, critical)
	lanes := r.boundLanes(r.joinLanes())

	for i := range lanes {
		lanes[i].Intervals = shifted(lanes[i].Intervals, -req.From)
	}
	rep.Lanes = lanes
	rep.Critical = shifted(r.stacks.coarsen(critical, maxPathIntervals), -req.From)
	rep.Blames = blames
	for _, s := range ev.Stretches {
		if covered := r.within(s); covered.Duration() >= req.Duration()*9/10 {
			s.Measure(covered, &rep.Process)
		}
	}
	rep.Notes = append(slices.Clip(rep.Notes), r.notes...)
}

// within returns the part of the request that s covers.
func (r *refiner) within(s *history.Stretch) history.Range { return s.Intersect(r.req.Range) }

func (r *refiner) noteCoverage() {
	var covered time.Duration
	for _, s := range r.Stretches {
		covered += r.within(s).Duration()
	}
	late := r.within(r.Stretches[0]).From - r.req.From
	missing := r.req.Duration() - covered
	switch {
	case missing < time.Millisecond:
	case r.Missing != "":
		r.note("The timeline lacks %v of the request, which comes from ticks: %s.", rounded(missing), r.Missing)
	case missing == late:
		r.note("The timeline began %v into the request; the time before comes from ticks.", rounded(late))
	default:
		r.note("The timeline lacks %v of the request, which comes from ticks.", rounded(missing))
	}
}

func (r *refiner) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.notes, text) {
		r.notes = append(r.notes, text)
	}
}

func rounded(d time.Duration) time.Duration { return d.Round(time.Millisecond) }
