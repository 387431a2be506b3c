package memory_test

import (
	"runtime"
	"testing"

	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/memory"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
)

func TestContract(t *testing.T) {
	storetest.TestStore(t, func(_ *testing.T, maxBytes int64) store.Store { return memory.New(maxBytes, nil) })
}

func TestHeapStaysNearTheLimit(t *testing.T) {
	const limit, saved = 256 << 10, 600
	heap := func() int {
		runtime.GC()
		runtime.GC() // empties the pools
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	set := new(stats.Set)
	s := memory.New(limit, set)
	storetest.Save(t, s, storetest.Report(0))
	before := heap()
	for n := 1; n < saved; n++ {
		storetest.Save(t, s, storetest.Report(n))
	}
	if grown := heap() - before; grown > limit*5/4 {
		t.Errorf("the heap grew by %d", grown)
	}
	if kept, evicted := len(storetest.All(t, s, store.Query{})), storetest.Figure(t, set, "store_evicted"); kept+evicted != saved {
		t.Errorf("%d kept and %d evicted of %d", kept, evicted, saved)
	}
}
