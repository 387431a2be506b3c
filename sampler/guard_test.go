package sampler_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/tailprof/tailprof/internal/format"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/report"
	"github.com/tailprof/tailprof/sampler"
)

const ms = time.Millisecond

func start(t *testing.T, c sampler.Config) *sampler.Guard {
	t.Helper()
	g, err := sampler.Start(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Stop)
	return g
}

func do(t *testing.T, c sampler.Config, f func(context.Context, *sampler.Guard)) *sampler.Report {
	t.Helper()
	r, err := sampler.Do(t.Context(), c, f)
	if err != nil {
		t.Error(err)
	}
	return r
}

func awaitTicks(g *sampler.Guard, n int) {
	for n += g.Unresolved().Ticks; g.Unresolved().Ticks < n; {
		time.Sleep(ms)
	}
}

// until repeats a step of a workload until check passes on what has been sampled.
func until(t *testing.T, step func(), check func() error) {
	t.Helper()
	for deadline := time.Now().Add(proftest.Patience); ; {
		step()
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Error(err)
			return
		}
	}
}

// retry is only for tests of accuracy in real time, which a busy machine can spoil.
func retry(t *testing.T, check func() error) {
	t.Helper()
	var err error
	for range 8 {
		if err = check(); err == nil {
			return
		}
		t.Log(err)
	}
	t.Error("every try failed")
}

func timeIn(r *sampler.Report, function string) (total time.Duration) {
	for _, s := range r.Samples {
		if slices.ContainsFunc(s.Stack, func(f *report.Frame) bool { return strings.Contains(f.Func, function) }) {
			total += time.Duration(s.Value)
		}
	}
	return total
}

func near(r *sampler.Report, function string, want time.Duration) error {
	if got := timeIn(r, function); (got - want).Abs() > want/8 {
		return fmt.Errorf("%s has %v, want about %v, in\n%v", function, got, want, r)
	}
	return nil
}

func nap(d time.Duration) time.Duration {
	began := time.Now()
	time.Sleep(d)
	return time.Since(began)
}

func spin(d time.Duration) time.Duration {
	began := time.Now()
	for time.Since(began) < d {
		for i := 0; i < 1000; i++ {
			_ = i * i
		}
	}
	return time.Since(began)
}

//go:noinline
func bystander(ctx context.Context) { <-ctx.Done() }

// Retried, since its subject is real time: how exact a guard is.
func TestWallClockTimeMatchesTheWorkload(t *testing.T) {
	go bystander(t.Context())
	retry(t, func() error {
		g := start(t, sampler.Config{})
		napped, spun := nap(300*ms), spin(300*ms)
		g.Stop()
		r := g.Report()
		if r.Frequency != 100 || r.Duration < napped+spun || time.Since(r.Start) < r.Duration-ms || timeIn(r, "(*Guard).run") > 0 {
			t.Fatalf("timing %+v of\n%v", r.Timing, r)
		}
		return cmp.Or(near(r, "_test.nap", napped), near(r, "_test.spin", spun), near(r, "_test.bystander", r.Duration))
	})
}

// Retried, since its subject is real time: how exact the time on the CPU is.
func TestOnCPULeavesOutWaiting(t *testing.T) {
	retry(t, func() error {
		g := start(t, sampler.Config{OnCPU: true})
		nap(100 * ms)
		spun := spin(300 * ms)
		g.Stop()
		r := g.Report()
		if napped := timeIn(r, "_test.nap") + timeIn(r, "testing.(*T).Run"); napped > 0 {
			return fmt.Errorf("%v of waiting in\n%v", napped, r)
		}
		return near(r, "_test.spin", spun)
	})
}

func TestOnCPUNeverExceedsTheProcessors(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	var spinners sync.WaitGroup
	var done atomic.Bool
	for range 8 {
		spinners.Go(func() {
			for !done.Load() {
				spin(ms)
			}
		})
	}
	g := start(t, sampler.Config{OnCPU: true})
	awaitTicks(g, 5)
	g.Stop()
	done.Store(true)
	spinners.Wait()
	if r := g.Report(); timeIn(r, "") > 2*r.Duration || timeIn(r, "_test.spin") == 0 {
		t.Errorf("2 processors for %v gave\n%v", r.Duration, r)
	}
}

