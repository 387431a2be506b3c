package disk

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"testing"

	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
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
