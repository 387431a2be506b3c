package explain

import (
	"fmt"
	"time"

	"github.com/tailprof/tailprof/internal/stack"
)

// judge finds the holders, and says in one line where the time went.
func (b *builder) judge(p *criticalPath) {
	rep, causes := b.rep, b.causesOf(p)
	top, holder := causes[0], ""
	var client time.Duration
	for _, c := range causes {
		if c.kind == stack.SlowUpload || c.kind == stack.SlowReader {
			client += c.total
		}
		if len(rep.Blames) < maxBlames && c.total >= max(time.Millisecond, rep.Duration/50) {
			if blame, ok := b.blameByTrace(c); ok {
				if rep.Blames = append(rep.Blames, blame); c == top {
					holder = b.heldBy(c, blame)
				}
			}
		}
	}
	rep.ClientSlow = client > rep.Duration/2

	rep.Cause = top.describe()
	rep.Verdict = fmt.Sprintf("%s of %s %s%s%s", duration(top.total), duration(rep.Duration), rep.Cause, top.countWaits(), holder)
	switch {
	case len(causes) == 1 && top.kind == stack.Unobserved:
		rep.Verdict += ": no sample saw its handler"
		b.note("No sample fell within this request: it was too short, or the CPU budget was spent. /status shows the rate achieved.")
	case len(causes) > 1 && (top.total < rep.Duration/2 || top.kind == stack.Unobserved || top.kind == stack.Stalled):
		rep.Verdict += fmt.Sprintf("; %s %s", duration(causes[1].total), causes[1].describe())
	}
	if throttled := rep.Process.Throttled; throttled >= rep.Duration/10 && throttled > 0 {
		rep.Verdict += "; the cgroup's CPU quota was throttling the process"
	}
	if top.kind == stack.Computing && top.site != nil {
		rep.Cause = fmt.Sprintf("%s in %s", top.kind, function(top.site)) // the hottest line varies
	}
}
