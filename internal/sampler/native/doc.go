// Package native samples the threads on which requests run C code. The packages
// below it each do one step; docs/native.md describes the method.
package native

// sourceName is what /status calls native sampling.
const sourceName = "native"

// GapFrame is the name of the frame that stands where unwinding lost calls.
const GapFrame = "[missing frames]"
