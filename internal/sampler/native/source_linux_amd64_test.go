package native

import (
	"context"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/testutil/nativetest"
	"github.com/tailprof/tailprof/report"
)

func TestMain(m *testing.M) { nativetest.Main(m) }

// The argument of most workloads.
const running, blocked = 0, 1

var modes = map[string]int64{"running": running, "blocked": blocked}

func open(t testing.TB, blocklist ...string) (nativehook.Source, *stats.Set) {
	set := new(stats.Set)
	s := Open(set, blocklist)
	t.Cleanup(s.Close)
	return s, set
}

// startCalls runs each function on a goroutine, all with one label set, until
// the test ends. It returns what a snapshot says once all are in C.
func startCalls(t testing.TB, lib *nativetest.Library, functions ...func()) func() []nativehook.Call {
	if !label.Fast() {
		t.Skip("cgo calls are not found on the portable path")
	}
	var done sync.WaitGroup
	var labels uintptr
	lib.Call("hold", 1)
	pprof.Do(context.Background(), pprof.Labels("test", t.Name()), func(context.Context) {
		labels = label.Pointer()
		for _, f := range functions {
			done.Go(f)
		}
	})
	t.Cleanup(func() { lib.Call("hold", 0); done.Wait() })
	return func() (calls []nativehook.Call) {
		eventually(t, func() string {
			calls = nil
			records := make([]runtime.StackRecord, 1000)
			n, _ := runtime.GoroutineProfile(records)
			for _, r := range records[:n] {
				if pcs := r.Stack(); len(pcs) > 1 && strings.HasSuffix(runtime.FuncForPC(pcs[1]).Name(), "_Cfunc_call") {
					calls = append(calls, nativehook.Call{Labels: labels, PCs: pcs})
				}
			}
			return want(len(calls) == len(functions), "not all goroutines are in C")
		})
		return calls
	}
}

func want(ok bool, complaint string) string {
	if ok {
		return ""
	}
	return "got: " + complaint
}

// eventually waits until check has no complaint.
func eventually(t testing.TB, check func() string) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(2 * time.Millisecond) {
		complaint := check()
		if complaint == "" {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(complaint)
		}
	}
}

func framesOf(s nativehook.Sample) report.Stack {
	if s.Stack == nil {
		return nil
	}
	return s.Stack.Frames()
}

// await samples until the stack matches a pattern, which sees it from nativetest.Fold.
func await(t testing.TB, pattern string, sample func() nativehook.Sample) (last nativehook.Sample) {
	t.Helper()
	eventually(t, func() string {
		last = sample()
		folded := nativetest.Fold(framesOf(last))
		return want(regexp.MustCompile(pattern).MatchString(folded), string(last.State)+" "+folded)
	})
	return last
}

func callSampler(t testing.TB, s nativehook.Source, lib *nativetest.Library, f func()) func() nativehook.Sample {
	find := startCalls(t, lib, f)
	return func() nativehook.Sample {
		calls := find()
		s.Sample(calls, nil)
		return calls[0].Sample
	}
}

func TestStacksOfCalls(t *testing.T) {
	const (
		// cgo's wrapper has no name in a test binary, which is stripped.
		root   = `^(\?;|call;)*`
		tip    = `(spin|block;syscall);$`
		outer  = `outer;middle;inlined;` + tip
		gapped = `^\[missing frames\];`
	)
	noRules := []string{"-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer"}
	for _, c := range []struct {
		name, function, running, blocked string
		flags                            []string
	}{
		{"optimised", "outer", root + outer, root + outer, nil},
		{"unoptimised", "outer", root + outer, root + outer, []string{"-O0"}},
		{"frame pointers", "outer", root + outer, root + outer, []string{"-fno-omit-frame-pointer"}},
		{"no debug data", "outer", root + `outer;middle;` + tip, root + `outer;middle;` + tip, []string{"-g0"}},
		{"stripped", "outer", root + `outer;\?;` + tip, root + `outer;\?;` + tip, []string{"-s"}},
		{"alloca", "above_alloca", root + `above_alloca;with_alloca;` + tip, root + `above_alloca;with_alloca;` + tip, nil},
		{"alloca in the innermost frame", "tip_alloca", root + `tip_alloca;$`, gapped + `tip_alloca;syscall;$`, nil},
		{"realigned", "realigned", root + `realigned;` + outer, `realigned;` + outer, nil},
		{"deep", "deep", gapped + `(recurse;)+` + outer, gapped + `(recurse;)+` + outer, nil},
		{"signal handler", "in_handler", root + `in_handler;.*;on_signal;` + outer, root + `in_handler;.*;on_signal;` + outer, nil},
		{"only frame pointers", "outer", `outer;middle;inlined;spin;$`, gapped + `block;syscall;$`, append(noRules, "-O0")},
		// The leaf keeps no frame pointer, so its caller cannot be found.
		{"only frame pointers, but for a leaf", "outer", `outer;\[missing frames\];spin;$`, gapped + `block;syscall;$`, noRules},
	} {
		for mode, arg := range modes {
			t.Run(c.name+"/"+mode, func(t *testing.T) {
				lib := nativetest.Load(t, "work.c", c.flags...)
				s, _ := open(t)
				got := await(t, []string{c.running, c.blocked}[arg], callSampler(t, s, lib, func() { lib.Call(c.function, arg) }))
				if inFutex := got.State == report.Syscall && got.Reason == "futex"; arg == running && inFutex {
					t.Errorf("a running thread is in %s", got.Reason)
				}
			})
		}
	}
}

