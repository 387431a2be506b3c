package native_test

import (
	"context"
	"flag"
	"io"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/nativetest"
	"github.com/tailprof/tailprof/internal/testutil/reporttest"
	"github.com/tailprof/tailprof/report"
	"github.com/tailprof/tailprof/sampler"
	"github.com/tailprof/tailprof/sampler/native"
	"github.com/tailprof/tailprof/sink"
)

var soakFor = flag.Duration("soak", 2*time.Second, "how long TestSoak runs")

// hardest samples as often as a profiler can.
func hardest() tailprof.Config { return tailprof.Config{Interval: time.Millisecond, CPUBudget: 1} }

func TestBlockingCallsAreNeverInterrupted(t *testing.T) {
	lib := nativetest.Load(t, "work.c")
	count := func(t *testing.T, calls int64) *report.Profile {
		p := start(t, hardest())
		p.run("job", func(ctx context.Context) {
			lib.Call("hold", 1)
			if _, err := native.AttachThread(ctx, int(lib.Call("start_counting_interrupts", calls))); err != nil {
				t.Error(err)
			}
			lib.Call("hold", 0)
			if interrupts := lib.Call("join", 0); interrupts != 0 {
				t.Errorf("%d calls failed with EINTR", interrupts)
			}
		})
		return p.next().Profile(report.AllView)
	}
	t.Run("signals open", func(t *testing.T) {
		if timeIn(count(t, 50_000), "count_interrupts;compute;") == 0 {
			t.Error("the thread never got a signal, so the test proves nothing")
		}
	})
	t.Run("signals open only within ppoll", func(t *testing.T) {
		if timeIn(count(t, -10_000), "count_interrupts;compute;") == 0 {
			t.Error("the thread never got a signal, so the test proves nothing")
		}
	})
}

// TestSoak samples as hard as it can while the host does what hangs or crashes
// profilers that unwind in a signal handler.
func TestSoak(t *testing.T) {
	work, threads := nativetest.Load(t, "work.c"), nativetest.Load(t, "threads.cc")
	plugins := []string{nativetest.Build(t, "plugin.c", "-DNAME=first"), nativetest.Build(t, "plugin.c", "-DNAME=other")}
	if pprof.StartCPUProfile(io.Discard) == nil {
		defer pprof.StopCPUProfile()
	}
	var turn atomic.Int64
	jobs := map[string]func(context.Context){
		"malloc and throw": func(context.Context) {
			if threads.Call("churn", 300) != 300 {
				t.Error("an exception was lost")
			}
		},
		"threads that exit attached": func(ctx context.Context) { threads.Call("churn_on_thread", int64(native.HandleOf(ctx))) },
		"dlopen and dlclose": func(context.Context) {
			plugin, err := nativetest.Open(plugins[turn.Add(1)%2])
			if err != nil {
				t.Error(err)
				return
			}
			plugin.Call("run", 3000)
			plugin.Close()
		},
		"callbacks and GC": func(context.Context) {
			work.CallBack("call_go", func() { growStack(200, func() { work.Call("compute_then_doze", 2000) }) })
			threads.CallBack("call_go_on_thread", runtime.GC)
		},
		"guards that come and go": func(context.Context) {
			guard, err := sampler.Start(sampler.Config{Native: native.New(native.Config{})})
			if err != nil {
				t.Error(err)
				return
			}
			work.Call("doze", 30_000)
			guard.Stop()
		},
	}

	var reports, inChurn, inThread atomic.Int64
	config := hardest()
	if *soakFor > time.Minute {
		config.Timeline = tailprof.TimelineAlways // which holds reports back for seconds
	}
	config.Sinks = []sink.Sink{sink.Func(func(_ context.Context, c sink.Capture) error {
		if err := reporttest.Check(c.Report); err != nil {
			t.Error(err)
		}
		all := c.Report.Profile(report.AllView)
		churn, onThread := timeIn(all, "churn;"), len(threadLanes(c.Report))
		if name := c.Report.Name; churn > 0 && !strings.Contains(name, "thr") || onThread > 0 && !strings.Contains(name, "threads") {
			t.Errorf("%q has another request's native frames", name)
		}
		reports.Add(1)
		inChurn.Add(int64(churn))
		inThread.Add(int64(onThread))
		return nil
	})}
	p := start(t, config)
	began := time.Now()
	enough := func() bool {
		return time.Since(began) > *soakFor && (inChurn.Load() > 0 && inThread.Load() > 0 || time.Since(began) > *soakFor+time.Minute)
	}
	var workers sync.WaitGroup
	for name, job := range jobs {
		workers.Go(func() {
			for !enough() {
				p.run(name, func(ctx context.Context) {
					for start := time.Now(); time.Since(start) < 200*time.Millisecond; {
						job(ctx)
					}
				})
			}
		})
	}
	workers.Wait()
	if inChurn.Load() == 0 || inThread.Load() == 0 {
		t.Error("no native frames were seen, so the test proves nothing")
	}
	t.Logf("%d reports, with %d lanes of threads and %v in churn", reports.Load(), inThread.Load(), time.Duration(inChurn.Load()))
	for line := range strings.Lines(p.status()) {
		if fields := strings.Fields(line); strings.Contains(line, "native") {
			t.Log(strings.Join(fields, " "))
			if fields[0] == "dropped_native_faults" && fields[1] != "0" {
				t.Fail()
			}
		}
	}
}

func growStack(depth int, f func()) (room [128]byte) {
	if depth == 0 {
		f()
		return room
	}
	return growStack(depth-1, f)
}