func TestDoSeesOnlyItsFuncAndItsChildren(t *testing.T) {
	go bystander(t.Context())
	r := do(t, sampler.Config{}, func(_ context.Context, g *sampler.Guard) {
		var napped time.Duration
		var child sync.WaitGroup
		child.Go(func() {
			until(t, func() { napped += nap(300 * ms) }, func() error {
				r := g.Report()
				return cmp.Or(near(r, "_test.nap", napped), near(r, "WaitGroup).Wait", napped))
			})
		})
		child.Wait()
	})
	if timeIn(r, "bystander") > 0 || timeIn(r, "_test.nap") == 0 {
		t.Errorf("want the child and no other goroutine in\n%v", r)
	}
}

//go:noinline
func first(g *sampler.Guard) { awaitTicks(g, 5) }

//go:noinline
func second(g *sampler.Guard) { awaitTicks(g, 5) }

func TestSeveralGuardsRunBesideTheCPUProfiler(t *testing.T) {
	if err := pprof.StartCPUProfile(io.Discard); err == nil {
		defer pprof.StopCPUProfile()
	}
	whole := start(t, sampler.Config{})
	var outer, inner, other *sampler.Report
	var both sync.WaitGroup
	both.Go(func() {
		outer = do(t, sampler.Config{}, func(ctx context.Context, g *sampler.Guard) {
			inner, _ = sampler.Do(ctx, sampler.Config{}, func(_ context.Context, nested *sampler.Guard) {
				first(g)
				first(nested)
				first(whole)
			})
		})
	})
	both.Go(func() {
		other = do(t, sampler.Config{}, func(_ context.Context, g *sampler.Guard) { second(g); second(whole) })
	})
	both.Wait()
	for name, c := range map[string]struct {
		*sampler.Report
		first, second bool
	}{"whole": {whole.Report(), true, true}, "outer": {outer, true, false}, "inner": {inner, true, false}, "other": {other, false, true}} {
		if timeIn(c.Report, "_test.first") > 0 != c.first || timeIn(c.Report, "_test.second") > 0 != c.second || timeIn(c.Report, "(*Guard).run") > 0 {
			t.Errorf("%s:\n%v", name, c.Report)
		}
	}
}

func goroutines() string {
	var text strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&text, 1)
	return text.String()
}

func TestDoCleansUpAfterAPanic(t *testing.T) {
	pprof.Do(t.Context(), pprof.Labels("host", "kept"), func(ctx context.Context) {
		defer func() {
			if p := recover(); p != "boom" {
				t.Errorf("recovered %v", p)
			}
			if text := goroutines(); !strings.Contains(text, `{"host":"kept"}`) || strings.Contains(text, `"tailprof`) || strings.Contains(text, "(*Guard).loop") {
				t.Error(text)
			}
		}()
		_, _ = sampler.Do(ctx, sampler.Config{}, func(context.Context, *sampler.Guard) { panic("boom") })
	})
}

func TestReportsAtAnyTime(t *testing.T) {
	g := start(t, sampler.Config{Frequency: 500})
	awaitTicks(g, 2)
	early := g.Report()
	text := early.String()
	awaitTicks(g, 2)
	g.Stop()
	g.Stop()
	final := g.Report()
	if early.String() != text || final.Ticks <= early.Ticks || timeIn(final, "") <= timeIn(early, "") || g.Report().Timing != final.Timing {
		t.Errorf("early:\n%v\nfinal:\n%v", early, final)
	}
}

func TestUnresolvedAddressesNameTheSameCode(t *testing.T) {
	go bystander(t.Context())
	g := start(t, sampler.Config{})
	awaitTicks(g, 3)
	u := g.Unresolved()
	var want time.Duration
	for _, s := range u.Samples {
		for frames, more := runtime.CallersFrames(s.PCs), true; more; {
			var f runtime.Frame
			if f, more = frames.Next(); strings.HasSuffix(f.Function, ".bystander") {
				want += s.Time
			}
		}
	}
	if r := u.Resolve(); want == 0 || timeIn(r, ".bystander") != want || r.Timing != u.Timing {
		t.Errorf("want %v in\n%v", want, r)
	}
}

func TestBlocklistAndRewrite(t *testing.T) {
	go bystander(t.Context())
	plain := start(t, sampler.Config{})
	g := start(t, sampler.Config{Blocklist: []string{"bystander"}, Rewrite: func(s *report.Sample) {
		s.Group = "all"
		for _, f := range s.Stack {
			f.Func = strings.ReplaceAll(f.Func, "awaitTicks", "renamed")
			if f.Func == "testing.(*M).Run" {
				s.Value = 0
			}
		}
	}})
	awaitTicks(g, 3)
	awaitTicks(plain, 3)
	r := g.Report()
	if timeIn(r, "bystander")+timeIn(r, "awaitTicks")+timeIn(r, "(*M).Run") > 0 || timeIn(r, "renamed") == 0 || r.Samples[0].Group != "all" {
		t.Errorf("with them:\n%v", r)
	}
	if r := plain.Report(); timeIn(r, "bystander") == 0 || timeIn(r, "(*M).Run") == 0 || timeIn(r, "renamed") > 0 {
		t.Errorf("without them:\n%v", r)
	}
}

