package native

import (
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/sampler/native/proc"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/testutil/nativetest"
	"github.com/tailprof/tailprof/report"
)

// startThread starts a thread in C, which runs until stop or the test's end.
func startThread(t testing.TB, lib *nativetest.Library, function string, arg int64) (a *Attached, stop func()) {
	lib.Call("hold", 1)
	a, err := Attach(int(lib.Call(function, arg)))
	if err != nil {
		t.Fatal(err)
	}
	stopped := false
	stop = func() {
		if !stopped {
			stopped = true
			lib.Call("hold", 0)
			lib.Call("join", 0)
		}
	}
	t.Cleanup(stop)
	return a, stop
}

func threadSampler(s nativehook.Source, a *Attached) func() nativehook.Sample {
	return func() nativehook.Sample {
		threads := []nativehook.ThreadSample{{Thread: a}}
		s.Sample(nil, threads)
		return threads[0].Sample
	}
}

func status(set *stats.Set) stats.Source { return set.Snapshot().Sources[0] }

func TestAttachedThread(t *testing.T) {
	lib := nativetest.Load(t, "work.c")
	for mode, arg := range modes {
		t.Run(mode, func(t *testing.T) {
			s, _ := open(t, "libc")
			a, stop := startThread(t, lib, "start_outer", arg)
			sample := threadSampler(s, a)
			await(t, `^(__tsan\w+;|\?;)*worker_main;outer;middle;inlined;(spin|block);$`, sample)
			eventually(t, func() string {
				got := sample()
				return want(got.State == []report.State{report.Running, report.Syscall}[arg] && got.Reason == []string{"", "futex"}[arg], string(got.State))
			})
			if a.Name() != "worker (1)" {
				t.Errorf("name %q", a.Name())
			}
			if arg == blocked && sample() != sample() { //nolint:staticcheck // two samples
				t.Error("equal stacks differ under ==")
			}
			stop()
			eventually(t, func() string { return want(sample() == nativehook.Sample{}, "a sample of a thread that has exited") })
		})
	}
}

func TestHeirOfAThreadIDIsNotSampled(t *testing.T) {
	lib := nativetest.Load(t, "work.c")
	s, _ := open(t)
	heir, _ := startThread(t, lib, "start_outer", blocked)
	former, _ := Attach(heir.id)
	former.started--
	await(t, "block;", threadSampler(s, heir))
	if got := threadSampler(s, former)(); got != (nativehook.Sample{}) {
		t.Errorf("got %+v", got)
	}
}

func TestThreadsThatShareACPUAreRunnableHalfTheTime(t *testing.T) {
	lib := nativetest.Load(t, "work.c")
	rival := nativetest.Load(t, "work.c", "-O0")
	var allowed, one unix.CPUSet
	_ = unix.SchedGetaffinity(0, &allowed)
	for cpu := 0; one.Count() == 0; cpu++ {
		if allowed.IsSet(cpu) {
			one.Set(cpu)
		}
	}
	a, _ := startThread(t, lib, "start_outer", running)
	b, _ := startThread(t, rival, "start_outer", running)
	if unix.SchedSetaffinity(a.id, &one) != nil || unix.SchedSetaffinity(b.id, &one) != nil {
		t.Skip("cannot pin threads")
	}
	files, err := proc.OpenThread(a.id)
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	s, _ := open(t)
	sample := threadSampler(s, a)
	eventually(t, func() string {
		var onCPU time.Duration
		start, cpu := time.Now(), files.CPU()
		for last := start; time.Since(start) < 400*time.Millisecond; last = time.Now() {
			if time.Sleep(10 * time.Millisecond); sample().State == report.Running {
				onCPU += time.Since(last)
			}
		}
		truth := files.CPU() - cpu
		return want((onCPU-truth).Abs() < 40*time.Millisecond, onCPU.String()+" running, not "+truth.String())
	})
}

// withoutGlibc leaves the engine the signals that it has with another C library.
func withoutGlibc(t *testing.T) {
	all := signals
	signals = signals[1:]
	t.Cleanup(func() { signals = all })
}

func TestThreadThatBlocksAllSignalsHasAStack(t *testing.T) {
	lib := nativetest.Load(t, "work.c")
	s, _ := open(t)
	a, _ := startThread(t, lib, "start_masked", running)
	await(t, "spin;$", threadSampler(s, a))
}

