package stack

import (
	"slices"
	"strings"

	"github.com/tailprof/tailprof/report"
)

// Kind is a way to spend time, in the words of a verdict.
type Kind string

// The kinds that callers tell apart. The table has more.
const (
	Unobserved  Kind = "not observed"
	Stalled     Kind = "stalled: the whole process was stopped or throttled"
	Computing   Kind = "computing on the CPU"
	CPUWait     Kind = "waiting for a CPU"
	Collector   Kind = "held up by the garbage collector"
	SlowUpload  Kind = "waiting for a slow client to send its request"
	SlowReader  Kind = "waiting for a slow client to read the response"
	SQLPool     Kind = "waiting for a database/sql connection"
	Pool        Kind = "waiting for a pooled connection"
	HTTPPool    Kind = "waiting for a connection for an outgoing HTTP call"
	HTTPCall    Kind = "waiting for an outgoing HTTP call"
	FreeStream  Kind = "waiting for a free stream, with its call not yet sent,"
	Resolving   Kind = "waiting for a name to resolve"
	Connecting  Kind = "connecting over the network"
	Handshake   Kind = "waiting for a TLS handshake"
	Retrying    Kind = "pausing between tries"
	InTransport Kind = "pausing in a RoundTripper, with no call in flight,"
	Sleeping    Kind = "sleeping"
	Mutex       Kind = "waiting for a mutex"
	Once        Kind = "waiting for a sync.Once"
	Semaphore   Kind = "waiting for a semaphore"
	Shared      Kind = "waiting for a singleflight call"
	Logging     Kind = "writing a log"
	WaitGroup   Kind = "waiting for a WaitGroup"
	Cond        Kind = "waiting on a sync.Cond"
	Iterator    Kind = "waiting for an iterator"
	Channel     Kind = "waiting on a channel"
	Select      Kind = "waiting in a select"
	NativeCall  Kind = "in a cgo call"
	UnknownWait Kind = "waiting"
)

// patterns match any part of the name of a frame below the application's. The
// first row that matches wins, so causes stand before the means of waiting.
var patterns = []struct {
	kind  Kind
	names []string
}{
	{Resolving, []string{"net.(*Resolver).", "net.cgoLookup"}},
	{Connecting, []string{"net.(*Dialer).DialContext", "net.(*sysDialer)."}},
	{Handshake, []string{"crypto/tls.(*Conn).handshakeContext", "net/http.(*persistConn).addTLS"}},
	{SQLPool, []string{"database/sql.(*DB).conn$"}},
	{Pool, []string{"/puddle/v2.(*Pool[...]).acquire", "/pool.(*ConnPool).waitTurn"}},
	{"waiting for the database", []string{"database/sql.", "jackc/pgx", "go.mongodb.org/"}},
	{"waiting for Redis", []string{"/go-redis/", "/redigo/", "/rueidis"}},
	{Sleeping, []string{"time.Sleep"}},
	{FreeStream, []string{"awaitOpenSlotForStreamLocked", "transport.(*http2Client).NewStream"}},
	{HTTPPool, []string{"net/http.(*Transport).getConn"}},
	{"reading the response of an outgoing HTTP call", []string{"net/http.(*bodyEOFSignal).", "transportResponseBody.Read"}},
	{HTTPCall, []string{"net/http.(*Transport).", "ClientConn).RoundTrip", "/http3.(*"}},
	{"waiting for an outgoing gRPC call", []string{"grpc.(*ClientConn).", "grpc.(*clientStream).", "grpc.invoke"}},
	{SlowUpload, []string{"net/http.(*body).", "requestBody).Read", "grpc.(*serverStream).RecvMsg", "grpc.recvAndDecompress"}},
	{SlowReader, []string{
		"net/http.checkConnErrorWriter.", "serverConn).writeDataFromHandler", "serverConn).writeHeaders",
		"grpc.(*serverStream).SendMsg", "grpc.(*Server).sendResponse",
	}},
	{"waiting for the output of a subprocess to close, after it has exited,", []string{"os/exec.(*Cmd).awaitGoroutines"}},
	{"waiting for a subprocess", []string{"os/exec.(*Cmd).", "os.(*Process).Wait"}},
	{"waiting for a rate limiter", []string{"x/time/rate.(*Limiter)."}},
	{Semaphore, []string{"x/sync/semaphore."}},
	{Shared, []string{"singleflight.(*Group).Do"}},
	{Logging, []string{"log.(*Logger).", "log/slog.", "go.uber.org/zap"}},
	{Once, []string{"sync.(*Once).doSlow"}},
	{Mutex, []string{"sync.(*Mutex).", "sync.(*RWMutex)."}},
	{WaitGroup, []string{"sync.(*WaitGroup).Wait"}},
	{Cond, []string{"sync.(*Cond).Wait"}},
	{"waiting for the network", []string{"net.(*netFD).", "net.(*conn).", "net.(*TCPConn)."}},
	{"syncing a file", []string{"os.(*File).Sync"}},
	{"waiting for a file", []string{"os.(*File).", "os.OpenFile", "os.Stat"}},
	{"waiting for the garbage collector", []string{"runtime.GC$"}},
	{NativeCall, []string{"runtime.cgocall", "._Cfunc_"}},
	{HTTPCall, []string{"net/http.(*Client)."}},
	{Select, []string{"runtime.selectgo", "runtime.block"}},
	{Channel, []string{"runtime.chanrecv", "runtime.chansend"}},
	{Iterator, []string{"iter.Pull"}},
}

