//go:build !go1.28 && gc && !tailprof_portable

package label

import "unsafe"

var errNotLinked error

//go:linkname getLabels runtime/pprof.runtime_getProfLabel
func getLabels() unsafe.Pointer

//go:linkname setLabels runtime/pprof.runtime_setProfLabel
func setLabels(unsafe.Pointer)
