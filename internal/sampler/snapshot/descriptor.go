package snapshot

import (
	"context"
	"encoding/binary"
	"errors"
	"reflect"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tailprof/tailprof/internal/label"
)

// descriptor is the start of the runtime's struct g in Go 1.26 and 1.27 on amd64.
// The runtime never frees one. Its owner may change it at any time, so it is only
// read, and has no pointer that the collector would follow.
type descriptor struct {
	stackLow, stackHigh             uintptr
	_                               [5]uintptr
	sp, pc, self, _, _, fp          uintptr // where it stopped; fp is 0 while it runs
	syscallSP, syscallPC, syscallFP uintptr
	_                               [2]uintptr
	status, _                       uint32
	id                              uint64
	_                               [2]uintptr
	waitReason                      uint8
	_                               [3]byte
	async                           bool // a signal preempted it
	_                               [10]byte
	switches                        uint8 // counts the times that it stopped running
	_                               [3]uintptr
	_                               [3]byte
	inPrologue                      bool // it was preempted before its function had a frame
	_                               [4]byte
	_                               [7]uintptr
	parent                          uint64
	startedAt                       uintptr // its go statement
	_                               [7]uintptr
	labels                          uintptr
}

// The values of descriptor.status, less the collector's mark.
const (
	statusRunnable  = 1
	statusRunning   = 2
	statusSyscall   = 3
	statusWaiting   = 4
	statusPreempted = 9
	statusLeaked    = 10
	statusScanned   = 0x1000
)

// load copies a descriptor.
//
//go:norace
//go:nocheckptr
//go:noinline
func load(g uintptr) descriptor { return **(**descriptor)(unsafe.Pointer(&g)) }

// The addresses of the runtime's list of all descriptors, and of its length. The
// runtime keeps them for readers that take no lock. CanRead sets them.
var allAt, countAt uintptr

// all returns the descriptors that exist now, of ended goroutines too.
//
//go:norace
//go:nocheckptr
func all() []*descriptor {
	count := atomic.LoadUintptr(*(**uintptr)(unsafe.Pointer(&countAt))) // first, so that the list is long enough
	return unsafe.Slice((**descriptor)(atomic.LoadPointer(*(**unsafe.Pointer)(unsafe.Pointer(&allAt)))), count)
}

// Labelled calls visit for each goroutine that has labels. It touches one line of
// memory for each of the others, and stops nothing. CanRead must hold.
//
//go:norace
func Labelled(visit func(ref label.Ref, labels uintptr)) {
	for _, d := range all() {
		if labels := d.labels; labels != 0 {
			visit(label.Ref{ID: d.id, G: uintptr(unsafe.Pointer(d))}, labels)
		}
	}
}

// Each calls visit for each goroutine, with its place in the runtime's list and its
// Stamp. CanRead must hold.
//
//go:norace
func Each(visit func(place int, ref label.Ref, stamp uint64)) {
	for i, d := range all() {
		switch d.status &^ statusScanned {
		case statusRunnable, statusRunning, statusSyscall, statusWaiting, statusPreempted, statusLeaked:
		default:
			continue
		}
		visit(i, label.Ref{ID: d.id, G: uintptr(unsafe.Pointer(d))}, d.stamp())
	}
}

// Stamp returns a number that is the same for as long as a parked goroutine has not
// run, or 0 if it is not parked.
//
//go:nocheckptr
func Stamp(ref label.Ref) uint64 { return (*(**descriptor)(unsafe.Pointer(&ref.G))).stamp() }

//go:norace
func (d *descriptor) stamp() uint64 {
	if status := d.status &^ statusScanned; status != statusWaiting && status != statusLeaked {
		return 0
	}
	return d.id<<40 ^ uint64(d.fp)<<8 ^ uint64(d.switches)
}

// Shape is a hint at where a goroutine is parked, for which its stack is not touched.
// Those at one place have the same, and others seldom do.
type Shape uint32

