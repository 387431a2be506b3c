package browser

import (
	"math"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
	"github.com/tailprof/tailprof/report"
)

func TestTimelineShowsEachLaneInPlace(t *testing.T) {
	b := shopTab(t)
	b.open(checkoutPage)
	b.wantText("#timeline .names", "critical path handler #71 shop.reserve #72 shop.sendMail #73")
	b.wantSpan(".plot", ".handler .piece.running", "", 0, 0.1)
	b.wantSpan(".plot", ".handler .piece.blocked", "shop.saveOrder", 0.1, 0.7)
	b.wantSpan(".plot", ".child .piece", "shop.sendMail", 0.7, 0.8)
	b.wantSpan(".plot", ".piece.phase", "INSERT orders", 0.1, 0.7)
	b.wantSpan(".plot", ".piece.source-exact", "", 0.1, 1)
	b.wantSpan(".plot", ".threshold", "", 0.05, 0.05)
	b.hover(".handler .piece", "shop.saveOrder")
	b.wantText(".tooltip", "blocked: select", "6 s, from 1 s to 7 s", "exact", "sql.(*DB).conn", "shop.saveOrder orders.go:88")
}

func TestTimelineRangeFiltersTheFlameGraph(t *testing.T) {
	b := shopTab(t)
	b.open(checkoutPage)
	plot := b.reach(".plot", "")
	b.drag(plot.at(0.6), plot.at(1.01))
	b.wantSpan(".plot", ".selection", "", 0.6, 1)
	b.wantBox("shop.reserve", 0, 0.75)
	b.wantBox("shop.saveOrder", 0.75, 1)

	b.click("#zoom-in", "")
	b.reopen()
	b.wantSpan(".plot", ".child .piece", "shop.sendMail", 0.25, 0.5)
	b.wantBox("shop.reserve", 0, 0.75)

	b.click("#zoom-reset", "")
	b.wantBox("shop.saveOrder", 0, 0.6)
	before := b.reach(".handler .piece.running", "")
	b.must(b.driver.mouse(true, before.at(0.2)))
	b.wantBox("shop.price", 0, 1)
	if after := b.rect(".handler .piece.running", ""); math.Abs(after.Y-before.Y) > 1 {
		t.Errorf("the timeline moved from y=%v to %v under the pointer", before.Y, after.Y)
	}

	b.focus("#timeline")
	b.press("0+" + kb.ArrowRight + kb.Enter) // 3.5 s to 8.5 s
	b.wantBox("shop.saveOrder", 0, 0.7)
}

func TestOneLongWaitAndManyShortOnesLookDifferent(t *testing.T) {
	c, store := webtest.Config()
	stack := report.Stack{{Func: "main.poll", File: "main.go", Line: 7}}
	one := webtest.Simple("0000000000000001", "one", 0, 10*time.Second, "sleeping", stack)
	many := webtest.Simple("0000000000000002", "many", 0, 10*time.Second, "sleeping", stack)
	many.Critical = nil
	for at := time.Duration(0); at < many.Duration; at += 100 * time.Millisecond {
		many.Critical = append(many.Critical, report.Interval{Start: at, End: at + 100*time.Millisecond, Stack: stack, State: report.Blocked, Source: report.Exact})
	}
	many.Lanes[0].Intervals = many.Critical
	b := newTab(t, serve(t, web.New(c)))
	for r, want := range map[*report.Report]int{one: 1, many: 100} {
		if err := store.SaveReport(r); err != nil {
			t.Fatal(err)
		}
		b.open("/profiles/requests/" + r.ID)
		b.wantCount(".handler .piece.wide", want)
	}
}
