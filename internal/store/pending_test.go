package store_test

import (
	"context"
	"slices"
	"testing"

	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/memory"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
	"github.com/tailprof/tailprof/report"
)

func TestPagesSkipNothingWhileABurstIsSavedOutOfOrder(t *testing.T) {
	const burst = 60
	var queue []report.Summary
	for n := range burst {
		queue = append(queue, storetest.Report(1+n*37%burst).Summary)
	}
	saved, q := memory.New(1<<20, nil), store.Query{Limit: 5}
	var listed []int
	for more := true; more; {
		r := store.WithPending(saved, queue, nil)
		for _, n := range storetest.Numbers(queue[:3]) {
			storetest.Save(t, saved, storetest.Report(n))
		}
		queue = queue[3:]
		page, err := r.List(t.Context(), q)
		storetest.Must(t, err)
		listed, q.Cursor, more = append(listed, storetest.Numbers(page.Requests)...), page.Next, page.Next != ""
		if in := storetest.Incidents(t, r, store.Query{})[0]; in.Requests != burst || in.Saved != burst-len(queue) {
			t.Errorf("%d of %d are saved, with %d in the queue", in.Saved, in.Requests, len(queue))
		}
	}
	if len(listed) != burst || len(slices.Compact(slices.Clone(listed))) != burst {
		t.Errorf("listed %v", listed)
	}
}

func TestACulpritThatIsNotSlowItselfIsFoundWhileItRuns(t *testing.T) {
	saved := holding(t, []*report.Report{storetest.Report(2, storetest.Victim), storetest.Report(3, storetest.Victim), storetest.Report(4, storetest.Victim)})
	for r, want := range map[store.Reader]string{saved: "", findsRunning{saved}: storetest.ID(1)} {
		page, err := store.Incidents(t.Context(), r, store.Query{}, storetest.Epoch)
		if err != nil || page.Incidents[0].CulpritID != want {
			t.Errorf("got %+v, %v; want the culprit's id %q", page.Incidents[0], err, want)
		}
	}
}

// findsRunning also finds request 1, as a profiler does with any that runs.
type findsRunning struct{ store.Reader }

func (r findsRunning) Find(ctx context.Context, id string) (store.Page, error) {
	return store.WithPending(r.Reader, []report.Summary{storetest.Report(1, storetest.Running).Summary}, nil).Find(ctx, id)
}
