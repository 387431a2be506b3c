package probe

// #cgo CFLAGS: -Wall -Wextra -Werror
// #include "handler.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tailprof/tailprof/internal/sampler/native/gothread"
	"github.com/tailprof/tailprof/internal/sampler/native/proc"
	"github.com/tailprof/tailprof/internal/sampler/native/unwind"
)

// tries is how many signals one Arm may send before the pins hold.
const tries = 4

// Handler is the installed signal handler. A process has at most one, and one
// goroutine at a time uses it and its probes.
type Handler struct {
	Signal int
	Passed error // why Signal is not the first choice
	taken  [C.TP_SLOTS]bool
}

// Install takes the first of the signals that nobody else has. Whatever else
// sends that signal still reaches the former handler. fileOf names the library
// that holds an address.
func Install(signals []int, fileOf func(pc uint64) string) (*Handler, error) {
	if err := checkKernel(); err != nil {
		return nil, err
	}
	var passed error
	for _, signal := range signals {
		if err := available(signal, fileOf); err != nil {
			passed = cmp.Or(passed, err)
			continue
		}
		if errno := C.tp_install(C.int(signal)); errno != 0 {
			return nil, os.NewSyscallError("sigaction", syscall.Errno(-errno))
		}
		return &Handler{Signal: signal, Passed: passed}, nil
	}
	return nil, fmt.Errorf("signals %v are all taken or ignored", signals)
}

var glibcFile = regexp.MustCompile(`^lib(c|pthread)(\.so\.\d|-[\d.]+\.so)`)

// available accepts a signal that has only the handler that every program has:
// glibc's for its own signal, and otherwise Go's or none. Two handlers that each
// put themselves first and forward to the other would do so without end.
func available(signal int, fileOf func(pc uint64) string) error {
	const byDefault = 0
	handler := uintptr(C.tp_handler_of(C.int(signal)))
	switch {
	case signal != C.TP_SIGSETXID:
		if handler == byDefault || runtime.FuncForPC(handler) != nil {
			return nil
		}
		return fmt.Errorf("the program handles or ignores signal %d", signal)
	case C.tp_links_psx() != 0:
		return fmt.Errorf("libcap's psx has signal %d", signal)
	case !glibcFile.MatchString(filepath.Base(fileOf(uint64(handler)))):
		return fmt.Errorf("the handler of signal %d is not that of a shared glibc", signal)
	}
	return nil
}

// checkKernel refuses kernels that fire CPU timers from the clock interrupt,
// where the signal can meet a system call.
func checkKernel() error {
	var name unix.Utsname
	_ = unix.Uname(&name)
	release := unix.ByteSliceToString(name.Release[:])
	var major, minor int
	_, _ = fmt.Sscanf(release, "%d.%d", &major, &minor)
	if major < 5 || major == 5 && minor < 10 {
		return fmt.Errorf("on Linux %s, before 5.10, a CPU timer can interrupt system calls", release)
	}
	return nil
}

// Check returns an error if the host has replaced the handler.
func (h *Handler) Check() error {
	if C.tp_installed() == 0 {
		return fmt.Errorf("the program has replaced the handler of signal %d, as signal.Ignore does", h.Signal)
	}
	return nil
}

// Close puts the former handler back. All probes must be closed.
func (h *Handler) Close() { C.tp_uninstall() }

// Probe captures one thread.
type Probe struct {
	slot  *C.struct_tp_slot
	taken *bool
}

// NewProbe returns a probe for whichever thread has the id now.
func (h *Handler) NewProbe(thread int) (*Probe, error) {
	for i := range h.taken {
		if h.taken[i] {
			continue
		}
		p := &Probe{slot: C.tp_slot_at(C.int(i)), taken: &h.taken[i]}
		if !p.reclaim() {
			continue
		}
		p.slot.thread = C.int32_t(thread)
		if errno := C.tp_create_timer(p.slot, C.int(proc.CPUClock(thread))); errno != 0 {
			return nil, os.NewSyscallError("timer_create", syscall.Errno(-errno))
		}
		*p.taken = true
		return p, nil
	}
	return nil, errors.New("too many running threads")
}

func (p *Probe) state() *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(&p.slot.state)) }

// reclaim makes the slot idle, unless the handler is at work on it.
func (p *Probe) reclaim() bool {
	state := p.state().Load()
	return state != C.TP_BUSY && p.state().CompareAndSwap(state, C.TP_IDLE)
}

// Waiting reports whether the probe is armed and has not fired.
func (p *Probe) Waiting() bool {
	state := p.state().Load()
	return state == C.TP_ARMED || state == C.TP_BUSY
}

// Arm asks for a capture at a moment when the pins hold, within the next few
// milliseconds that the thread spends on a CPU. It replaces an earlier request.
func (p *Probe) Arm(pins []gothread.Pin) bool {
	if len(pins) > C.TP_PINS || !p.reclaim() {
		return false
	}
	p.slot.tries, p.slot.pin_count = tries, C.int32_t(len(pins))
	for i, pin := range pins {
		p.slot.pins[i].addr, p.slot.pins[i].value = C.uintptr_t(pin.Addr), C.uintptr_t(pin.Value)
	}
	p.state().Store(C.TP_ARMED)
	if C.tp_start_timer(p.slot) != 0 {
		p.reclaim()
		return false
	}
	return true
}

// Take returns the capture, if there is one. It is good until the next Arm.
func (p *Probe) Take() (c Capture, ok bool) {
	if !p.state().CompareAndSwap(C.TP_FULL, C.TP_IDLE) {
		return c, false
	}
	for reg, value := range p.slot.regs {
		c.Regs.Set(reg, uint64(value))
	}
	c.Base = uint64(p.slot.regs[unwind.SP]) - C.TP_RED_ZONE
	c.Stack = unsafe.Slice((*byte)(&p.slot.stack[0]), max(0, p.slot.size))
	return c, true
}

// Close deletes the timer.
func (p *Probe) Close() {
	C.tp_delete_timer(p.slot)
	p.reclaim()
	*p.taken = false
}
