// Package folded reads and writes folded stacks: a line for each stack, with
// semicolons between its frames and then a count.
package folded

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/tailprof/tailprof/internal/format/calltree"
	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/report"
)

// Write writes d's stacks in the order of their names. A comparison has two
// counts on each line, the base's first, as flamegraph.pl expects.
func Write(w io.Writer, d *document.Document) error {
	out := bufio.NewWriter(w)
	calltree.Build(d.Stacks(d.Profile), d.Stacks(d.Base), frameText).Walk(func(path []*calltree.Node) {
		leaf := path[len(path)-1]
		if leaf.Self == 0 && leaf.Base.Self == 0 {
			return
		}
		if len(path) == 1 && leaf.Name[0] == '#' {
			fmt.Fprint(out, "_") // or it would be a comment
		}
		for _, n := range path[:len(path)-1] {
			fmt.Fprint(out, n.Name, ";")
		}
		fmt.Fprint(out, leaf.Name)
		if d.Base != nil {
			fmt.Fprintf(out, " %d", leaf.Base.Self)
		}
		fmt.Fprintf(out, " %d\n", leaf.Self)
	})
	return out.Flush()
}

// frameText keeps a name from being taken for two frames, a count or a comment.
// The format has no escapes, so such names change.
func frameText(f *report.Frame) string {
	text := strings.TrimSpace(strings.ReplaceAll(document.Printable(document.FrameName(f)), ";", ":"))
	if text == "" {
		return "_"
	}
	if rest, last := cutLastWord(text); rest != "" && looksNumeric(last) {
		text = rest + "_" + last
	}
	if rest, ok := strings.CutPrefix(text, "#"); ok && (rest == "" || rest[0] == ' ') {
		text = "#_" + strings.TrimSpace(rest)
	}
	return text
}
