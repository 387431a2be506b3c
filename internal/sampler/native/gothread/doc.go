// Package gothread finds the thread on which a goroutine's cgo call runs.
//
// Go has no API for that, so it reads the runtime's list of threads. It links
// to no private symbol and writes nothing: it measures where the fields are, on
// goroutines and threads of its own, and refuses to work unless exactly one
// layout fits. It is empty except on Linux amd64.
package gothread
