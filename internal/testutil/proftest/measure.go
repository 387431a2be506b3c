package proftest

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/report"
)

// Under returns the time of the stacks that have a function whose name holds one of parts.
func Under(p *report.Profile, parts ...string) time.Duration {
	named := func(f *report.Frame) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(f.Func, part) })
	}
	var total int64
	for _, s := range p.Samples {
		if slices.ContainsFunc(s.Stack, named) {
			total += s.Value
		}
	}
	return time.Duration(total)
}

// Near returns an error unless got is within a share of want.
func Near(what string, got, want time.Duration, share float64) error {
	if float64((got - want).Abs()) > share*float64(want) {
		return fmt.Errorf("%s is %v, want %v ± %.0f%%", what, got, want, 100*share)
	}
	return nil
}

// Retry fails the test unless one of a few attempts succeeds. It is only for tests
// whose subject is accuracy in real time, which a busy machine can spoil, and each
// says so. A test of logic waits for an event: see [Rig.Dwell].
func Retry(t testing.TB, attempt func() error) {
	t.Helper()
	var err error
	for range 5 {
		if err = attempt(); err == nil {
			return
		}
		t.Log("attempt failed:", err)
	}
	t.Fatal(err)
}

// Eventually waits until ok returns true.
func Eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !ok(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Spin computes for d.
//
//go:noinline
func Spin(d time.Duration) {
	for end, x := time.Now().Add(d), uint64(1); time.Now().Before(end) || x == 0; {
		for range 10000 {
			x = x*6364136223846793005 + 1442695040888963407
		}
	}
}

// Deep calls f below so many more frames.
//
//go:noinline
func Deep(frames int, f func()) {
	if frames <= 1 {
		f()
	} else {
		Deep(frames-1, f)
	}
}

// Idle keeps n goroutines parked, 15 frames deep, until the test ends.
func Idle(t testing.TB, n int) {
	var parked, gone sync.WaitGroup
	release := make(chan struct{})
	parked.Add(n)
	for range n {
		gone.Go(func() { Deep(10, func() { parked.Done(); <-release }) })
	}
	parked.Wait()
	t.Cleanup(func() { close(release); gone.Wait() })
}
