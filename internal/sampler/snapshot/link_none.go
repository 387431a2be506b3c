//go:build go1.28 || !gc || tailprof_portable

package snapshot

import "unsafe"

// Off the fast path, nothing calls these.

func goroutineProfile([]stackRecord, []unsafe.Pointer) (int, bool) { return 0, false }
func expandCalls(_, _ []uintptr) int                               { return 0 }
