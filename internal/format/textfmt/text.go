// Package textfmt writes a profile for a person at a terminal.
package textfmt

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

const timeLayout = "2006-01-02T15:04:05.000Z07:00"

// Write writes d, most telling part first. It lists only the heaviest stacks
// and functions, and says how much it left out.
func Write(w io.Writer, d *document.Document) error {
	p := &page{out: bufio.NewWriter(w), amount: d.Amount, app: d.App}
	notes := d.Notes
	switch {
	case d.Base != nil:
		p.comparison(d)
	case d.Report != nil:
		p.request(d)
		notes = slices.Concat(d.Report.Notes, notes)
	default:
		p.profile(d)
	}
	if caveat := d.Caveat(); caveat != "" {
		notes = append(slices.Clip(notes), caveat)
	}
	if len(notes) > 0 {
		p.heading("Notes")
		for i, note := range notes {
			if !slices.Contains(notes[:i], note) {
				p.line("  - %s", note)
			}
		}
	}
	return p.out.Flush()
}

// page is the only way to the output, and makes all text harmless.
type page struct {
	out     *bufio.Writer
	app     stack.App
	amount  func(int64) string
	verdict string // of the request, if the profile is of one
}

func (p *page) line(format string, args ...any) {
	fmt.Fprintln(p.out, strings.TrimRight(document.Printable(fmt.Sprintf(format, args...)), " "))
}

func (p *page) heading(format string, args ...any) {
	p.line("")
	p.line(format, args...)
}

// table writes rows in columns. align has an 'l' or an 'r' for each but the last.
func (p *page) table(align string, rows [][]string) {
	widths := make([]int, len(align))
	width := func(cell string) int { return utf8.RuneCountInString(document.Printable(cell)) }
	for _, row := range rows {
		for i := range widths {
			widths[i] = max(widths[i], width(row[i]))
		}
	}
	for _, row := range rows {
		text := ""
		for i, w := range widths {
			padding := strings.Repeat(" ", w-width(row[i]))
			if align[i] == 'r' {
				text += "  " + padding + row[i]
			} else {
				text += "  " + row[i] + padding
			}
		}
		p.line("%s  %s", text, row[len(align)])
	}
}

// facts is a table of names and values, less those without a value.
type facts [][]string

func (f *facts) add(name, value string) {
	if value != "" {
		*f = append(*f, []string{name, value})
	}
}

func (f *facts) addDuration(name string, d time.Duration, remark string) {
	if d != 0 {
		f.add(name, document.Duration(d)+remark)
	}
}

func (p *page) profile(d *document.Document) {
	p.line("%s", cmp.Or(d.Title, "Profile"))
	if d.Summary != "" {
		p.line("%s", d.Summary)
	}
	total := d.Profile.Total()
	var f facts
	f.add("service", d.Origin.Service)
	f.add("instance", d.Origin.Instance)
	f.add("build", d.Origin.Build)
	if d.CPU() {
		f.add("total", p.amount(total)+" of CPU time")
	} else {
		f.add("total", p.amount(total))
	}
	if !d.Profile.Start.IsZero() {
		f.add("start", d.Profile.Start.UTC().Format(timeLayout))
	}
	f.addDuration("observed for", d.Profile.Duration, "")
	p.table("l", f)
	if total == 0 {
		p.heading("This profile has no samples.")
		return
	}
	p.breakdown("Groups", d.Profile, 2, func(s report.Sample) string { return s.Group })
	p.breakdown("States", d.Profile, 1, func(s report.Sample) string { return string(s.State) })
	p.functions(d.Profile)
	p.stacks("Heaviest stacks, innermost call first", d.Profile)
}
