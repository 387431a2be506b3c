package capture

import (
	"context"
	"log/slog"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/aggregate"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/sampler/budget"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/incident"
)

type countingStore struct {
	store.Store
	requests int64
}

func (s *countingStore) SaveCounts(counts []incident.Count) error {
	for _, c := range counts {
		s.requests += int64(c.Requests)
	}
	return nil
}

// overdue is a context whose deadline has come, but that never ends.
type overdue struct{ context.Context }

func (overdue) Deadline() (time.Time, bool) { return time.Now(), true }

// awaitBlocked waits until so many goroutines that Close started wait for a mutex.
func awaitBlocked(t *testing.T, want int) {
	t.Helper()
	dump := make([]byte, 1<<20)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		blocked := 0
		for g := range strings.SplitSeq(string(dump[:runtime.Stack(dump, true)]), "\n\n") {
			if strings.Contains(g, "[sync.Mutex.Lock") && strings.Contains(g, "(*Pipeline).Close") {
				blocked++
			}
		}
		if blocked == want {
			return
		}
	}
	t.Fatalf("gave up waiting until %d goroutines are blocked", want)
}

func TestCloseCountsTheLastDropsBeforeItSavesTheCounts(t *testing.T) {
	const queued = 3
	set, saved := new(stats.Set), new(countingStore)
	p := &Pipeline{
		Config: Config{Store: saved, Groups: aggregate.NewGroups(1, set), Budget: budget.New(1)},
		log:    newLimitedLog(slog.New(slog.DiscardHandler), set, ""), stop: make(chan struct{}), dropped: new(atomic.Int64),
	}
	for range queued {
		p.queue.add(&pending{request: new(request.Request), group: new(aggregate.Group), done: make(chan struct{})})
	}

	// The last worker ends when Close has emptied the queue, but counted nothing yet.
	p.counts.mu.Lock()
	p.workers.Add(1)
	closed := make(chan error)
	go func() { closed <- p.Close(overdue{t.Context()}, func(context.Context) {}) }()
	awaitBlocked(t, 1)
	p.workers.Done()
	awaitBlocked(t, 2)
	if p.rotating.TryLock() {
		p.rotating.Unlock()
	} else {
		t.Error("the counts are being saved already")
	}
	p.counts.mu.Unlock()

	if err := <-closed; err != nil || saved.requests != queued {
		t.Errorf("%d of %d drops were saved: %v", saved.requests, queued, err)
	}
}