// Classify is App.Classify with no prefixes.
func Classify(s report.Stack, state report.State) Kind { return App(nil).Classify(s, state) }

// Classify says what a goroutine with this stack and state was doing.
func (app App) Classify(s report.Stack, state report.State) Kind {
	native := len(s) > 0 && s[len(s)-1].Module != ""
	switch {
	case state == report.Unobserved:
		return Unobserved
	case state == report.Stalled:
		return Stalled
	case state == report.Runnable:
		return CPUWait
	case state == report.GC:
		return Collector
	case state == report.Running && native:
		return "computing in native code"
	case state == report.Running:
		return Computing
	case native:
		return "waiting in native code"
	}
	if pause := pauseIn(s); pause != "" {
		return pause
	}
	below := s[app.Place(s)+1:]
	for _, p := range patterns {
		if slices.ContainsFunc(below, func(f *report.Frame) bool { return matches(f.Func, p.names) }) {
			return p.kind
		}
	}
	if state == report.Syscall {
		return "in a system call"
	}
	return UnknownWait
}

// pauseIn tells a client's own pauses from its calls: a sleep, or a wait that may
// be for a timer, in code that is named for retries or that wraps a transport.
func pauseIn(s report.Stack) Kind {
	if len(s) < 2 || !hasPrefix(Tip(s), "time.Sleep", "runtime.selectgo", "runtime.chanrecv") {
		return ""
	}
	switch waiter := s[len(s)-2]; {
	case isStandard(waiter) || matches(waiter.Func, []string{"/http2.", "/quic-go"}):
		return ""
	case matches(strings.ToLower(waiter.Func), []string{"retry", "retries", "backoff"}):
		return Retrying
	case Tip(s) != "time.Sleep" && Calls(s, "net/http.send") && !Calls(s, "net/http.(*Transport).", "golang.org/x/"):
		return InTransport
	}
	return ""
}

// matches reports whether name holds one of parts. A "$" ends the name.
func matches(name string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool {
		if end, ok := strings.CutSuffix(part, "$"); ok {
			return strings.HasSuffix(name, end)
		}
		return strings.Contains(name, part)
	})
}

// ForHolder reports whether a wait of this kind is for something that others
// hold. Whoever ends it may only have passed that on.
func (k Kind) ForHolder() bool {
	return k == Mutex || k == Once || k == SQLPool || k == Pool || k == Semaphore || k == Shared || k == Logging
}

// MayWaitFor is the one rule for children: it reports whether a wait of kind k
// may be for a goroutine of the same request that is doing child.
func (k Kind) MayWaitFor(child Kind) bool {
	switch k {
	case WaitGroup, Channel, Select, Iterator, InTransport:
		return true
	case HTTPPool: // net/http dials, and waits for a stream, on goroutines of their own
		return child == Resolving || child == Connecting || child == Handshake
	case HTTPCall:
		return child == FreeStream
	}
	return false
}

// BeforeCall reports whether a wait of this kind inside a call means that the call was not under way.
func (k Kind) BeforeCall() bool {
	return k == SQLPool || k == Pool || k == HTTPPool || k == FreeStream || k == Retrying || k == InTransport
}
