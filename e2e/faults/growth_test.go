package faults

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/e2e/internal/inspect"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
)

// cost is what some work took. Bytes allocated stand in for time on a busy machine.
type cost struct{ cpuMS, allocatedMiB, heldMiB float64 }

// measure takes the heap that is held before it runs the last steps, such as Close.
func measure(work func(), last ...func()) cost {
	heap := inspect.LiveHeap()
	cpu, allocated := inspect.CPU(), inspect.Allocated()
	work()
	c := cost{cpuMS: (inspect.CPU() - cpu).Seconds() * 1000}
	c.heldMiB = float64(inspect.LiveHeap()-heap) / inspect.MiB
	cpu = inspect.CPU()
	for _, step := range last {
		step()
	}
	c.cpuMS += (inspect.CPU() - cpu).Seconds() * 1000
	c.allocatedMiB = float64(inspect.Allocated()-allocated) / inspect.MiB
	return c
}

// checkGrowth wants ten times the work to cost at most fifteen times as much.
// Work that grew with the square would cost a hundred times.
func checkGrowth(t *testing.T, usual int, work func(n int) cost) {
	const most, noiseMiB = 15, 0.1
	compare := func() error {
		a, b := work(usual), work(10*usual)
		figures := fmt.Errorf("from %d to %d: CPU %.0f to %.0f ms (×%.1f), allocated %.1f to %.1f MiB (×%.1f), held %.2f to %.2f MiB",
			usual, 10*usual, a.cpuMS, b.cpuMS, b.cpuMS/a.cpuMS, a.allocatedMiB, b.allocatedMiB, b.allocatedMiB/a.allocatedMiB, a.heldMiB, b.heldMiB)
		if b.allocatedMiB > most*a.allocatedMiB || b.heldMiB > most*max(a.heldMiB, noiseMiB) || *full && b.cpuMS > most*a.cpuMS {
			return figures
		}
		t.Log(figures)
		return nil
	}
	if *full {
		proftest.Retry(t, compare) // only then is real time a subject: the CPU's
	} else {
		check(t, compare())
	}
}

func (h *host) read(routes ...string) {
	h.t.Helper()
	for _, route := range routes {
		_, err := h.pages.Get(route)
		check(h.t, err)
	}
}

func TestTenTimesTheGroups(t *testing.T) {
	if !alone(t) {
		return
	}
	checkGrowth(t, size(100, 400), func(n int) cost {
		config := eager(t.TempDir())
		config.MaxGroups = 2 * n
		h := start(t, config)
		defer h.Close()
		return measure(func() {
			for i := range n {
				name := fmt.Sprint("job-", i)
				for range 10 {
					_ = h.Do(context.Background(), name, func(context.Context) error { return nil })
				}
				if h.run(name, func() {}); i%100 == 99 {
					h.settle()
				}
			}
			var page struct{ Groups []struct{ Key string } }
			if check(t, h.pages.JSON("/groups?format=json", &page)); len(page.Groups) != n {
				t.Fatalf("%d groups are listed, want %d", len(page.Groups), n)
			}
			h.read("/", "/groups", "/groups?key=job-1&set=diff")
		}, func() { check(t, h.Close()) })
	})
}

func TestTenTimesTheStacks(t *testing.T) {
	if !alone(t) {
		return
	}
	const perRequest = 50
	checkGrowth(t, size(250, 2000), func(n int) cost {
		h := start(t, eager(t.TempDir()))
		defer h.Close()
		return measure(func() {
			for first := 0; first < n; first += perRequest {
				h.run("job", func() {
					var parked, all sync.WaitGroup
					release := make(chan struct{})
					parked.Add(perRequest)
					for i := range perRequest {
						all.Go(func() { inspect.Branch(uint(first+i), 16, func() { parked.Done(); <-release }) })
					}
					parked.Wait()
					time.AfterFunc(40*time.Millisecond, func() { close(release) })
					all.Wait()
				})
			}
			h.settle()
			h.read("/groups?key=job", "/groups?key=job&format=pprof", "/groups?key=job&format=svg")
			var stacks int
			for _, r := range h.opened() {
				stacks += len(r.Profile(report.AllView).Samples)
			}
			if stacks < n/2 {
				t.Fatalf("the reports have %d of the %d stacks", stacks, n)
			}
		}, func() { check(t, h.Close()) })
	})
}

func TestTenTimesTheSavedFiles(t *testing.T) {
	if !alone(t) {
		return
	}
	usual := size(150, 2000)
	dirs, oldest := map[int]string{}, map[int]string{}
	t.Log("saving:")
	checkGrowth(t, usual, func(n int) cost {
		dirs[n] = t.TempDir()
		h := start(t, eager(dirs[n]))
		defer h.Close()
		return measure(func() { oldest[n] = h.capture(n)[0] })
	})
	t.Log("starting, listing all, and searching:")
	checkGrowth(t, usual, func(n int) cost {
		var h *host
		defer func() { check(t, h.Close()) }()
		return measure(func() {
			h = start(t, eager(dirs[n]))
			if list, err := h.pages.List(); err != nil || len(list) != n {
				t.Fatalf("%d of %d are listed: %v", len(list), n, err)
			}
			h.read("/", "/?q=nowhere", "/groups", "/requests/"+oldest[n])
		})
	})
}
