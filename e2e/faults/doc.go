// Package faults tests tailprof in storms and on a failing machine, through its
// public API. The sizes that take long are behind a flag, which also compares CPU times:
//
//	go test -v ./faults -full
package faults
