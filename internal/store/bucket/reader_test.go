package bucket

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/memory"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
	"github.com/tailprof/tailprof/report"
)

// upload returns a reader of the bucket, and the local store that filled it.
func upload(t *testing.T, reports []*report.Report, periods ...*period.Period) (remote, local store.Reader) {
	spool := memory.New(64<<20, nil)
	storetest.Save(t, spool, reports...)
	for _, p := range periods {
		storetest.Must(t, spool.SavePeriod(p))
	}
	start(t, spool, new(stats.Set)).sink.Stop(t.Context())
	remote, err := OpenURL(t.Context(), testURL)
	storetest.Must(t, err)
	return remote, spool
}

func TestContract(t *testing.T) {
	for _, pageSize := range []int{2, 1000} {
		t.Run(fmt.Sprint("listing ", pageSize, " keys at a time"), func(t *testing.T) {
			storetest.TestReader(t, func(t *testing.T, reports []*report.Report, periods []*period.Period) store.Reader {
				startFake(t).pageSize = pageSize
				remote, _ := upload(t, reports, periods...)
				return remote
			})
		})
	}
	t.Run("beside its spool", func(t *testing.T) {
		storetest.TestReader(t, func(t *testing.T, reports []*report.Report, periods []*period.Period) store.Reader {
			startFake(t)
			remote, local := upload(t, reports, periods...)
			return store.Union(local, remote)
		})
	})
}

func TestCallsAreBounded(t *testing.T) {
	const captures = 12_000
	fake := startFake(t)
	sameTrace := func(r *report.Report) { r.TraceID = storetest.TraceID(1) }
	remote, _ := upload(t, []*report.Report{storetest.Report(1, storetest.InGroup("rare")), storetest.Report(2, sameTrace), storetest.Report(3, sameTrace)})
	fake.locked(func() {
		for n := 4; n <= captures; n++ {
			fake.objects["prod/"+markerKeys(storetest.Report(n).Summary)[0]] = nil
		}
	})

	var page store.Page
	var err error
	if calls := fake.callsDuring(func() { page, err = remote.Find(t.Context(), storetest.TraceID(1)) }); calls != 1 || len(page.Requests) != 3 {
		t.Errorf("a trace: %d calls for %d requests (%v)", calls, len(page.Requests), err)
	}
	q := store.Query{Filter: store.Filter{To: storetest.Report(5000).Start}, Limit: 500}
	if calls := fake.callsDuring(func() { page, err = remote.List(t.Context(), q) }); calls != 1 || len(page.Requests) != 500 || page.Requests[0].ID != storetest.ID(4999) {
		t.Errorf("a page: %d calls for %d requests (%v)", calls, len(page.Requests), err)
	}
	q = store.Query{Filter: store.Filter{Group: new("rare")}, Limit: 10}
	if calls := fake.callsDuring(func() { page, err = remote.List(t.Context(), q) }); calls > maxListCalls || page.Next == "" || len(page.Warnings) != 1 {
		t.Errorf("a rare group: %d calls for %+v (%v)", calls, page, err)
	}
	q.Cursor = page.Next
	if got := storetest.Numbers(storetest.All(t, remote, q)); !slices.Equal(got, []int{1}) {
		t.Errorf("the rare group's further pages hold %v", got)
	}
}

func TestUnreadablePartsAreWarnings(t *testing.T) {
	fake := startFake(t)
	long := storetest.InGroup(strings.Repeat("x", 1000))
	remote, _ := upload(t, []*report.Report{storetest.Report(1), storetest.Report(2, long)}, storetest.Period(storetest.Instance, 0, "g"), storetest.Period("b", 0, "g"))
	damaged := fake.keys(periodsFolder)[0]
	fake.locked(func() {
		fake.objects["prod/"+requestKey(storetest.ID(2))], fake.objects[damaged], fake.objects["prod/by-time/readme"] = []byte("junk"), []byte("junk"), nil
	})
	page, err := remote.List(t.Context(), store.Query{Limit: 9})
	if err != nil || len(page.Requests) != 1 || len(page.Warnings) != 2 {
		t.Errorf("got %+v, %v", page, err)
	}
	sum, err := remote.Groups(t.Context(), store.Filter{})
	if err != nil || sum.Groups[0].Requests() != 10 || len(sum.Warnings) != 1 {
		t.Errorf("got %+v with warnings %q, %v", sum.Period, sum.Warnings, err)
	}
}

func TestCountsOfVeryManyGroups(t *testing.T) {
	startFake(t)
	var groups []string
	for n := range 6000 {
		groups = append(groups, storetest.ID(int(store.Digest(fmt.Sprint(n)))))
	}
	remote, _ := upload(t, nil, storetest.Period("a", 0, groups...))
	if sum, err := remote.Groups(t.Context(), store.Filter{}); err != nil || len(sum.Groups) != len(groups) {
		t.Errorf("got warnings %q, %v", sum.Warnings, err)
	}
}

func TestASilentServerIsWaitedForOnce(t *testing.T) {
	fake := startFake(t)
	remote, _ := upload(t, nil)
	fake.setFault(func(_ http.ResponseWriter, r *http.Request) bool { <-r.Context().Done(); return true })
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	for _, ctx := range []context.Context{brief, t.Context()} {
		began := time.Now()
		if _, err := remote.List(ctx, store.Query{Limit: 1}); err == nil || !strings.Contains(err.Error(), "did not answer") || time.Since(began) >= callTimeout {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
	}
}

func FuzzKeys(f *testing.F) {
	for _, text := range []string{"", "a\x00b", strings.Repeat("é", 120), markerKeys(storetest.Report(1).Summary)[1], markerKeys(storetest.Report(1, storetest.Victim).Summary)[0], periodNameOf(storetest.Period("a", 0)).key()} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parseMarker(text)
		parsePeriodKey(text)
		parseCountsKey(text)
		s := storetest.Report(1, storetest.InGroup(text)).Summary
		s.Culprit = text[:len(text)/2]
		for _, key := range markerKeys(s) {
			m, ok := parseMarker(key)
			tooLong := func(segment string) bool { return len(segment) > 255 || segment == "" }
			if !ok || m.ID != s.ID || m.detail == wholeSummary && m.Summary != s || maxPrefix+len(key) > 1024 || slices.ContainsFunc(strings.Split(key, "/"), tooLong) {
				t.Errorf("%s reads as %+v", key, m)
			}
		}
	})
}

func TestKeysOfStoredDataStayReadable(t *testing.T) {
	s := report.Summary{
		ID: storetest.ID(1), TraceID: storetest.TraceID(1), Name: "n", Group: "g", Status: "200", Start: storetest.Epoch, Duration: time.Second,
		State: report.Done, Verdict: "v", Cause: "c", ClientSlow: true, Service: "s", Instance: "i", Build: "b",
	}
	const label = "1ZGdyZmdidDNteW8wAGdqZGd4cwB0AGFiMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAxAG4AZwAyMDAAZG9uZQB2AGMAcwBpAGI"
	want := []string{
		"by-time/e7674a264c297fff_fffffffffffffffe_" + label,
		"by-trace/ab000000000000000000000000000001_0000000000000001_" + label,
		"requests/0000000000000001.pb.gz",
		"periods/e7674a1853e227ff_1898b5d9b3d68000_af63dc4c8601ec8c_46dc5e18e28e2409_08cf0b07b5709128.pb.gz",
	}
	if got := append(markerKeys(s), requestKey(s.ID), periodNameOf(storetest.Period("a", 0)).key()); !slices.Equal(got, want) {
		t.Errorf("got %#v", got)
	}
}
