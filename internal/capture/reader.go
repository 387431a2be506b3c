package capture

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/report"
)

const (
	// A reader waits this long for requests that have just ended to be saved.
	readerPatience = time.Second
	fewPending     = 5 // are saved in that time whatever the budget
	// Of the running requests, only the oldest are worth the cost of a verdict.
	liveVerdicts = 100
	// One trace may have any number of requests, and each needs a report built.
	maxFound = 20
)

// Reader returns saved, with what is still in memory added: running requests,
// those that wait to be saved, and the current period.
func (p *Pipeline) Reader(saved store.Reader) store.Reader { return &reader{p, saved} }

type reader struct {
	*Pipeline
	saved store.Reader
}

// catchUp gives the pending requests a moment to be saved, as far as the budget lets them.
func (rd *reader) catchUp(ctx context.Context, waiting []*pending) {
	ctx, cancel := context.WithTimeout(ctx, readerPatience)
	defer cancel()
	for len(waiting) > 0 && (len(waiting) <= fewPending || rd.Budget.Level() > 0.05) {
		select {
		case <-waiting[0].done:
			waiting = waiting[1:]
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return
		}
	}
}

func (rd *reader) List(ctx context.Context, q store.Query) (store.Page, error) {
	if q.Cursor == "" {
		rd.catchUp(ctx, rd.queue.list())
	}
	return rd.saved.List(ctx, q)
}

func hasID(r *request.Request, id string) bool {
	traceID, _ := r.Trace()
	return r.ID() == id || traceID.IsValid() && traceID.String() == id
}

// inMemory returns the requests with this id or trace id. It looks in the order
// in which a request moves, so it misses none.
func (rd *reader) inMemory(id string) (found []*request.Request, waiting []*pending) {
	found = slices.DeleteFunc(rd.Registry.Running(nil), func(r *request.Request) bool {
		return !hasID(r, id) || r.Ended() && !r.Outcome().Slow
	})
	for _, c := range rd.queue.list() {
		if hasID(c.request, id) {
			waiting = append(waiting, c)
			found = append(slices.DeleteFunc(found, func(r *request.Request) bool { return r.ID() == c.request.ID() }), c.request)
		}
	}
	return found, waiting
}

func (rd *reader) Find(ctx context.Context, id string) (store.Page, error) {
	found, waiting := rd.inMemory(id)
	rd.catchUp(ctx, waiting)
	page, err := rd.saved.Find(ctx, id)
	if err != nil {
		return page, err
	}
	slices.SortFunc(found, func(a, b *request.Request) int { return cmp.Compare(a.Start(), b.Start()) })
	for _, r := range found[:min(len(found), maxFound)] {
		i := slices.IndexFunc(page.Requests, func(s report.Summary) bool { return s.ID == r.ID() })
		if i < 0 {
			page.Requests = append(page.Requests, rd.Brief(r))
		} else if page.Requests[i].State != report.Done {
			page.Requests[i] = rd.Brief(r)
		}
	}
	slices.SortStableFunc(page.Requests, func(a, b report.Summary) int { return cmp.Compare(b.Duration, a.Duration) })
	return page, nil
}

func (rd *reader) Load(ctx context.Context, s report.Summary) (*report.Report, error) {
	found, waiting := rd.inMemory(s.ID)
	if len(found) == 0 {
		return rd.saved.Load(ctx, s)
	}
	rep := rd.fullReport(found[0])
	if len(waiting) > 0 {
		rep.Group = waiting[0].group.Key
	}
	return rep, nil
}

func (rd *reader) Groups(ctx context.Context, f store.Filter) (store.Groups, error) {
	rd.catchUp(ctx, rd.queue.list())
	rd.rotating.RLock()
	current := rd.sign(rd.Pipeline.Groups.Current())
	rd.rotating.RUnlock()
	return store.GroupsWith(ctx, rd.saved, current, f)
}

// Live returns the running requests, oldest first.
func (p *Pipeline) Live() []report.Summary {
	running := slices.DeleteFunc(p.Registry.Running(nil), (*request.Request).Ended)
	slices.SortFunc(running, func(a, b *request.Request) int { return cmp.Compare(a.Start(), b.Start()) })
	live := make([]report.Summary, 0, len(running))
	for i, r := range running {
		s := r.Summary()
		if i < liveVerdicts && s.Duration > request.Suspicion(r.Threshold()) {
			s = p.Brief(r)
		}
		if p.stamp(&s); s.State == report.InProgress {
			live = append(live, s)
		}
	}
	return live
}
