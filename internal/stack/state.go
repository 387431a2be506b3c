package stack

import (
	"slices"
	"strings"

	"github.com/tailprof/tailprof/report"
)

// State returns the state that a snapshot's stack shows. It needs the stack
// before symbol.Tidy. A snapshot cannot tell Runnable from the state before it.
func State(raw report.Stack) report.State {
	if len(raw) == 0 {
		return report.Unobserved
	}
	if InCollector(raw) {
		return report.GC
	}
	switch tip := raw[len(raw)-1].Func; {
	case tip == "runtime.gopark":
		return report.Blocked
	case hasPrefix(tip, systemCalls):
		return report.Syscall
	}
	return report.Running
}

// InCollector reports whether a goroutine does, or waits for, the garbage collector's work.
func InCollector(frames report.Stack) bool {
	return slices.ContainsFunc(frames, func(f *report.Frame) bool { return hasPrefix(f.Func, collector) })
}

var (
	collector   = []string{"runtime.gcAssistAlloc", "runtime.gcStart", "runtime.gcMarkDone"}
	systemCalls = []string{
		"runtime.cgocall", "runtime.notetsleepg", "syscall.Syscall", "syscall.RawSyscall", "syscall.syscall",
		"internal/runtime/syscall", "golang.org/x/sys/unix.Syscall",
	}
)

// IsConnectionLoop reports whether a goroutine with this outermost function
// serves a connection or a pool. A request may start one, but it then idles and
// serves others, so it is no part of the request.
func IsConnectionLoop(outermost string) bool {
	return hasPrefix(outermost, connectionLoops) ||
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

func hasPrefix(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) })
}
