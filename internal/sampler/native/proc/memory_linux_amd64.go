package proc

import (
	"encoding/binary"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

var pid = sync.OnceValue(os.Getpid)

// Memory reads any address: where a load would fault, it reads less.
type Memory struct{}

// Read fills as much of p as is readable at addr, and returns how much.
func (Memory) Read(p []byte, addr uint64) int {
	n, _ := read(p, addr)
	return n
}

// Word returns the 8 bytes at addr.
func (m Memory) Word(addr uint64) (uint64, bool) {
	var word [8]byte
	n := m.Read(word[:], addr)
	return binary.LittleEndian.Uint64(word[:]), n == len(word)
}

// CheckMemory returns the reason why Memory can read nothing, if so.
func CheckMemory() error {
	_, err := read(make([]byte, 1), uint64(uintptr(unsafe.Pointer(&pid))))
	return os.NewSyscallError("process_vm_readv", err)
}

func read(p []byte, addr uint64) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	local := []unix.Iovec{{Base: &p[0], Len: uint64(len(p))}}
	n, err := unix.ProcessVMReadv(pid(), local, []unix.RemoteIovec{{Base: uintptr(addr), Len: len(p)}}, 0)
	return max(n, 0), err
}
