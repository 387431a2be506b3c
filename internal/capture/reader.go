package capture

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/report"
)

const (
	// A reader waits this long for requests that have just ended to be saved.
	readerPatience = time.Second
	fewPending     = 5 // are saved in that time whatever the budget
	// Of the running requests, only the oldest are worth the cost of a verdict.
	liveVerdicts = 1000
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
	for len(waiting) > 0 && (len(waiting) <= fewPending || rd.Budget.Level() > 0.25) {
		select {
		case <-waiting[0].done:
			waiting = waiting[1:]
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return
		}
	}
}

// withPending returns the saved requests, those that wait to be, and some more.
func (rd *reader) withPending(waiting []*pending, more []report.Summary) store.Reader {
	for _, c := range waiting {
		more = append(more, rd.counts.summary(c))
	}
	return store.WithPending(rd.saved, more, func(s report.Summary) (*report.Report, error) { return rd.Load(context.Background(), s) })
}

func (rd *reader) List(ctx context.Context, q store.Query) (store.Page, error) {
	if q.Cursor == "" {
		rd.catchUp(ctx, rd.queue.list())
	}
	waiting, byID := rd.queue.list(), map[string]*pending{}
	for _, c := range waiting {
		byID[c.summary.ID] = c
	}
	page, err := rd.withPending(waiting, nil).List(ctx, q)
	// Only those that made the page are worth a verdict.
	summarize := rd.summarizer()
	for i, s := range page.Requests {
		if c := byID[s.ID]; c != nil && s.Verdict == "" {
			known := c.explained.Load()
			if known == nil {
				summary, full := summarize(c.request)
				if known = &summary; full {
					c.explained.Store(known)
				} else {
					known.Cause, known.WaitsFor = s.Cause, s.WaitsFor // in the words of its kind's reports
				}
			}
			page.Requests[i] = *known
			page.Requests[i].Group = s.Group
		}
	}
	return page, err
}

func (rd *reader) Records(ctx context.Context, f store.Filter) (store.Records, error) {
	// Those that hang count before they have a file. A few have their culprit, for all that wait as they do.
	var hanging []report.Summary
	explained := map[kind]report.Summary{}
	for _, r := range rd.Registry.Running(nil) {
		if r.Ended() || !r.Overdue() {
			continue
		}
		s := rd.cheapSummary(r)
		k := kind{s.Name, s.Cause}
		if like, ok := explained[k]; ok {
			s.Cause, s.WaitsFor = like.Cause, like.WaitsFor
		} else if len(explained) < maxFound {
			s = rd.fullReport(r).Summary
			explained[k] = s
		}
		hanging = append(hanging, s)
	}
	rd.rotating.RLock()
	defer rd.rotating.RUnlock()
	counts := rd.counts.list(false) // before the queue, so that none counts twice
	records, err := rd.withPending(rd.queue.list(), hanging).Records(ctx, f)
	for _, c := range counts {
		records.Requests = append(records.Requests, c.Record())
	}
	return records, err
}

// withID returns a test for an id or trace id that is cheap enough for every running request.
func withID(id string) func(*request.Request) bool {
	if traceID, err := trace.TraceIDFromHex(id); err == nil {
		return func(r *request.Request) bool { own, _ := r.Trace(); return own == traceID }
	}
	number, _ := strconv.ParseUint(id, 16, 64)
	return func(r *request.Request) bool { return r.HasID(number) && r.ID() == id }
}

// find returns the requests in memory with this id or trace id. It looks in the order
// in which a request moves, so it misses none.
func (p *Pipeline) find(id string) (found []*request.Request, waiting []*pending) {
	hasID := withID(id)
	found = slices.DeleteFunc(p.Registry.Running(nil), func(r *request.Request) bool {
		return !hasID(r) || r.Ended() && !r.Outcome().Slow
	})
	for _, c := range p.queue.list() {
		if c.summary.ID == id || c.summary.TraceID == id {
			waiting = append(waiting, c)
			found = append(slices.DeleteFunc(found, func(r *request.Request) bool { return r.ID() == c.request.ID() }), c.request)
		}
	}
	if suspect := p.culprits.find(id); suspect != nil && len(found) == 0 {
		found = append(found, suspect)
	}
	return found, waiting
}

func (rd *reader) Find(ctx context.Context, id string) (store.Page, error) {
	found, waiting := rd.find(id)
	rd.catchUp(ctx, waiting)
	page, err := rd.saved.Find(ctx, id)
	if err != nil {
		return page, err
	}
	summarize := rd.summarizer()
	slices.SortFunc(found, func(a, b *request.Request) int { return cmp.Compare(a.Start(), b.Start()) })
	for _, r := range found[:min(len(found), maxFound)] {
		i := slices.IndexFunc(page.Requests, func(s report.Summary) bool { return s.ID == r.ID() })
		if i < 0 {
			i, page.Requests = len(page.Requests), append(page.Requests, report.Summary{})
		}
		if page.Requests[i].State != report.Done {
			page.Requests[i], _ = summarize(r)
		}
	}
	slices.SortStableFunc(page.Requests, func(a, b report.Summary) int { return cmp.Compare(b.Duration, a.Duration) })
	return page, nil
}

func (rd *reader) Load(ctx context.Context, s report.Summary) (*report.Report, error) {
	found, waiting := rd.find(s.ID)
	if len(found) == 0 || found[0].Ended() && len(waiting) == 0 {
		if rep, err := rd.saved.Load(ctx, s); err == nil || len(found) == 0 {
			return rep, err
		}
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
	summarize := p.summarizer()
	live := make([]report.Summary, 0, len(running))
	for i, r := range running {
		s := r.Summary()
		if i < liveVerdicts && s.Duration > request.Suspicion(r.Threshold()) {
			s, _ = summarize(r)
		}
		if p.stamp(&s); s.State == report.InProgress {
			live = append(live, s)
		}
	}
	return live
}
