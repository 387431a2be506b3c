package tick

import (
	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/stack"
)

// sampleNative adds the native stacks of cgo calls and attached threads.
func (l *Loop) sampleNative(hauls []haul) {
	var (
		calls   []nativehook.Call
		callers []*goroutine
		threads []nativehook.ThreadSample
		ends    = make([]int, len(hauls))
	)
	for i := range hauls {
		for j := range hauls[i].goroutines {
			if g := &hauls[i].goroutines[j]; stack.Frame(g.PCs[0]).Func == "runtime.cgocall" {
				calls, callers = append(calls, nativehook.Call{Labels: g.Labels, PCs: g.PCs}), append(callers, g)
			}
		}
		for _, t := range hauls[i].request.Threads() {
			threads = append(threads, nativehook.ThreadSample{Thread: t})
		}
		ends[i] = len(threads)
	}
	if len(calls)+len(threads) == 0 {
		return
	}
	l.Native.Sample(calls, threads)
	for i, g := range callers {
		g.native = calls[i].Sample
	}
	start := 0
	for i, end := range ends {
		hauls[i].threads, start = threads[start:end], end
	}
}
