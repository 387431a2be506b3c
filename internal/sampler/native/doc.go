// Package native samples the threads on which requests run C code. Two rules keep
// the host safe: never signal a blocked thread, and never unwind in a signal
// handler. A package below this one does each step:
//
//  1. gothread finds a cgo call's thread in the runtime's list, by its goroutine's
//     labels and stack. It measures the offsets at the start, on threads of ours,
//     and is off unless exactly one layout fits.
//  2. proc asks /proc/self/task/TID/syscall where the thread is. A blocked one's
//     stack is copied with process_vm_readv, and discarded if its CPU clock moved.
//  3. probe captures a running one, by a one-shot timer on the thread's CPU clock.
//     The copy stands for the next sample if that comes within 50 ms.
//  4. unwind walks the copy by .eh_frame, and by frame pointers where there is none.
//  5. names names it when a report needs it. A stack holds files and offsets, so it
//     outlasts dlclose, and a file is used only if its build id is the loaded code's.
//
// The alternatives fail. A signal sent with tgkill interrupts system calls, even if
// only running threads get one. _Unwind_Backtrace in the handler hangs beside C++
// throws. perf_event_open needs privileges for blocked stacks, and Docker denies it.
// runtime.SetCgoTraceback helps only CPU profiles. Scanning a stack invents frames.
//
// The budget pays for all but the handler's copy, which runs on the sampled thread.
// After a change, run: go test -run Soak ./sampler/native -soak 10m -timeout 15m
package native

// sourceName is what /status calls native sampling.
const sourceName = "native"

// GapFrame is the name of the frame that stands where unwinding lost calls.
const GapFrame = "[missing frames]"