func TestFramesHaveLinesAndTheirPlaceInTheFile(t *testing.T) {
	lib := nativetest.Load(t, "work.c")
	s, _ := open(t)
	frames := framesOf(await(t, "inlined;block;", callSampler(t, s, lib, func() { lib.Call("outer", blocked) })))
	for name, comment := range map[string]string{"middle": "line of the outer call", "inlined": "line of the inlined call"} {
		f := frames[slices.IndexFunc(frames, func(f *report.Frame) bool { return f.Func == name })]
		text, err := os.ReadFile(f.File)
		if err != nil || !strings.HasSuffix(strings.Split(string(text), "\n")[f.Line-1], comment) {
			t.Errorf("%s is at %s:%d (%v)", name, f.File, f.Line, err)
		}
		if f.Module != lib.Path || len(f.BuildID) != 40 || f.Offset == 0 || f.Inlined != (name == "inlined") {
			t.Errorf("frame %+v", f)
		}
	}
}

func TestGoroutinesOfOneRequestGetTheirOwnStacks(t *testing.T) {
	lib := nativetest.Load(t, "work.c")
	s, _ := open(t)
	find := startCalls(t, lib, func() { callOuter(lib) }, func() { callBlock(lib) }, func() { callOuter(lib) })
	eventually(t, func() (complaint string) {
		calls := find()
		s.Sample(calls, nil)
		for _, c := range calls {
			byOuter := slices.ContainsFunc(c.PCs, func(pc uintptr) bool { return strings.HasSuffix(runtime.FuncForPC(pc-1).Name(), "callOuter") })
			folded := nativetest.Fold(framesOf(c.Sample))
			if !strings.Contains(folded, "block;") {
				complaint = "got: " + folded
			} else if strings.Contains(folded, "outer;") != byOuter {
				t.Fatalf("a goroutine got another's stack %s", folded)
			}
		}
		return complaint
	})

	calls := find()
	calls[0].Labels++
	calls[1].PCs = slices.Insert(calls[1].PCs, 2, calls[1].PCs[0])
	if s.Sample(calls[:2], nil); calls[0].State != "" || calls[1].State != "" {
		t.Errorf("other labels or another Go stack matched a thread: %+v", calls)
	}
}

func callOuter(lib *nativetest.Library) { lib.Call("outer", blocked) }
func callBlock(lib *nativetest.Library) { lib.Call("block", 0) }

func TestCallWithinACallback(t *testing.T) {
	lib := nativetest.Load(t, "work.c")
	for mode, arg := range modes {
		t.Run(mode, func(t *testing.T) {
			s, _ := open(t)
			await(t, `^(\?;|call;)*outer;`, callSampler(t, s, lib, func() { lib.CallBack("call_go", func() { lib.Call("outer", arg) }) }))
		})
	}
}

func TestFirstSampleOfARunningThreadIsFilledInLater(t *testing.T) {
	lib := nativetest.Load(t, "work.c")
	s, _ := open(t)
	sample := callSampler(t, s, lib, func() { lib.Call("outer", running) })
	var first nativehook.Sample
	eventually(t, func() string {
		first = sample()
		return want(first.Stack != nil, "no stack")
	})
	await(t, "spin;$", func() nativehook.Sample { return first })
}

func TestSparseSamplesThatAreNamedAtOnce(t *testing.T) {
	lib := nativetest.Load(t, "work.c")
	s, _ := open(t)
	sample := callSampler(t, s, lib, func() { lib.Call("outer", running) })
	await(t, "spin;$", func() nativehook.Sample { time.Sleep(2 * freshFor); return sample() })
}

func TestLibraryInThePlaceOfAnUnloadedOne(t *testing.T) {
	work := nativetest.Load(t, "work.c")
	s, _ := open(t)
	for _, name := range []string{"first", "other", "first"} {
		t.Run(name, func(t *testing.T) {
			plugin, err := nativetest.Open(nativetest.Build(t, "plugin.c", "-DNAME="+name))
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(plugin.Close)
			stop := make(chan struct{})
			defer close(stop)
			sample := callSampler(t, s, work, func() {
				for {
					select {
					case <-stop:
						return
					default:
						plugin.Call("run", 10_000)
					}
				}
			})
			got := nativetest.Fold(framesOf(await(t, "run;", sample)))
			if !strings.Contains(got, "run;"+name+";") {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestBlocklistMatchesWholeWords(t *testing.T) {
	list := Blocklist{"libc", "LibGCC", "pthread", " vdso", "/opt/lib/libz.so.1", ""}
	for module, hidden := range map[string]bool{
		"/lib/libc.so.6": true, "/lib/libc-2.31.so": true, "/lib/libgcc_s.so.1": true, "/lib/libpthread.so.0": true,
		"[vdso]": true, "/usr/lib/libz.so.1.2.13": true,
		"/lib/libcrypto.so.3": false, "/lib/libc++.so.1": false, "/libc/server": false, "/lib/libzstd.so.1": false,
	} {
		if list.hides(module) != hidden {
			t.Errorf("%s: hidden is not %v", module, hidden)
		}
	}
}
