//go:build go1.28 || !gc || tailprof_portable

package label

import (
	"errors"
	"unsafe"
)

var errNotLinked = errors.New("built with the tag tailprof_portable, or by a Go release that is newer than tailprof")

// With errNotLinked set, nothing calls these.

func getLabels() unsafe.Pointer { return nil }
func setLabels(unsafe.Pointer)  {}
