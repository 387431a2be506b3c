// Package stack names Go stacks, and reads them: what the goroutine was doing,
// and where in the application.
package stack

import (
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/tailprof/tailprof/report"
)

// Stacks that stand for something other than code.
var (
	UnobservedStack = report.Stack{{Func: report.UnobservedFrame}}
	UnsampledStack  = report.Stack{{Func: report.UnsampledFrame}}
	StalledStack    = report.Stack{{Func: report.StalledFrame}}
	truncated       = &report.Frame{Func: report.TruncatedFrame}
)

// The size of the program bounds both caches.
var cache struct {
	sync.Mutex
	byPC    map[uintptr]*report.Frame
	byValue map[report.Frame]*report.Frame
}

// Frame returns the frame of a program counter as runtime.Callers gives it.
func Frame(pc uintptr) *report.Frame {
	cache.Lock()
	defer cache.Unlock()
	return frameOf(pc)
}

// Intern returns the one shared copy of a frame of this program's Go code.
func Intern(f report.Frame) *report.Frame {
	cache.Lock()
	defer cache.Unlock()
	return intern(f)
}

// Frames names program counters, which are innermost first, and changes nothing else.
func Frames(pcs []uintptr) report.Stack {
	frames := make(report.Stack, len(pcs))
	cache.Lock()
	defer cache.Unlock()
	for i, pc := range pcs {
		frames[len(pcs)-1-i] = frameOf(pc)
	}
	return frames
}

func frameOf(pc uintptr) *report.Frame {
	if f, ok := cache.byPC[pc]; ok {
		return f
	}
	// The runtime gives each inlined call a counter of its own.
	rf, _ := runtime.CallersFrames([]uintptr{pc}).Next()
	f := intern(report.Frame{Func: rf.Function, File: rf.File, Line: rf.Line, Inlined: rf.Func == nil && rf.Function != ""})
	cache.byPC[pc] = f
	return f
}

func intern(f report.Frame) *report.Frame {
	if shared, ok := cache.byValue[f]; ok {
		return shared
	}
	if cache.byValue == nil {
		cache.byValue, cache.byPC = map[report.Frame]*report.Frame{}, map[uintptr]*report.Frame{}
	}
	shared := new(report.Frame)
	*shared = f
	cache.byValue[f] = shared
	return shared
}

// Tidy returns a copy of a Go stack as reports show it: without tailprof's own
// wrappers, without the scheduler's frames at the tip (which samples have and the
// trace has not), and marked if its root was cut off.
func Tidy(frames report.Stack, cut bool) report.Stack {
	tidy := make(report.Stack, 0, len(frames)+1)
	if cut {
		tidy = append(tidy, truncated)
	}
	callerHidden := cut
	for _, f := range frames {
		if hidden(f.Func) {
			callerHidden = true
			continue
		}
		if f.Inlined && callerHidden {
			whole := *f
			whole.Inlined = false
			f = Intern(whole)
		}
		tidy, callerHidden = append(tidy, f), false
	}
	end := len(tidy)
	for end > 1 && isSchedulerDetail(tidy[end-1].Func) {
		end--
	}
	return slices.Clip(tidy[:end])
}

const module = "github.com/tailprof/tailprof"

func hidden(name string) bool {
	if own, ok := strings.CutPrefix(name, module); ok {
		return hasPrefix(own, ".(*Profiler).", "/execctx.", "/middleware.", "/middleware/grpcprof.", "/middleware/sqlprof.",
			"/middleware/pgxprof.", "/middleware/redisprof.", "/internal/engine.", "/internal/request.")
	}
	return name == "runtime.main" || hasPrefix(name, "runtime.goexit", "github.com/felixge/httpsnoop.")
}

var schedulerDetail = []string{
	"runtime.gopark", "runtime.asyncPreempt", "runtime.semacquire", "runtime.netpollblock", "runtime.mcall",
	"runtime.systemstack", "runtime.morestack", "runtime.gosched", "runtime.coroswitch",
	"internal/sync.", "sync.runtime_", "internal/poll.runtime_", "internal/poll.(*pollDesc).",
}

func isSchedulerDetail(name string) bool {
	return name == "runtime.chanrecv" || name == "runtime.chansend" || hasPrefix(name, schedulerDetail...)
}

// Split returns the package path of a Go function's name, and the rest.
func Split(name string) (pkg, rest string) {
	head := name
	if i := strings.IndexAny(head, "[("); i >= 0 {
		head = head[:i]
	}
	slash := strings.LastIndexByte(head, '/') + 1
	dot := strings.IndexByte(head[slash:], '.')
	if dot < 0 {
		return "", name
	}
	return name[:slash+dot], name[slash+dot+1:]
}

// Short returns a function's name without the folders of its package's path.
func Short(name string) string {
	pkg, _ := Split(name)
	folders, last := path.Split(pkg)
	if len(last) > 1 && last[0] == 'v' && strings.Trim(last[1:], "0123456789") == "" { // as in chi/v5
		folders, _ = path.Split(strings.TrimSuffix(folders, "/"))
	}
	return name[len(folders):]
}
