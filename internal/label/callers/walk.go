//go:build amd64 && !go1.28 && gc && !tailprof_portable

package callers

// walk follows the frame pointers from its caller's frame, and returns how many
// return addresses it found. It stops where a pointer leaves the goroutine's
// stack, as in a callback from C. It is in assembly, so the stack cannot move.
//
//go:noescape
func walk(pcs *[maxDepth]uintptr) int
