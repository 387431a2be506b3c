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
	SlowUpload  Kind = "waiting for a slow client to send its request"
	SlowReader  Kind = "waiting for a slow client to read the response"
	WaitGroup   Kind = "waiting for a WaitGroup"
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
	{"sleeping", []string{"time.Sleep"}},
	{"waiting for a name to resolve", []string{"net.(*Resolver).", "net.cgoLookup"}},
	{"connecting over the network", []string{"net.(*Dialer).DialContext", "net.(*sysDialer)."}},
	{"waiting for a TLS handshake", []string{"crypto/tls.(*Conn).handshakeContext", "net/http.(*persistConn).addTLS"}},
	{"waiting for a database/sql connection", []string{"database/sql.(*DB).conn$"}},
	{"waiting for a pooled connection", []string{"/puddle/v2.(*Pool[...]).acquire", "/pool.(*ConnPool).waitTurn"}},
	{"waiting for the database", []string{"database/sql.", "jackc/pgx", "go.mongodb.org/"}},
	{"waiting for Redis", []string{"/go-redis/", "/redigo/", "/rueidis"}},
	{"waiting for a connection for an outgoing HTTP call", []string{"net/http.(*Transport).getConn"}},
	{"reading the response of an outgoing HTTP call", []string{"net/http.(*bodyEOFSignal).", "transportResponseBody.Read"}},
	{"waiting for an outgoing HTTP call", []string{"net/http.(*Transport).", "net/http.(*Client).", "ClientConn).RoundTrip"}},
	{"waiting for an outgoing gRPC call", []string{"grpc.(*ClientConn).", "grpc.(*clientStream).", "grpc.invoke"}},
	{SlowUpload, []string{"net/http.(*body).", "requestBody).Read", "grpc.(*serverStream).RecvMsg", "grpc.recvAndDecompress"}},
	{SlowReader, []string{
		"net/http.checkConnErrorWriter.", "serverConn).writeDataFromHandler", "serverConn).writeHeaders",
		"grpc.(*serverStream).SendMsg", "grpc.(*Server).sendResponse",
	}},
	{"waiting for a subprocess", []string{"os/exec.(*Cmd).", "os.(*Process).Wait"}},
	{"waiting for a rate limiter", []string{"x/time/rate.(*Limiter)."}},
	{"waiting for a semaphore", []string{"x/sync/semaphore."}},
	{"waiting for a singleflight call", []string{"singleflight.(*Group).Do"}},
	{"writing a log", []string{"log.(*Logger).", "log/slog.", "go.uber.org/zap"}},
	{"waiting for a sync.Once", []string{"sync.(*Once).doSlow"}},
	{"waiting for a mutex", []string{"sync.(*Mutex).", "sync.(*RWMutex)."}},
	{WaitGroup, []string{"sync.(*WaitGroup).Wait"}},
	{"waiting on a sync.Cond", []string{"sync.(*Cond).Wait"}},
	{"waiting for the network", []string{"net.(*netFD).", "net.(*conn).", "net.(*TCPConn)."}},
	{"waiting for a file", []string{"os.(*File).", "os.OpenFile", "os.Stat"}},
	{"waiting for the garbage collector", []string{"runtime.GC$"}},
	{NativeCall, []string{"runtime.cgocall", "._Cfunc_"}},
	{Select, []string{"runtime.selectgo", "runtime.block"}},
	{Channel, []string{"runtime.chanrecv", "runtime.chansend"}},
}

// Classify says what a goroutine with this stack and state was doing.
func Classify(frames report.Stack, state report.State) Kind {
	native := len(frames) > 0 && frames[len(frames)-1].Module != ""
	switch state {
	case report.Unobserved:
		return Unobserved
	case report.Stalled:
		return Stalled
	case report.Runnable:
		return "waiting for a CPU"
	case report.GC:
		return "held up by the garbage collector"
	case report.Running:
		if native {
			return "computing in native code"
		}
		return Computing
	}
	if native {
		return "waiting in native code"
	}
	below := frames[Application(frames)+1:]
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

// matches reports whether name holds one of parts. A "$" ends the name.
func matches(name string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool {
		if end, ok := strings.CutSuffix(part, "$"); ok {
			return strings.HasSuffix(name, end)
		}
		return strings.Contains(name, part)
	})
}

// ForGoroutines reports whether a wait of this kind may be one for other
// goroutines of the same request.
func (k Kind) ForGoroutines() bool { return k == WaitGroup || k == Channel || k == Select }
