package verdict

import (
	"fmt"
	"time"

	"github.com/tailprof/tailprof/report"
)

// waitCount is the separate waits of one cause, as far as the timeline saw them.
type waitCount struct {
	waits                  int
	exact, latest, longest time.Duration
}

// addWait counts an exact interval, which may continue the one before.
func (w *waitCount) addWait(iv report.Interval, continued bool) {
	if !continued {
		w.waits++
	}
	if !continued || iv.Merged > 0 {
		w.latest = 0
	}
	w.waits += iv.Merged
	w.exact += iv.Duration()
	w.latest += iv.Duration() / time.Duration(1+iv.Merged)
	w.longest = max(w.longest, w.latest)
}

// count tells one long wait from many short ones. total includes what only ticks saw.
func (w *waitCount) count(total time.Duration) string {
	if w.waits == 0 {
		return ""
	}
	// A call often waits briefly for something else, such as a connection, as well.
	if w.longest >= w.exact/20*19 {
		switch {
		case w.longest >= total/4*3:
			return ", in one wait"
		case w.longest >= total/3:
			return ", with one wait of at least " + duration(w.longest)
		}
		return ""
	}
	text := fmt.Sprintf(", in %d waits", w.waits)
	if w.exact < total/100*99 {
		text = fmt.Sprintf(", in at least %d waits", w.waits)
	}
	if mean := w.exact / time.Duration(w.waits); w.longest-mean < max(mean/2, w.exact/20) {
		return text + " of about " + duration(mean)
	}
	return text + ", one of them " + duration(w.longest)
}