//go:noinline
func descend(ctx context.Context, depth int, arrived func()) {
	if depth > 0 {
		descend(ctx, depth-1, arrived)
		return
	}
	arrived()
	<-ctx.Done()
}

// crowd parks n goroutines, at so many different depths, until the test ends.
func crowd(t *testing.T, n, depths int) {
	var arrived, gone sync.WaitGroup
	arrived.Add(n)
	for i := range n {
		gone.Go(func() { descend(t.Context(), i%depths, arrived.Done) })
	}
	arrived.Wait()
	t.Cleanup(gone.Wait)
}

func TestPastMaxStacksDetailIsLostButNotTime(t *testing.T) {
	crowd(t, 200, 20)
	g := start(t, sampler.Config{MaxStacks: 10, Blocklist: []string{"testing."}, MaxCPU: 1})
	until(t, func() { awaitTicks(g, 20) }, func() error {
		r := g.Report()
		return near(r, "", 200*r.Duration)
	})
	g.Stop()
	if r, n := g.Report(), len(g.Unresolved().Samples); n > 10+4 || !strings.Contains(r.String(), "did not fit in Config.MaxStacks") {
		t.Errorf("%d stacks in\n%v", n, r)
	}
}

func TestDeepStacksAreMarked(t *testing.T) {
	crowd(t, 200, 200)
	g := start(t, sampler.Config{})
	awaitTicks(g, 1)
	if r := g.Report(); timeIn(r, report.TruncatedFrame) == 0 {
		t.Error(r)
	}
}

func TestMaxCPUThinsOutTheSnapshots(t *testing.T) {
	crowd(t, 500, 200)
	g := start(t, sampler.Config{Frequency: 1000, MaxCPU: 0.0001})
	awaitTicks(g, 1)
	nap(300 * ms)
	g.Stop()
	if r := g.Report(); r.Ticks > 3 || !strings.Contains(r.String(), "to stay within Config.MaxCPU") {
		t.Errorf("%d ticks, notes %q", r.Ticks, r.Notes)
	}
}

func TestAnEmptyReportSaysWhy(t *testing.T) {
	// Even the briefest guard may get a snapshot in. One that never began cannot.
	brief := do(t, sampler.Config{Frequency: 1}, func(context.Context, *sampler.Guard) {})
	for _, r := range []*sampler.Report{brief, new(sampler.Guard).Report()} {
		if strings.Contains(r.String(), "No snapshot was taken") != (r.Ticks == 0) {
			t.Errorf("after %d ticks:\n%v", r.Ticks, r)
		}
	}
}

func TestEveryFormat(t *testing.T) {
	r := do(t, sampler.Config{}, func(_ context.Context, g *sampler.Guard) { first(g) })
	for _, name := range format.Names() {
		var out bytes.Buffer
		if err := r.Write(&out, name); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if name == "pprof" {
			p, err := profile.Parse(&out)
			if err != nil || p.DurationNanos != int64(r.Duration) || p.TimeNanos != r.Start.UnixNano() {
				t.Fatalf("%v, %v", p, err)
			}
			out.WriteString(p.String())
		}
		if !strings.Contains(out.String(), "first") {
			t.Errorf("%s lacks the function", name)
		}
	}
	if err := r.Write(io.Discard, "png"); !strings.Contains(fmt.Sprint(err), "want one of pprof") {
		t.Error(err)
	}
}

func TestInvalidConfigNamesTheField(t *testing.T) {
	for field, c := range map[string]sampler.Config{
		"Frequency is -1": {Frequency: -1}, "Frequency is 10001": {Frequency: 10_001},
		"MaxCPU": {MaxCPU: math.NaN()}, "MaxStacks": {MaxStacks: -1}, "Blocklist": {Blocklist: []string{""}},
	} {
		_, err := sampler.Start(c)
		_, doErr := sampler.Do(t.Context(), c, nil)
		if !strings.Contains(fmt.Sprint(err), "Config."+field) || doErr == nil {
			t.Errorf("%s: %v, %v", field, err, doErr)
		}
	}
}
