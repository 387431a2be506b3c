// Package svg draws a flame graph that stands alone. Each box has a tooltip, and
// where scripts may run, a click zooms and there is a search.
package svg

import (
	"bufio"
	"cmp"
	_ "embed"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"

	"github.com/tailprof/tailprof/internal/format/calltree"
	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/report"
)

// The range of a picture's width, in pixels. One outside it is brought into it.
const (
	MinWidth     = 200
	MaxWidth     = 20_000
	DefaultWidth = 1200
)

const (
	margin      = 10
	rowHeight   = 17
	lineHeight  = 18
	charWidth   = 7.25 // of a monospaced font at 12 pixels
	minBox      = 0.2  // narrower boxes are left out
	maxCaption  = 16   // lines
	searchWidth = 90
)

//go:embed zoom.js
var script string

// Write draws d with its root at the top. In a comparison the boxes have the
// widths of d.Profile, and are red where it has more than the base and blue
// where it has less.
func Write(w io.Writer, d *document.Document) error {
	width := min(max(cmp.Or(d.Width, DefaultWidth), MinWidth), MaxWidth)
	root := calltree.Build(d.Stacks(d.Profile), d.Stacks(d.Base), document.FrameName)
	root.Name = "all"
	g := &graph{Document: d, out: bufio.NewWriter(w), root: root, span: float64(width - 2*margin)}
	caption := wrap(g.caption(), int(g.span/charWidth))
	g.top = 2*margin + lineHeight*(1+len(caption))
	if root.Total > 0 {
		g.layOut(root, 0, 0)
	}

	height := g.top + g.rows*rowHeight + margin
	title := cmp.Or(d.Title, "Flame graph")
	fmt.Fprintf(g.out, `<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="ui-monospace,Menlo,Consolas,monospace" font-size="12" fill="#111" data-layout="%d %g %g">
<title>%s</title>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="%d" y="%d" font-size="15" font-weight="bold">%s</text>
<text id="search" x="%d" y="%d" text-anchor="end" text-decoration="underline"></text>
`, width, height, margin, g.span, charWidth, escape(title),
		margin, margin+14, escape(fit(title, (g.span-searchWidth)*12/15)), width-margin, margin+14)
	for i, line := range caption {
		fmt.Fprintf(g.out, `<text x="%d" y="%d" fill="#444">%s</text>`+"\n", margin, margin+14+lineHeight*(i+1), escape(line))
	}
	for _, b := range g.boxes {
		g.draw(b)
	}
	fmt.Fprintf(g.out, "<script type=\"text/javascript\"><![CDATA[\n%s]]></script>\n</svg>\n", script)
	return g.out.Flush()
}

type graph struct {
	*document.Document
	out   *bufio.Writer
	root  *calltree.Node
	span  float64 // the root's width
	top   int     // of the root's box
	rows  int
	boxes []box

	largestChange int64
}

type box struct {
	*calltree.Node
	x, width float64
	row      int
}

func (g *graph) caption() []string {
	lines := []string{g.Context(), g.Summary}
	if g.Report != nil {
		lines = append(lines, g.Report.Verdict)
	}
	if g.root.Total <= 0 {
		lines = append(lines, "This profile has no samples.")
	}
	if g.Base != nil {
		lines = append(lines, fmt.Sprintf("%s against %s in the base. Red is more than in the base, blue is less.",
			g.Amount(g.root.Total), g.Amount(g.root.Base.Total)))
		if gone := onlyInBase(g.root); gone > 0 {
			lines = append(lines, fmt.Sprintf("Stacks that only the base has (%s) are not drawn.", g.Amount(gone)))
		}
	}
	return slices.DeleteFunc(slices.Concat(lines, g.Notes, []string{g.Caveat()}), func(line string) bool { return line == "" })
}

func onlyInBase(n *calltree.Node) int64 {
	if n.Total == 0 {
		return n.Base.Total
	}
	var sum int64
	for _, child := range n.Children {
		sum += onlyInBase(child)
	}
	return sum
}

func (g *graph) layOut(n *calltree.Node, before int64, row int) {
	scale := g.span / float64(g.root.Total)
	b := box{n, margin + float64(before)*scale, float64(n.Total) * scale, row}
	if b.width < minBox {
		return
	}
	g.boxes, g.rows = append(g.boxes, b), max(g.rows, row+1)
	g.largestChange = max(g.largestChange, n.Total-n.Base.Total, n.Base.Total-n.Total)
	for _, child := range n.Children {
		g.layOut(child, before, row+1)
		before += child.Total
	}
}

func (g *graph) draw(b box) {
	tip := fmt.Sprintf("%s (%s, %s", b.Name, g.Amount(b.Total), document.Percent(b.Total, g.root.Total))
	fill := packageColor(b.Frame)
	if g.Base != nil {
		tip += "; base " + g.Amount(b.Base.Total)
		fill = changeColor(b.Total-b.Base.Total, g.largestChange)
	}
	tip = escape(tip + ")")
	// A box merges a function's lines, so it can name only the file.
	if b.Frame != nil && b.Frame.File != "" {
		tip += "\n" + escape(b.Frame.File)
	}
	y := g.top + b.row*rowHeight
	fmt.Fprintf(g.out, `<g data-name="%s" data-start="%.9f" data-size="%.9f">`, escape(b.Name), (b.x-margin)/g.span, b.width/g.span)
	fmt.Fprintf(g.out, `<title>%s</title><rect x="%.2f" y="%d" width="%.2f" height="%d" fill="%s" stroke="#fff" stroke-width="%.2f"/>`,
		tip, b.x, y, b.width, rowHeight-1, fill, min(0.5, b.width/4))
	fmt.Fprintf(g.out, `<text x="%.2f" y="%d">%s</text></g>`+"\n", b.x+3, y+12, escape(label(b.Name, b.Frame, b.width-6)))
}

// label drops the folders of a Go package's path before it cuts the name.
func label(name string, f *report.Frame, width float64) string {
	if full := fit(name, width); full == document.Printable(name) || f == nil || f.File == "" {
		return full
	}
	return fit(document.ShortName(f), width)
}

func fit(text string, width float64) string {
	runes, room := []rune(document.Printable(text)), int(width/charWidth)
	switch {
	case len(runes) <= room:
		return string(runes)
	case room < 3:
		return ""
	}
	return string(runes[:room-1]) + "…"
}

func wrap(paragraphs []string, columns int) []string {
	var lines []string
	for _, paragraph := range paragraphs {
		line := ""
		for _, word := range strings.Fields(document.Printable(paragraph)) {
			if line != "" && len([]rune(line+word)) >= columns {
				lines, line = append(lines, line), ""
			}
			line = strings.TrimSpace(line + " " + word)
		}
		lines = append(lines, line)
	}
	if len(lines) > maxCaption {
		lines = append(lines[:maxCaption-1], "…")
	}
	return lines
}

func escape(text string) string { return html.EscapeString(document.Printable(text)) }
