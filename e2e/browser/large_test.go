package browser

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
	"github.com/tailprof/tailprof/report"
)

// largeTab returns a tab on a server whose one file is a call tree of 50,000
// nodes, up to 60 deep, among 5,000 functions of which none is folded away.
func largeTab(t testing.TB) *tab {
	random := rand.New(rand.NewPCG(1, 2))
	frames := make([]*report.Frame, 5000)
	for i := range frames {
		frames[i] = &report.Frame{Func: fmt.Sprintf("example.com/app/pkg%d.function%d", i%80, i), File: fmt.Sprintf("app/file%d.go", i%300), Line: i}
	}
	type edge struct{ parent, frame int }
	seen := map[edge]bool{}
	stacks := []report.Stack{{frames[0]}}
	profile := &report.Profile{Unit: report.Nanoseconds}
	for len(stacks) < 50_000 {
		e := edge{len(stacks) - 1, random.IntN(len(frames))}
		if random.IntN(3) == 0 {
			e.parent = random.IntN(len(stacks))
		}
		if seen[e] || len(stacks[e.parent]) >= 60 {
			continue
		}
		seen[e] = true
		stack := append(slices.Clone(stacks[e.parent]), frames[e.frame])
		stacks = append(stacks, stack)
		profile.Samples = append(profile.Samples, report.Sample{Stack: stack, State: report.Running, Value: 1e6 + random.Int64N(1e7)})
	}
	c, _ := webtest.Config()
	c.Documents = []*document.Document{{Title: "large", Profile: profile}}
	return newTab(t, serve(t, web.New(c)))
}

// painted is a script that resolves once what was just drawn is on the screen.
const painted = `new Promise(done => requestAnimationFrame(() => setTimeout(done)))`

func TestLargeProfileDrawsABoundedNumberOfBoxes(t *testing.T) {
	b := largeTab(t)
	b.open("/profiles/files/1")
	if boxes := b.count(".box"); boxes < 400 || boxes > 1100 || b.count(".box.crowd") == 0 {
		t.Errorf("%d boxes, %d of them crowds", boxes, b.count(".box.crowd"))
	}
	b.screenshot("large")
	eval[bool](b, `document.querySelector(".box.crowd").click(); true`)
	b.wantSpan("#flame", ".box.picked", "function", 0, 1)
}

// BenchmarkLargeProfile reports the time from asking for a page of 50,000 nodes
// to its first full paint, and from a click to the paint of the zoomed graph.
func BenchmarkLargeProfile(b *testing.B) {
	page := largeTab(b)
	var load, draw, zoom, slowestZoom, zooms float64
	for b.Loop() {
		page.open("/profiles/files/1")
		times := eval[[]float64](page, painted+`.then(() => [performance.now(), performance.getEntriesByType("navigation")[0].responseEnd])`)
		load, draw = load+times[0], draw+times[0]-times[1]
		// Into ever narrower boxes, and out to the whole, which costs the most.
		for _, index := range []int{2, 0, 10, 0, 40, 0, 200, 0} {
			took := eval[float64](page, fmt.Sprintf(`{
				const start = performance.now();
				document.querySelectorAll(".box")[%d].click();
				%s.then(() => performance.now() - start)
			}`, index, painted))
			zoom, slowestZoom, zooms = zoom+took, max(slowestZoom, took), zooms+1
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(load/float64(b.N), "ms/load")
	b.ReportMetric(draw/float64(b.N), "ms/draw")
	b.ReportMetric(zoom/zooms, "ms/zoom")
	b.ReportMetric(slowestZoom, "ms/slowest-zoom")
}
