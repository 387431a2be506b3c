//go:build go1.28 || !gc || tailprof_portable

package snapshot

import (
	"errors"
	"unsafe"
)

var errNotLinked = errors.New("built with the tag tailprof_portable, or by a Go release that is newer than tailprof")

// With errNotLinked set, nothing calls these.

func getLabels() unsafe.Pointer                                    { return nil }
func setLabels(unsafe.Pointer)                                     {}
func goroutineProfile([]stackRecord, []unsafe.Pointer) (int, bool) { return 0, false }
func expandCalls(_, _ []uintptr) int                               { return 0 }
