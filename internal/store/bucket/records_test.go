package bucket

import (
	"strings"
	"testing"

	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/disk"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
	"github.com/tailprof/tailprof/report"
)

func TestAnIncidentSpansInstancesAndCountsEachRequestOnce(t *testing.T) {
	fake := startFake(t)
	wordy := func(r *report.Report) { r.Instance, r.Verdict = "b", strings.Repeat("too long for a key ", 50) }
	a, remoteA := startOnDisk(t, disk.Config{Dir: t.TempDir(), Instance: "a"})
	b, remoteB := startOnDisk(t, disk.Config{Dir: t.TempDir(), Instance: "b"})
	storetest.Save(t, a, storetest.Report(1, storetest.Culprit), storetest.Report(2, storetest.Victim))
	storetest.Save(t, b, storetest.Report(3, storetest.Victim, wordy))
	for _, want := range []int{113, 223} {
		storetest.Must(t, a.SaveCounts(storetest.Unsaved(storetest.Report(4, storetest.Victim), 100)))
		storetest.Must(t, b.SaveCounts(storetest.Unsaved(storetest.Report(4, storetest.Victim, wordy), 10)))
		remoteA.awaitEmptySpool(t)
		remoteB.awaitEmptySpool(t)
		for _, r := range []store.Reader{remoteA, store.Union(a, remoteA), store.Union(b, remoteB)} {
			if all := storetest.Incidents(t, r, store.Query{}); len(all) != 1 || all[0].Requests != want || all[0].Saved != 3 || all[0].CulpritID != storetest.ID(1) {
				t.Errorf("want one incident of %d requests, got %+v", want, all[0])
			}
		}
	}
	if calls := fake.callsDuring(func() { storetest.Incidents(t, remoteA, store.Query{}) }); calls != 2 {
		t.Errorf("%d calls, where two listings would do", calls)
	}
}

func TestIncidentsSayWhereTheListingStopped(t *testing.T) {
	fake := startFake(t)
	var reports []*report.Report
	for _, n := range []int{1, 2, 3} {
		reports = append(reports, storetest.Report(n))
	}
	for n := range 2 * maxListCalls {
		reports = append(reports, storetest.Report(10_000+n))
	}
	remote, _ := upload(t, reports)
	old := storetest.Incidents(t, remote, store.Query{})[1]
	fake.locked(func() { fake.pageSize = 1 })
	page, err := store.Incidents(t.Context(), remote, store.Query{Limit: 9}, storetest.Later)
	if err != nil || len(page.Warnings) != 1 || !strings.Contains(page.Warnings[0], "may lack requests from before") {
		t.Errorf("got %+v, %v", page, err)
	}
	if in, _, err := store.FindIncident(t.Context(), remote, old.ID, store.Filter{}, storetest.Later); err != nil || in.Requests != 3 {
		t.Errorf("the incident behind them: %+v, %v", in, err)
	}
}

func TestALabelWithACulpritStaysReadable(t *testing.T) {
	const label = "2ZGdyZmdjOW4wZmxzAGdqZGd4cwBmAGFiMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAxAEdFVCAvb3JkZXJzL3tpZH0AAQAyMDAAZG9uZQAxLjAgcyBvZiAxLjAgc" +
		"yACLCBoZWxkIGJ5IAMAd2FpdGluZyBmb3IgYSBkYXRhYmFzZS9zcWwgY29ub/mVjdGlvbiBhdCBvcmRlcnMuZ286ODgAc2hvcABob3N0LTEtdGVzdAAwMTIzNDU2Nzg5YW" +
		"JjZGVmMDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3AHRoZSBwb29sIG9yZGVycy1kYgBHRVQgL2V4cG9ydCBpbiBzaG9wLndyaXRlQ1NWAGYAMDAwMDAwMDAwMDA/wMDAwMQA" +
		"wAHQ"
	want := storetest.Report(1, storetest.Victim).Summary
	got, detail := decodeLabel(label)
	if got.ID = want.ID; got != want || detail != wholeSummary {
		t.Errorf("got %+v from\n%s", got, encodeLabel(want))
	}
}
