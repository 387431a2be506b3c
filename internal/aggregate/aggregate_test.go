package aggregate

import (
	"fmt"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/report"
)

const ms = time.Millisecond

func TestP99NeedsAHistoryAndForgetsTheOld(t *testing.T) {
	var r Route
	add := func(n int, d time.Duration) {
		for range n {
			r.AddNormal(d)
		}
	}
	now := time.Hour
	p99 := func() time.Duration { now += time.Second; return r.P99(now) }
	if add(99, 10*ms); p99() != 0 {
		t.Error("99 requests have a percentile")
	}
	if add(2, 100*ms); p99() < 100*ms || p99() > 125*ms {
		t.Errorf("got %v", p99())
	}
	add(1900, 100*ms)
	for range 20 {
		add(2000, 10*ms)
		p99()
	}
	if p99() > 13*ms {
		t.Errorf("long after, it is still %v", p99())
	}
}

func TestStreamIsSteadyAndNotABurst(t *testing.T) {
	for gap, want := range map[time.Duration]bool{100 * time.Microsecond: false, 100 * ms: true, 600 * ms: false} {
		var r Route
		now := time.Hour
		for range 100 {
			now += gap
			r.AddSlow(now)
		}
		if r.InStream(now) != want || r.InStream(now+5*time.Second) {
			t.Errorf("every %v: %v", gap, !want)
		}
	}
}

func TestNoteNamesARouteAndATime(t *testing.T) {
	var routes Routes
	routes.lookUp(routeKey{route: "other"})
	if name, at := routes.ReadNote(routes.lookUp(routeKey{route: "report"}).Note(time.Hour)); name != "report" || (at-time.Hour).Abs() > ms {
		t.Errorf("%q at %v", name, at)
	}
}

func TestRoomIsKeptForRoutedAndSlowRequests(t *testing.T) {
	gs := NewGroups(8, new(stats.Set))
	for _, c := range []struct {
		routed, slow bool
		want         int
	}{{false, false, 4}, {true, false, 2}, {true, true, 2}} {
		got := 0
		for i := range 10 {
			if gs.Of(fmt.Sprint(c, i), c.routed, c.slow).Key != OverflowKey {
				got++
			}
		}
		if got != c.want {
			t.Errorf("%+v: %d keys", c, got)
		}
	}
}

func TestPeriodHasMeasuredTimeAndBeginsAnew(t *testing.T) {
	gs := NewGroups(8, new(stats.Set))
	g := gs.Of("job", true, false)
	for range 97 {
		g.AddNormal(10 * ms)
	}
	gs.AddBaseline("job", []report.Sample{{Stack: report.Stack{{Func: "a"}}, Value: 3}, {Stack: report.Stack{{Func: "b"}}, Value: 1}})
	for range 3 {
		g.ExpectSlow()
		g.AddUnseenSlow(time.Second)
	}
	got := gs.Rotate().Groups[0]
	p50, _ := got.Durations.Quantile(0.5)
	p99, _ := got.Durations.Quantile(0.99)
	if got.Normal[0].Value != int64(970*ms*3/4) || got.Slow[0].Value != int64(3*time.Second) || (p50-10*ms).Abs() > ms || (p99-time.Second).Abs() > 100*ms {
		t.Errorf("%+v, with percentiles of %v and %v", got, p50, p99)
	}
	if next := gs.Rotate(); len(next.Groups) != 0 {
		t.Errorf("the next has %+v", next.Groups)
	}
}
