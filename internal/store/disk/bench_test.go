package disk

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/testutil/formattest"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
	"github.com/tailprof/tailprof/report"
)

var (
	benchRequests = flag.Int("requests", 10_000, "saved requests in the benchmark's directory")
	benchDir      = flag.String("dir", "", "keep the benchmark's directory here, and fill it only once")
)

func heapInUse() float64 {
	runtime.GC()
	runtime.GC() // empties the pools
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

// BenchmarkStore works on a directory with 20 groups and a week of periods.
func BenchmarkStore(b *testing.B) {
	var groups []string
	for i := range 20 {
		groups = append(groups, fmt.Sprint("GET /route/", i))
	}
	f := open(b, Config{Dir: *benchDir, MaxBytes: 4 << 30})
	next := 0
	save := func(b *testing.B) {
		storetest.Save(b, f, storetest.Report(next, storetest.InGroup(groups[next%len(groups)])))
		next++
	}
	if _, held := f.usage(); held == 0 {
		for next < *benchRequests {
			save(b)
		}
		for n := range 7 * 24 * 12 {
			storetest.Must(b, f.SavePeriod(storetest.Period("a", n, groups...)))
		}
	}
	config := Config{Dir: f.dir, MaxBytes: f.maxBytes, Instance: "benchmark"}
	list := func(b *testing.B, r store.Reader, q store.Query) {
		_, err := r.List(b.Context(), q)
		storetest.Must(b, err)
	}

	b.Run("Open", func(b *testing.B) {
		for b.Loop() {
			s, err := Open(config)
			storetest.Must(b, err)
			storetest.Must(b, s.Close())
		}
	})
	b.Run("OpenAndList", func(b *testing.B) {
		for b.Loop() {
			s := open(b, config)
			list(b, s, store.Query{Limit: 100})
			storetest.Must(b, s.Close())
		}
	})
	b.Run("RebuildIndex", func(b *testing.B) {
		for b.Loop() {
			storetest.Must(b, os.Remove(f.journal.path))
			storetest.Must(b, open(b, config).Close())
		}
	})
	b.Run("Heap", func(b *testing.B) {
		before := heapInUse()
		open(b, config)
		held := heapInUse() - before
		for b.Loop() {
		}
		b.ReportMetric(held/(1<<20), "MiB")
	})
	for name, q := range map[string]store.Query{"List100": {Limit: 100}, "List1000": {Limit: 1000}, "SearchMiss": {Limit: 100, Search: "nowhere"}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				list(b, f, q)
			}
		})
	}
	b.Run("FindTrace", func(b *testing.B) {
		for b.Loop() {
			if page, err := f.Find(b.Context(), storetest.TraceID(7)); len(page.Requests) != 1 {
				b.Fatal(page, err)
			}
		}
	})
	for name, reader := range map[string]func() store.Reader{
		"Incidents":        func() store.Reader { return f },
		"OpenAndIncidents": func() store.Reader { return open(b, config) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				r := reader()
				if all := storetest.Incidents(b, r, store.Query{}); all[0].Requests != *benchRequests {
					b.Fatalf("%+v", all[0])
				}
				if r != store.Reader(f) {
					storetest.Must(b, r.(fixture).Close())
				}
			}
		})
	}
	b.Run("GroupCounts", func(b *testing.B) {
		for b.Loop() {
			_, err := f.Groups(b.Context(), store.Filter{})
			storetest.Must(b, err)
		}
	})
	b.Run("SaveWhenFull", func(b *testing.B) {
		storetest.Must(b, f.Close())
		config.MaxBytes, _ = f.usage()
		f, next = open(b, config), *benchRequests
		b.ReportAllocs()
		for b.Loop() {
			save(b)
		}
	})
}

// BenchmarkSave saves a typical victim: four stacks of twenty frames, a blame and two calls.
func BenchmarkSave(b *testing.B) {
	r := formattest.ReportWithCulprit()
	var callers report.Stack
	for i := range 15 {
		callers = append(callers, &report.Frame{Func: fmt.Sprint("example.com/shop/middleware.layer", i, ".func1"), File: "/src/shop/middleware/layers.go", Line: 10 * i})
	}
	for i := range r.Critical {
		r.Critical[i].Stack = slices.Concat(callers, r.Critical[i].Stack)
	}
	r.Lanes[0].Intervals = r.Critical
	f, n := open(b, Config{}), 0
	b.ReportAllocs()
	for b.Loop() {
		n++
		r.ID, r.Start = storetest.ID(n), r.Start.Add(10*time.Millisecond)
		storetest.Save(b, f, r)
	}
}
