package proc

import (
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestReadStopsAtAnUnreadablePage(t *testing.T) {
	size := os.Getpagesize()
	pages, err := unix.Mmap(-1, 0, 2*size, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil || unix.Mprotect(pages[size:], unix.PROT_NONE) != nil {
		t.Fatal(err)
	}
	defer unix.Munmap(pages) //nolint:errcheck // the test is over
	end := uint64(uintptr(unsafe.Pointer(&pages[size])))
	if n := (Memory{}).Read(make([]byte, 100), end-10); n != 10 {
		t.Errorf("read %d bytes", n)
	}
	if _, ok := (Memory{}).Word(end); ok {
		t.Error("read an unreadable word")
	}
}

const (
	inRead  = "0 0x3 0x10 0x20 0x0 0x0 0x0 0x7ffd0 0x7f190\n"
	inFault = "-1 0x7ffd0 0x7f190\n"
	stat    = "12 (a) S (b) R 1 12 12 0 -1 4194304 1 0 0 0 0 0 0 0 20 0 1 0 777 1 1\n"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Position{
		"running\n": {Running: true},
		inRead:      {Args: [6]uint64{3, 0x10, 0x20}, SP: 0x7ffd0, PC: 0x7f190},
		inFault:     {Syscall: -1, SP: 0x7ffd0, PC: 0x7f190},
	} {
		if got, err := parsePosition([]byte(text)); got != want || err != nil {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
	if got, err := parseStat([]byte(stat)); got != (Stat{"a) S (b", true, 777}) || err != nil {
		t.Errorf("%+v, %v", got, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{inRead, inFault, stat} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if p, _ := parsePosition(text); p.Running && p.PC != 0 {
			t.Errorf("%+v", p)
		}
		if s, _ := parseStat(text); len(s.Name) > len(text) {
			t.Errorf("%+v", s)
		}
	})
}
