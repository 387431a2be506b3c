package svg_test

import (
	"bytes"
	"encoding/xml"
	"slices"
	"strings"
	"testing"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/svg"
	"github.com/tailprof/tailprof/internal/testutil/formattest"
	"github.com/tailprof/tailprof/report"
)

type rect struct {
	X     float64 `xml:"x,attr"`
	Y     float64 `xml:"y,attr"`
	Width float64 `xml:"width,attr"`
	Fill  string  `xml:"fill,attr"`
}

type picture struct {
	Width   int      `xml:"width,attr"`
	Height  float64  `xml:"height,attr"`
	Title   string   `xml:"title"`
	Caption []string `xml:"text"`
	Boxes   []struct {
		Tip  string `xml:"title"`
		Rect rect   `xml:"rect"`
	} `xml:"g"`
}

func draw(t *testing.T, d *document.Document) (p picture, boxes map[string]rect) {
	t.Helper()
	var buf bytes.Buffer
	if err := svg.Write(&buf, d); err != nil {
		t.Fatal(err)
	}
	if err := xml.Unmarshal(buf.Bytes(), &p); err != nil {
		t.Fatal(err)
	}
	boxes = map[string]rect{}
	for _, b := range p.Boxes {
		boxes[b.Tip] = b.Rect
	}
	return p, boxes
}

func counts(values map[string]int64) *report.Profile {
	p := &report.Profile{Unit: report.Count}
	for stack, v := range values {
		p.Samples = append(p.Samples, report.Sample{Stack: formattest.Stack(strings.Fields(stack)...), Value: v})
	}
	return p
}

func TestBoxesAreAsWideAsTheirShare(t *testing.T) {
	p, boxes := draw(t, &document.Document{Title: "A & B", Width: 420, Profile: counts(map[string]int64{"main a": 1, "main b": 2, "main": 1})})
	if p.Width != 420 || p.Title != "A & B" || len(boxes) != 4 {
		t.Fatalf("%+v", p)
	}
	all, a, b := boxes["all (4 samples, 100.0%)"], boxes["a (1 sample, 25.0%)"], boxes["b (2 samples, 50.0%)"]
	if all.Width != 400 || a.X != all.X || a.Width != 100 || b.X != all.X+100 || b.Width != 200 || a.Y != b.Y || a.Y <= all.Y || b.Y+16 > p.Height {
		t.Errorf("%+v", p)
	}
}

func TestComparisonIsRedWhereThereIsMore(t *testing.T) {
	p, boxes := draw(t, &document.Document{
		Profile: counts(map[string]int64{"more": 3, "less": 1}),
		Base:    counts(map[string]int64{"more": 1, "less": 2, "gone": 5}),
	})
	more, less := boxes["more (3 samples, 75.0%; base 1 sample)"], boxes["less (1 sample, 25.0%; base 2 samples)"]
	if !strings.HasPrefix(more.Fill, "#ff") || !strings.HasSuffix(less.Fill, "ff") || more.Fill == less.Fill {
		t.Errorf("%+v", boxes)
	}
	if !slices.Contains(p.Caption, "Stacks that only the base has (5 samples) are not drawn.") {
		t.Errorf("%q", p.Caption)
	}
}

func TestEmptyProfileSaysSo(t *testing.T) {
	if p, boxes := draw(t, &document.Document{Profile: counts(nil)}); len(boxes) > 0 || !slices.Contains(p.Caption, "This profile has no samples.") {
		t.Errorf("%+v", p)
	}
}
