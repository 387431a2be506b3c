//go:build !go1.28 && gc && !tailprof_portable

package snapshot

import "unsafe"

//go:linkname goroutineProfile runtime.pprof_goroutineProfileWithLabels
func goroutineProfile([]stackRecord, []unsafe.Pointer) (n int, ok bool)

// expandCalls adds inlined calls to return addresses, and leaves out wrappers.
//
//go:linkname expandCalls runtime.pprof_fpunwindExpand
func expandCalls(frames, calls []uintptr) int
