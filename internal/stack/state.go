package stack

import (
	"strings"

	"github.com/tailprof/tailprof/report"
)

// State returns the state that a stack shows before Tidy. A stack cannot tell
// Runnable from the state before it.
func State(raw report.Stack) report.State {
	switch tip := Tip(raw); {
	case len(raw) == 0:
		return report.Unobserved
	case InCollector(raw):
		return report.GC
	case tip == "runtime.gopark" || tip == "runtime.coroswitch":
		return report.Blocked
	case hasPrefix(tip, "runtime.cgocall", "runtime.notetsleepg", "syscall.Syscall", "syscall.RawSyscall", "syscall.syscall",
		"internal/runtime/syscall", "golang.org/x/sys/unix.Syscall"):
		return report.Syscall
	}
	return report.Running
}

// InCollector reports whether a goroutine does, or waits for, the garbage collector's work.
func InCollector(s report.Stack) bool {
	return Calls(s, "runtime.gcAssistAlloc", "runtime.gcStart", "runtime.gcMarkDone")
}

// ServesProcess reports whether a goroutine with this outermost function works
// for the runtime, a connection or a pool. A request may start one, but it then
// idles and serves others, so it is no part of the request.
func ServesProcess(outermost string) bool {
	if strings.HasPrefix(outermost, "runtime.") {
		return outermost != "runtime.corostart"
	}
	return hasPrefix(outermost, connectionLoops...) ||
		strings.Contains(outermost, "http2") && strings.HasSuffix(outermost, "ClientConn).readLoop")
}

var connectionLoops = []string{
	"net/http.(*persistConn).",
	"net/http.(*connReader).backgroundRead",
	"database/sql.(*DB).connection",
	"database/sql.(*Rows).awaitDone",
	"database/sql.(*Tx).awaitDone",
	"google.golang.org/grpc/internal/transport.",
	"google.golang.org/grpc/internal/grpcsync.",
	"google.golang.org/grpc/internal/resolver/",
	"google.golang.org/grpc.newClientStreamWithParams.",
}

// IsProfiler reports whether a goroutine is one of tailprof's own.
func IsProfiler(s report.Stack) bool {
	return Calls(s, module+"/internal/sampler.", module+"/internal/sampler/flight.", module+"/internal/capture.")
}
