package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tailprof/tailprof/e2e/cmd/incidents/scene"
)

type mark int

const (
	right mark = iota
	wrong
	silent
)

var markNames = [...]string{"right", "wrong", "silent"}

// judge marks a victim's entry. To name anyone but the culprit is wrong, and to
// say too little is silent.
func judge(sc scene.Scene, e entry) mark {
	switch {
	case e.Culprit == "" && len(sc.Culprits) > 0:
		return silent
	case e.Culprit != "" && (len(sc.Culprits) == 0 || !containsAny(e.Culprit, append([]string{sc.Function}, sc.Culprits...))):
		return wrong
	}
	for _, words := range sc.Says {
		if !containsAny(e.Culprit+" "+e.Verdict, strings.Split(words, "|")) {
			return silent
		}
	}
	return right
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return part != "" && strings.Contains(text, part) })
}

// row is one line of the table.
type row struct {
	title           string
	victims, listed int
	marked          [len(markNames)][]entry
	probable        int // of the right ones
	withFunction    int // likewise; -1 if the scene has none
	budgetShare     float64
}

func score(sc scene.Scene, victims []string, entries []entry) row {
	r := row{victims: len(victims)}
	if sc.Function == "" {
		r.withFunction = -1
	}
	for _, e := range entries {
		if !slices.Contains(victims, e.TraceID) {
			continue
		}
		m := judge(sc, e)
		r.listed++
		r.marked[m] = append(r.marked[m], e)
		if m == right && e.Probable {
			r.probable++
		}
		if m == right && containsAny(e.Culprit+" "+e.Verdict, []string{sc.Function}) {
			r.withFunction++
		}
	}
	return r
}

func printHeader(out io.Writer) {
	fmt.Fprintln(out, "| Incident | Victims | Listed | Right | Wrong | Silent | Right, with the function | Right, as probable | CPU, of the budget |")
	fmt.Fprintln(out, "|---|--:|--:|--:|--:|--:|--:|--:|--:|")
}

func (r row) print(out io.Writer) {
	fmt.Fprintf(out, "| %s | %d | %d |", r.title, r.victims, r.listed)
	for _, n := range []int{len(r.marked[right]), len(r.marked[wrong]), len(r.marked[silent]), r.withFunction, r.probable} {
		if n < 0 || r.listed == 0 {
			fmt.Fprint(out, " |")
		} else {
			fmt.Fprintf(out, " %.0f%% |", 100*float64(n)/float64(r.listed))
		}
	}
	fmt.Fprintf(out, " %.0f%% |\n", 100*r.budgetShare)
}

func (r row) printExamples(out io.Writer) {
	fmt.Fprintf(out, "\n%s\n", r.title)
	for m, entries := range r.marked {
		if len(entries) > 0 {
			e := entries[len(entries)/2]
			fmt.Fprintf(out, "- %d %s, such as: culprit %q, verdict %q\n", len(entries), markNames[m], e.Culprit, e.Verdict)
		}
	}
}
