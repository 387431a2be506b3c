package gothread

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/sampler/native/proc"
)

// Layout is where the runtime keeps what we read, by the names of its fields.
type Layout struct {
	allm                  uintptr // address of the head of the list of threads
	alllink, curg, procid uintptr // offsets in a thread's m
	labels, syscallpc     uintptr // offsets in a goroutine's g
}

// The runtime shares these offsets in g with its linker and with runtime/cgo.
const gStackLow, gStackHigh, gM = 0, 8, 48

// g.syscallsp and g.syscallbp flank g.syscallpc.
const word = 8

// How much of a g and of an m is searched.
const gWords, mWords = 52, 160

// Measure returns the layout of this program's runtime.
var Measure = sync.OnceValues(func() (layout *Layout, err error) {
	if !label.Fast() {
		return nil, errors.New("this build or Go release uses the portable goroutine snapshot")
	}
	// A stale pointer in a thread's m can make two layouts fit, but not for long.
	for range 5 {
		if err = safe.Call(func() (err error) { layout, err = measure(); return err }); err == nil {
			return layout, nil
		}
	}
	return nil, fmt.Errorf("unknown layout of the Go runtime: %w", err)
})

// witness is a goroutine of ours, on a thread of its own, with a label of its own.
type witness struct {
	g, m, labels, thread uintptr
	gCopy, mCopy         []uintptr
}

func measure() (*Layout, error) {
	witnesses := make([]witness, 3)
	var ready sync.WaitGroup
	release := make(chan struct{})
	defer close(release)
	for i := range witnesses {
		ready.Add(1)
		go pprof.Do(context.Background(), pprof.Labels("tailprof", "self-test"), func(context.Context) {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			_ = safe.Call(witnesses[i].observe) // what it leaves unset fits no layout
			ready.Done()
			<-release
		})
	}
	ready.Wait()

	var errs []error
	field := func(name string, words int, fits func(w *witness, i int) bool) uintptr {
		var found []uintptr
		for i := range words {
			if !slices.ContainsFunc(witnesses, func(w witness) bool { return !fits(&w, i) }) {
				found = append(found, uintptr(i)*word)
			}
		}
		if len(found) != 1 {
			errs = append(errs, fmt.Errorf("%d places fit %s", len(found), name))
			return 0
		}
		return found[0]
	}
	l := &Layout{
		labels:    field("g.labels", gWords, func(w *witness, i int) bool { return w.gCopy[i] == w.labels }),
		syscallpc: field("g.syscallpc", gWords-1, (*witness).isSyscallPC),
		curg:      field("m.curg", mWords, (*witness).isCurg),
		procid:    field("m.procid", mWords, func(w *witness, i int) bool { return w.mCopy[i] == w.thread }),
	}
	globals := globalsOf(runtime.NumCgoCall) // which walks the list of threads
	l.alllink = field("m.alllink", mWords, func(w *witness, i int) bool {
		return slices.ContainsFunc(globals, func(head uintptr) bool {
			fits := listHolds(head, uintptr(i)*word, w.m)
			if fits {
				l.allm = head
			}
			return fits
		})
	})
	return l, errors.Join(errs...)
}

// observe copies the goroutine's g and m. The copying is a system call, so it
// sees them as they are during one.
func (w *witness) observe() error {
	w.g, w.labels, w.thread = label.G(), label.Pointer(), uintptr(unix.Gettid())
	w.gCopy = copyWords(w.g, gWords)
	w.m = w.gCopy[gM/word]
	w.mCopy = copyWords(w.m, mWords)
	return nil
}

func (w *witness) isSyscallPC(i int) bool {
	onStack := func(i int) bool { return w.gCopy[gStackLow/word] < w.gCopy[i] && w.gCopy[i] < w.gCopy[gStackHigh/word] }
	return i > 0 && onStack(i-1) && onStack(i+1) && strings.HasPrefix(runtime.FuncForPC(w.gCopy[i]).Name(), "syscall.")
}

// isCurg tells m.curg from m.lockedg, which is cleared when the thread is
// unlocked and comes later.
func (w *witness) isCurg(i int) bool { return i == slices.Index(w.mCopy, w.g) }

func copyWords(addr uintptr, n int) []uintptr {
	data, words := make([]byte, n*word), make([]uintptr, n)
	proc.Memory{}.Read(data, uint64(addr))
	for i := range words {
		words[i] = uintptr(binary.LittleEndian.Uint64(data[i*word:]))
	}
	return words
}

// globalsOf returns the addresses that the first instructions of f load from.
func globalsOf(f any) (addrs []uintptr) {
	entry := reflect.ValueOf(f).Pointer()
	code := make([]byte, 48)
	proc.Memory{}.Read(code, uint64(entry))
	const size = 7 // of MOVQ offset(PC), register
	for i := range len(code) - size {
		if code[i]&0xfb == 0x48 && code[i+1] == 0x8b && code[i+2]&0xc7 == 0x05 {
			addrs = append(addrs, entry+uintptr(i+size)+uintptr(int32(binary.LittleEndian.Uint32(code[i+3:]))))
		}
	}
	return addrs
}

// listHolds reports whether a linked list holds m and has a proper end.
func listHolds(head, link, m uintptr) bool {
	seen := map[uintptr]bool{}
	for at := head; len(seen) < maxThreads; {
		next, ok := proc.Memory{}.Word(uint64(at))
		if !ok || next == 0 || seen[uintptr(next)] {
			return ok && next == 0 && seen[m]
		}
		seen[uintptr(next)], at = true, uintptr(next)+link
	}
	return false
}
