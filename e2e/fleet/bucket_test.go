package fleet

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/bucket"
	"github.com/tailprof/tailprof/internal/store/disk"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
	"github.com/tailprof/tailprof/report"
)

var captures = flag.Int("captures", 1200, "captures in the large bucket")

// fill uploads through a spool, and returns a reader of the bucket alone.
func fill(t *testing.T, g *gateway, reports []*report.Report, periods []*period.Period) store.Reader {
	spool, err := disk.Open(disk.Config{Dir: t.TempDir()})
	storetest.Must(t, err)
	defer spool.Close()
	storetest.Save(t, spool, reports...)
	for _, p := range periods {
		storetest.Must(t, spool.SavePeriod(p))
	}
	sink, err := bucket.New(bucket.Config{URL: g.url})
	storetest.Must(t, err)
	sink.Start(spool, nil, nil)
	sink.Stop(t.Context())
	reader, err := bucket.OpenURL(t.Context(), g.url)
	storetest.Must(t, err)
	return reader
}

func TestReaderContract(t *testing.T) {
	storetest.TestReader(t, func(t *testing.T, reports []*report.Report, periods []*period.Period) store.Reader {
		return fill(t, useBucket(t), reports, periods)
	})
}

func TestLargeBucket(t *testing.T) {
	g := useBucket(t)
	var reports []*report.Report
	var newestFirst []int
	for n := *captures; n > 0; n-- {
		newestFirst = append(newestFirst, n)
		reports = append(reports, storetest.Report(n))
	}
	reports[len(reports)-1].Group = "rare"
	reader := fill(t, g, reports, nil)
	measure := func(what string, most int64, do func()) {
		g.calls.Store(0)
		began := time.Now()
		do()
		t.Logf("%s among %d captures: %d calls, %v", what, *captures, g.calls.Load(), time.Since(began).Round(time.Millisecond))
		if g.calls.Load() > most {
			t.Errorf("%s may take %d calls", what, most)
		}
	}

	middle := *captures / 2
	for _, id := range []string{storetest.TraceID(middle), storetest.ID(middle)} {
		measure("finding and loading "+id, 2, func() {
			page, err := reader.Find(t.Context(), id)
			if err != nil || len(page.Requests) != 1 {
				t.Fatalf("found %+v, %v", page, err)
			}
			if r, err := reader.Load(t.Context(), page.Requests[0]); err != nil || r.ID != storetest.ID(middle) {
				t.Errorf("loaded %+v, %v", r, err)
			}
		})
	}
	measure("a page of a time range", 1, func() {
		page, err := reader.List(t.Context(), store.Query{Filter: store.Filter{To: storetest.Report(middle).Start}, Limit: 100})
		if got := storetest.Numbers(page.Requests); err != nil || !slices.Equal(got, newestFirst[*captures-middle+1:][:100]) {
			t.Errorf("got %v, %v", got, err)
		}
	})
	measure("all pages of 1,000", int64(2*(*captures/1000+1)), func() {
		if got := storetest.Numbers(storetest.All(t, reader, store.Query{Limit: 1000})); !slices.Equal(got, newestFirst) {
			t.Errorf("listed %d of %d, or in the wrong order", len(got), *captures)
		}
	})
	if got := storetest.Numbers(storetest.All(t, reader, store.Query{Filter: store.Filter{Group: new("rare")}, Limit: 10})); !slices.Equal(got, []int{1}) {
		t.Errorf("the oldest capture's group lists %v", got)
	}
}
