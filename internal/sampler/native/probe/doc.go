// Package probe copies the registers and stack of a running thread.
//
// A timer on the thread's own CPU clock sends it a signal. The kernel delivers
// that on the way back to user code, so unlike a signal sent at will it
// interrupts no system call. The handler only copies; unwinding is done in Go.
// It needs cgo, and is empty except on Linux amd64.
package probe
