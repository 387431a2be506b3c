package explain

import (
	"fmt"
	"slices"
	"time"
)

// separateWaits returns the lengths of the cause's waits, as far as the trace has
// them. A read from a socket is system calls around a wait, so of those two
// states only the one with more time counts.
func (c *cause) separateWaits() (waits []time.Duration) {
	var inSyscalls time.Duration
	for _, p := range c.parts {
		if p.syscall {
			inSyscalls += p.Duration()
		}
	}
	end := time.Duration(-1)
	for _, p := range c.parts {
		if !p.traced || p.syscall != (inSyscalls > c.total/2) {
			continue
		}
		if p.From != end {
			waits = append(waits, 0)
		}
		waits[len(waits)-1], end = waits[len(waits)-1]+p.Duration(), p.To
	}
	return waits
}

// countWaits tells one long wait from many short ones.
func (c *cause) countWaits() string {
	waits := c.separateWaits()
	if len(waits) == 0 || c.call != nil || c.resource != nil {
		return ""
	}
	var counted, sampled time.Duration
	for _, d := range waits {
		counted += d
	}
	for _, p := range c.parts {
		if !p.traced {
			sampled += p.Duration()
		}
	}
	// A call often waits briefly for something else, such as a connection, as well.
	longest := slices.Max(waits)
	if longest >= counted/20*19 {
		switch {
		case longest >= c.total/4*3:
			return ", in one wait"
		case longest >= c.total/3:
			return ", with one wait of at least " + duration(longest)
		}
		return ""
	}
	text := fmt.Sprintf(", in %d waits", len(waits))
	if sampled > c.total/100 {
		text = fmt.Sprintf(", in at least %d waits", len(waits))
	}
	if mean := counted / time.Duration(len(waits)); longest-mean < max(mean/2, counted/20) {
		return text + " of about " + duration(mean)
	}
	return text + ", one of them " + duration(longest)
}
