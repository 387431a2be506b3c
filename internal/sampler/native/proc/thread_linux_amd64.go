package proc

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

var errFormat = errors.New("unknown format of a file in /proc")

// Thread is the open files of one thread. They stay bound to that thread: after
// its exit they fail, even if another takes its id. It is not safe for
// concurrent use.
type Thread struct {
	id    int
	dir   int
	files map[string]int
	buf   []byte
}

// OpenThread opens a thread of this process.
func OpenThread(id int) (*Thread, error) {
	path := "/proc/self/task/" + strconv.Itoa(id)
	dir, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return &Thread{id: id, dir: dir, files: map[string]int{}, buf: make([]byte, 512)}, nil
}

// Close closes the files.
func (t *Thread) Close() {
	for _, fd := range t.files {
		_ = unix.Close(fd)
	}
	_ = unix.Close(t.dir)
}

// Gone reports whether err says that a thread has exited.
func Gone(err error) bool { return errors.Is(err, unix.ESRCH) || errors.Is(err, unix.ENOENT) }

// read returns a file's text, which is good until the next read.
func (t *Thread) read(name string) (text []byte, err error) {
	fd, ok := t.files[name]
	if !ok {
		if fd, err = unix.Openat(t.dir, name, unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
			t.files[name] = fd
		}
	}
	for err == nil {
		var n int
		if n, err = unix.Pread(fd, t.buf, 0); err == nil && n < len(t.buf) {
			return t.buf[:n], nil
		} else if err == nil {
			t.buf = make([]byte, 4*len(t.buf))
		}
	}
	return nil, fmt.Errorf("read /proc/self/task/%d/%s: %w", t.id, name, err)
}

// Stat is a thread's identity and coarse state.
type Stat struct {
	Name    string
	Running bool   // on a CPU or waiting for one
	Started uint64 // tells it from a later thread with the same id
}

// Stat works even where the kernel refuses Position.
func (t *Thread) Stat() (Stat, error) {
	text, err := t.read("stat")
	if fd, ok := t.files["stat"]; ok { // seldom read twice, so not worth a descriptor
		delete(t.files, "stat")
		_ = unix.Close(fd)
	}
	if err != nil {
		return Stat{}, err
	}
	return parseStat(text)
}

func parseStat(text []byte) (Stat, error) {
	// The name may hold any bytes, parentheses too.
	open, end := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	fields := bytes.Fields(text[end+1:])
	const state, startTime = 0, 19
	if open < 0 || end < open || len(fields) <= startTime {
		return Stat{}, errFormat
	}
	started, err := strconv.ParseUint(string(fields[startTime]), 10, 64)
	return Stat{Name: string(text[open+1 : end]), Running: fields[state][0] == 'R', Started: started}, err
}

// Position is where a thread is.
type Position struct {
	Running bool // on a CPU or waiting for one; nothing else is then known
	Syscall int  // negative if it is blocked outside one, as in a page fault
	Args    [6]uint64
	SP, PC  uint64
}

// Position returns where the thread is.
func (t *Thread) Position() (Position, error) {
	text, err := t.read("syscall")
	if err != nil {
		return Position{}, err
	}
	return parsePosition(text)
}

func parsePosition(text []byte) (p Position, err error) {
	if bytes.HasPrefix(text, []byte("running")) {
		return Position{Running: true}, nil
	}
	number, rest, _ := bytes.Cut(text, []byte(" "))
	if p.Syscall, err = strconv.Atoi(string(number)); err != nil {
		return p, errFormat
	}
	values := make([]uint64, 0, 8)
	for field := range bytes.FieldsSeq(rest) {
		value, err := strconv.ParseUint(string(bytes.TrimPrefix(field, []byte("0x"))), 16, 64)
		if err != nil {
			return p, errFormat
		}
		values = append(values, value)
	}
	args := len(values) - 2
	if args < 0 {
		return p, errFormat
	}
	copy(p.Args[:], values[:args])
	p.SP, p.PC = values[args], values[args+1]
	return p, nil
}

// SwapsSignalMask reports whether the thread waits with a signal mask other
// than the one that it runs with.
func (p Position) SwapsSignalMask() bool {
	switch p.Syscall {
	case unix.SYS_PPOLL:
		return p.Args[3] != 0
	case unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2:
		return p.Args[4] != 0
	case unix.SYS_PSELECT6:
		return p.Args[5] != 0
	}
	return p.Syscall == unix.SYS_RT_SIGSUSPEND || p.Syscall == unix.SYS_RT_SIGTIMEDWAIT
}

// Blocks reports whether the thread blocks a signal, or cannot be asked.
func (t *Thread) Blocks(signal int) bool {
	text, _ := t.read("status")
	_, text, _ = bytes.Cut(text, []byte("\nSigBlk:\t"))
	text, _, _ = bytes.Cut(text, []byte("\n"))
	mask, err := strconv.ParseUint(string(text), 16, 64)
	return err != nil || mask&(1<<(signal-1)) != 0
}

// Delay returns how long the thread has waited for a CPU in all. A wait counts
// once it is over. It is 0 if the kernel keeps no count.
func (t *Thread) Delay() time.Duration {
	text, _ := t.read("schedstat")
	_, text, _ = bytes.Cut(text, []byte(" "))
	text, _, _ = bytes.Cut(text, []byte(" "))
	delay, _ := strconv.ParseInt(string(text), 10, 64)
	return time.Duration(delay)
}

// CPUClock returns the id of a thread's CPU clock, as pthread_getcpuclockid would.
func CPUClock(thread int) int32 { return ^int32(thread)<<3 | 6 }

// CPU returns the CPU time of whichever thread has this one's id, or 0.
func (t *Thread) CPU() time.Duration {
	var ts unix.Timespec
	_ = unix.ClockGettime(CPUClock(t.id), &ts)
	return time.Duration(ts.Nano())
}
