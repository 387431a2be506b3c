package process

import (
	"fmt"
	"io/fs"
	"time"
)

// threadDelays is how long each thread has waited for one of the machine's CPUs, as Linux counts it.
type threadDelays map[string]time.Duration

// A process has about as many busy threads as CPUs, and its oldest are among them.
const maxThreads = 64

func readDelays(tasks fs.FS) threadDelays {
	threads, _ := fs.ReadDir(tasks, ".")
	delays := threadDelays{}
	for _, thread := range threads[:min(len(threads), maxThreads)] {
		var ran, waited int64
		text, _ := fs.ReadFile(tasks, thread.Name()+"/schedstat")
		if _, err := fmt.Sscan(string(text), &ran, &waited); err == nil {
			delays[thread.Name()] = time.Duration(waited)
		}
	}
	return delays
}

// longestSince returns the most that any one thread has waited since an earlier reading.
func (d threadDelays) longestSince(before threadDelays) (longest time.Duration) {
	for thread, waited := range d {
		longest = max(longest, waited-before[thread])
	}
	return longest
}
