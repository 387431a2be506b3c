package locks

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sync/semaphore"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/sampler/code"
)

type shard struct {
	_  [5]int
	mu sync.Mutex
}

type account struct {
	balance int
	sync.Mutex
}

// world has the locks that the shapes use.
type world struct {
	count    int
	yes, no  bool
	a, b     sync.Mutex
	rw       sync.RWMutex
	once     sync.Once
	pointer  *sync.Mutex
	array    [4]shard
	slice    []shard
	accounts map[string]*account
	cond     *sync.Cond
	locker   sync.Locker
	sem      *semaphore.Weighted
	slots    chan struct{}
	tokens   chan int
	never    chan struct{}
}

var (
	global   sync.Mutex
	globalRW sync.RWMutex
	ledger   account
)

func newWorld() *world {
	w := &world{
		yes: true, pointer: new(sync.Mutex), slice: make([]shard, 4), accounts: map[string]*account{"ann": {}, "bob": {}},
		sem: semaphore.NewWeighted(1), slots: make(chan struct{}, 1), tokens: make(chan int, 1), never: make(chan struct{}),
	}
	w.cond, w.locker = sync.NewCond(&w.a), &w.b
	w.tokens <- 1
	return w
}

// describe names locks as the shapes do: "?" has no address, and "r:" is a reader.
func (w *world) describe(locks ...Lock) string {
	names := map[uintptr]string{0: "?", uintptr(unsafe.Pointer(&w.once)) + 4: "once"}
	for name, lock := range map[string]any{
		"a": &w.a, "b": &w.b, "rw": &w.rw, "pointer": w.pointer, "array2": &w.array[2].mu, "slice1": &w.slice[1].mu, "slice3": &w.slice[3].mu,
		"ann": &w.accounts["ann"].Mutex, "bob": &w.accounts["bob"].Mutex, "sem": w.sem, "slots": w.slots, "tokens": w.tokens,
		"global": &global, "globalRW": &globalRW, "ledger": &ledger.Mutex,
	} {
		names[reflect.ValueOf(lock).Pointer()] = name
	}
	var words []string
	for _, l := range locks {
		name, ok := names[l.Addr]
		if wantKind := map[string]Kind{"sem": Semaphore, "slots": Channel, "tokens": Channel}[name]; !ok || l.Addr != 0 && l.Kind != wantKind {
			name = fmt.Sprintf("%+v", l)
		}
		if l.Read {
			name = "r:" + name
		}
		if l.BlocksOthers {
			name = "next:" + name
		}
		words = append(words, name)
	}
	return strings.Join(words, " ")
}

var (
	claims = make(chan string)
	resume = make(chan struct{})

	skipPauses bool
)

// holding parks a shape's goroutine until the test has checked that it holds just
// these locks. Alternatives are apart by "|".
//
//go:noinline
func holding(locks string) {
	if !skipPauses {
		claims <- locks
		parkUntilChecked()
	}
}

//go:noinline
func parkUntilChecked() { <-resume }

// start runs f on a new goroutine. done is closed when it ends.
func start(t testing.TB, f func()) (g uintptr, done chan struct{}) {
	// Before f runs, or it would keep its locks, some of which are global.
	if label.G() == 0 {
		t.Skip("this build cannot find a goroutine's stack")
	}
	started := make(chan uintptr, 1)
	done = make(chan struct{})
	go func() {
		defer close(done)
		started <- label.G()
		f()
	}()
	return <-started, done
}

// parked waits until g is parked below a function with the given part in its
// name, and returns its frames.
func parked(t testing.TB, g uintptr, part string) []Frame {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Microsecond) {
		frames := walk(g)
		if slices.ContainsFunc(frames, func(f Frame) bool { return strings.Contains(strings.Join(code.NamesAt(f.PC-1), " "), part) }) && slices.Equal(frames, walk(g)) {
			return frames
		}
	}
	t.Fatalf("the goroutine did not park in %s", part)
	return nil
}

// ask returns both answers for a parked goroutine. The collector may move its stack meanwhile.
func ask(t *testing.T, g uintptr, part string) (held []Lock, awaited Lock, waits bool) {
	for {
		frames := parked(t, g, part)
		held = settled(frames)
		if awaited, waits = Awaited(frames); slices.Equal(frames, walk(g)) {
			return held, awaited, waits
		}
	}
}

func walk(g uintptr) (frames []Frame) {
	const schedPC, schedFP = 64, 96
	pc, fp := label.Peek[uintptr](g+schedPC), label.Peek[uintptr](g+schedFP)
	if !slices.Contains(code.NamesAt(pc-1), "runtime.gopark") {
		return nil
	}
	for fp != 0 && len(frames) < 100 {
		frames = append(frames, Frame{pc, fp})
		pc, fp = code.Word(fp+8), code.Word(fp)
	}
	return frames
}

func entryOf(f any) uintptr { return reflect.ValueOf(f).Pointer() }

func nameOf(f any) string {
	name := code.Func{Entry: entryOf(f)}.Name()
	return name[strings.LastIndexByte(name, '.')+1:]
}

// settled returns what Held says once it has had the time to read the code.
func settled(frames []Frame) []Lock {
	for {
		if held := Held(frames); !program.overworked() {
			return held
		}
	}
}