// ShapeOf returns the shape of a parked goroutine.
//
//go:norace
//go:nocheckptr
func ShapeOf(ref label.Ref) Shape {
	d := *(**descriptor)(unsafe.Pointer(&ref.G))
	return Shape((uint64(d.startedAt)<<32 ^ uint64(d.stackHigh-d.sp)<<8 ^ uint64(d.waitReason)) * 0x9e3779b97f4a7c15 >> 32)
}

// CanRead returns why a Reader does not work in this process, or nil.
var CanRead = sync.OnceValue(func() error {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" || !label.Fast() {
		return errors.New("that needs Linux, amd64 and a Go release that tailprof knows")
	}
	passed := make(chan bool)
	go func() { // on a goroutine of its own, since it changes labels
		ok := false
		defer func() { passed <- ok }()
		defer label.EndProbe(debug.SetPanicOnFault(true))
		ok = layoutMatches() && findAll() && stackMatches()
	}()
	if !<-passed {
		return errors.New("the self-test failed on " + runtime.Version())
	}
	return nil
})

func layoutMatches() bool {
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("tailprof_selftest", "")))
	self := label.Self()
	before := load(self.G)
	runtime.Gosched()
	after := load(self.G)
	return after.id == self.ID && after.self == self.G && after.status&^statusScanned == statusRunning &&
		after.labels == label.Pointer() && after.switches != before.switches
}

// findAll takes the two addresses from the code that adds a descriptor to the
// list. They are the last of its operands that hold such values.
func findAll() bool {
	const alignment, farthest, longest = 32, 1 << 20, 1024
	entry := reflect.ValueOf(runtime.Gosched).Pointer()
	for limit := entry + farthest; runtime.FuncForPC(entry).Name() != "runtime.allgadd"; entry += alignment {
		if entry > limit {
			return false
		}
	}
	var code []byte
	for pc := entry; len(code) < longest && runtime.FuncForPC(pc) != nil && runtime.FuncForPC(pc).Entry() == entry; pc++ {
		code = append(code, label.Peek[byte](pc))
	}
	var operands []uintptr
	for i := 0; i+7 <= len(code); i++ {
		if code[i]&0xf8 == 0x48 && code[i+1] == 0x8d && code[i+2]&0xc7 == 5 { // LEAQ offset(PC), register
			operands = append(operands, entry+uintptr(i+7)+uintptr(int32(binary.LittleEndian.Uint32(code[i+3:]))))
		}
	}
	for _, count := range slices.Backward(operands) {
		for _, list := range slices.Backward(operands) {
			if listsSelf(list, count) {
				allAt, countAt = list, count
				return true
			}
		}
	}
	return false
}

func listsSelf(listAt, countAt uintptr) bool {
	defer label.EndProbe(debug.SetPanicOnFault(true))
	count, list, found := label.Peek[uintptr](countAt), label.Peek[uintptr](listAt), false
	if count > 1<<26 {
		return false
	}
	for i := range count {
		g := label.Peek[uintptr](list + i*word)
		if found = found || g == label.G(); g == 0 {
			return false
		}
	}
	return found
}

func stackMatches() bool {
	var callers [8]uintptr
	var depth int
	witness, release := make(chan label.Ref), make(chan struct{})
	defer close(release)
	go func() { waitBelowCallers(&callers, &depth, witness, release) }()
	ref, r := <-witness, new(Reader)
	for range 5000 { // until it has parked
		if g, _ := r.Read(ref); len(g.PCs) > depth && !g.Runnable {
			return slices.Equal(g.PCs[len(g.PCs)-depth:], callers[:depth])
		}
		time.Sleep(100 * time.Microsecond)
	}
	return false
}

//go:noinline
func waitBelowCallers(callers *[8]uintptr, depth *int, witness chan<- label.Ref, release <-chan struct{}) {
	*depth = runtime.Callers(2, callers[:])
	witness <- label.Self()
	<-release
}