func TestSetgidStillReachesEveryThread(t *testing.T) {
	lib := nativetest.Load(t, "work.c")
	s, _ := open(t)
	a, _ := startThread(t, lib, "start_outer", running)
	for range 5 {
		// It would hang if glibc's handler did not get its signal.
		if err := syscall.Setgid(os.Getgid()); err != nil {
			t.Fatal(err)
		}
		await(t, "spin;$", threadSampler(s, a))
	}
}

func TestThreadThatBlocksOurSignalHasOnlyAState(t *testing.T) {
	lib := nativetest.Load(t, "work.c")
	withoutGlibc(t)
	s, set := open(t)
	a, _ := startThread(t, lib, "start_masked", running)
	eventually(t, func() string {
		got := threadSampler(s, a)()
		return want(got.State == report.Running && got.Stack == nil && set.Counter("dropped_native_masked", "").Load() > 0, string(got.State))
	})
}

// It needs no C, so it also runs in a build without cgo.
func TestAttachedGoThreadHasAState(t *testing.T) {
	s, set := open(t)
	var pipe [2]int
	if err := unix.Pipe(pipe[:]); err != nil {
		t.Fatal(err)
	}
	defer unix.Close(pipe[1])
	id := make(chan int)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer unix.Close(pipe[0])
		id <- unix.Gettid()
		_, _ = unix.Read(pipe[0], make([]byte, 1))
	}()
	a, err := Attach(<-id)
	if err != nil {
		t.Fatal(err)
	}
	eventually(t, func() string {
		got := threadSampler(s, a)()
		return want(got.State == report.Syscall && got.Reason == "read", string(got.State)+got.Reason)
	})
	got := status(set)
	if !got.On || strings.Contains(got.Why, "without cgo") == nativetest.Supported || strings.Contains(got.Why, missing[noCalls]) == label.Fast() {
		t.Errorf("status %+v", got)
	}
}

func TestIdleThreadsHoldNothing(t *testing.T) {
	lib := nativetest.Load(t, "work.c")
	held := func() int {
		fds, _ := os.ReadDir("/proc/self/fd")
		fds = slices.DeleteFunc(fds, func(fd os.DirEntry) bool {
			target, _ := os.Readlink("/proc/self/fd/" + fd.Name())
			return !strings.Contains(target, "/task/")
		})
		timers, _ := os.ReadFile("/proc/self/timers")
		return len(fds) + len(timers)
	}
	s, _ := open(t)
	a, _ := startThread(t, lib, "start_outer", running)
	await(t, "spin;", threadSampler(s, a))
	if held() == 0 {
		t.Error("the test sees no file of a sampled thread")
	}
	eventually(t, func() string { return want(held() == 0, "files or timers are still open") })
}

func TestSignalHandlerIsSharedAndPutBack(t *testing.T) {
	lib := nativetest.Load(t, "work.c")
	withoutGlibc(t)
	const number = 49
	before := lib.Call("handler_of", number)
	first, _ := open(t)
	second, set := open(t)
	first.Close()
	first.Close()
	if lib.Call("handler_of", number) == before {
		t.Fatal("no handler is installed")
	}

	hosts := make(chan os.Signal, 10)
	signal.Notify(hosts, syscall.Signal(number))
	defer signal.Stop(hosts)
	a, _ := startThread(t, lib, "start_outer", running)
	await(t, "spin;", threadSampler(second, a))
	if len(hosts) > 0 {
		t.Error("the host got our signal")
	}
	_ = syscall.Kill(os.Getpid(), number)
	<-hosts

	second.Close()
	if lib.Call("handler_of", number) != before || !status(set).On {
		t.Error("the former handler is not back")
	}
}

func TestReplacedHandlerIsReported(t *testing.T) {
	withoutGlibc(t)
	lib := nativetest.Load(t, "work.c")
	s, set := open(t)
	a, _ := startThread(t, lib, "start_outer", running)
	number := syscall.Signal(shared.handler.Signal)
	signal.Ignore(number)
	defer signal.Reset(number)
	defer signal.Notify(make(chan os.Signal, 1), number) // which brings back Go's handler
	eventually(t, func() string {
		got := threadSampler(s, a)()
		return want(got.State != "" && got.Stack == nil && strings.Contains(status(set).Why, "signal.Ignore"), status(set).Why)
	})
}
