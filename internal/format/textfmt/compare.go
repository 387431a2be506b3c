package textfmt

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/report"
)

func (p *page) comparison(d *document.Document) {
	total, base := d.Profile.Total(), d.Base.Total()
	p.line("%s", cmp.Or(d.Title, "Comparison"))
	p.table("l", facts{{"total", p.amount(total)}, {"base", p.amount(base)}, {"change", p.change(total - base)}})

	self, _ := byFunction(d.Profile)
	baseSelf, _ := byFunction(d.Base)
	changes := maps.Clone(self)
	for name, v := range baseSelf {
		changes[name] -= v
	}
	maps.DeleteFunc(changes, func(_ string, v int64) bool { return v == 0 })
	if len(changes) > 0 {
		rows := [][]string{{"change", "base", "now", "function"}}
		names := heaviestFirst(changes)
		for _, name := range names[:min(len(names), maxRows)] {
			rows = append(rows, []string{p.change(changes[name]), p.amount(baseSelf[name]), p.amount(self[name]), name})
		}
		p.heading("Functions, by the change in their own weight")
		p.table("rrr", rows)
		p.more(len(names) - maxRows)
	}
	p.changedStacks(d)
}

// changedStacks matches stacks by their functions, so that two builds compare
// although their lines have moved.
func (p *page) changedStacks(d *document.Document) {
	changes, heaviest := map[string]int64{}, map[string]report.Sample{}
	add := func(samples []report.Sample, sign int64) {
		for _, s := range samples {
			var key []byte
			for _, f := range s.Stack {
				key = append(append(key, document.FrameName(f)...), 0)
			}
			changes[string(key)] += sign * s.Value
			if s.Value > heaviest[string(key)].Value {
				heaviest[string(key)] = s
			}
		}
	}
	add(d.Stacks(d.Profile), 1)
	add(d.Stacks(d.Base), -1)
	keys := slices.DeleteFunc(heaviestFirst(changes), func(key string) bool { return changes[key] == 0 })
	if len(keys) == 0 {
		p.heading("No stack differs.")
		return
	}
	p.heading("Stacks that changed most, innermost call first")
	var shown []report.Sample
	for i, key := range keys[:min(len(keys), maxStacks)] {
		if i > 0 {
			p.line("")
		}
		p.line("  #%d  %s", i+1, p.change(changes[key]))
		p.stackAfter(shown, heaviest[key].Stack)
		shown = append(shown, heaviest[key])
	}
	p.more(len(keys) - maxStacks)
}

func (p *page) change(v int64) string {
	if v > 0 {
		return "+" + p.amount(v)
	}
	return p.amount(v)
}
