package process

import (
	"fmt"
	"io/fs"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
)

func TestLatenessIsAStallOnlyIfNoThreadWasInTheKernelsQueue(t *testing.T) {
	defer func(was fs.FS) { tasks = was }(tasks)
	waited := func(d time.Duration) {
		tasks = fstest.MapFS{"1/schedstat": {Data: []byte("5 7 1\n")}, "2/schedstat": {Data: fmt.Appendf(nil, "5 %d 1\n", time.Hour+d)}}
	}
	for name, c := range map[string]struct {
		late, queued time.Duration
		want         int
	}{
		"stopped":        {time.Second, 100 * time.Millisecond, 1},
		"a busy machine": {time.Second, 900 * time.Millisecond, 0},
		"a late timer":   {100 * time.Millisecond, 0, 0},
	} {
		w := &Watch{delaysAt: -time.Hour}
		waited(0)
		w.Update()
		waited(c.queued)
		late := evidence.Range{From: clock.Now() - c.late, To: clock.Now()}
		w.loop.late = []evidence.Range{late}
		if got := w.During(late).Stalls; len(got) != c.want {
			t.Errorf("%s: stalls %v", name, got)
		}
	}
}
