package folded

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/input"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/report"
)

// Is reports whether data begins as text does.
func Is(data []byte) bool {
	head, _ := decode(data[:min(len(data), 512)])
	return !bytes.ContainsFunc(head, func(r rune) bool { return r < ' ' && !unicode.IsSpace(r) })
}

func decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(encoding.BOMOverride(encoding.UTF8.NewDecoder()), data)
	return text, err
}

type line struct {
	number int
	text   string
}

// Parse reads folded stacks, whose values are counts. Blank lines and those
// that begin with "# " are skipped. If every line has two counts, the first
// are the document's Base.
func Parse(data []byte) (*document.Document, error) {
	data, err := decode(data)
	if err != nil {
		return nil, err
	}
	lines, err := splitLines(string(data))
	if err != nil {
		return nil, err
	}
	d := &document.Document{Profile: &report.Profile{Unit: report.Count}}
	columns := []*report.Profile{d.Profile} // from the right
	if len(lines) > 0 && haveTwoCounts(lines) {
		d.Base = &report.Profile{Unit: report.Count}
		columns = append(columns, d.Base)
	}
	p := parser{frames: map[string]*report.Frame{}}
	for _, l := range lines {
		if err := p.add(l.text, columns); err != nil {
			return nil, fmt.Errorf("reading folded stacks: line %d: %w", l.number, err)
		}
	}
	for _, profile := range columns {
		profile.Compact()
	}
	return d, nil
}

func splitLines(text string) ([]line, error) {
	var lines []line
	for number := 1; text != ""; number++ {
		end := strings.IndexAny(text, "\r\n")
		if end < 0 {
			end = len(text)
		}
		if s := strings.TrimSpace(text[:end]); s != "" && s != "#" && !strings.HasPrefix(s, "# ") {
			lines = append(lines, line{number, s})
		}
		if err := input.CheckRecords(len(lines)); err != nil {
			return nil, err
		}
		text = strings.TrimPrefix(strings.TrimPrefix(text[end:], "\r"), "\n")
	}
	return lines, nil
}

func haveTwoCounts(lines []line) bool {
	for _, l := range lines {
		rest, _ := cutLastWord(l.text)
		if stack, word := cutLastWord(rest); stack == "" || !looksNumeric(word) {
			return false
		}
	}
	return true
}

type parser struct {
	frames map[string]*report.Frame
	tally  input.Tally
}

func (p *parser) add(text string, columns []*report.Profile) error {
	var counts [2]int64
	rest := text
	for i := range columns {
		var word string
		if rest, word = cutLastWord(rest); rest == "" || !looksNumeric(word) {
			return fmt.Errorf("%q is not a stack, a space and a count, such as \"main;work 12\"", safe.Clip(text, 60))
		}
		// A point before three zeros may separate thousands.
		whole, fraction, _ := strings.Cut(word, ".")
		n, err := strconv.ParseInt(whole, 10, 64)
		if err != nil || n < 0 || strings.Trim(fraction, "0") != "" || len(fraction) == 3 {
			return fmt.Errorf("the count %q must be a whole number of digits alone, not negative and below 2^63", safe.Clip(word, 60))
		}
		counts[i] = n
	}
	depth := strings.Count(rest, ";") + 1
	for _, n := range counts[:len(columns)] {
		if err := p.tally.Add(depth, n); err != nil {
			return err
		}
	}
	stack := make(report.Stack, 0, depth)
	for name := range strings.SplitSeq(rest, ";") {
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		if p.frames[name] == nil {
			if err := input.CheckRecords(len(p.frames) + 1); err != nil {
				return err
			}
			p.frames[name] = &report.Frame{Func: name}
		}
		stack = append(stack, p.frames[name])
	}
	for i, profile := range columns {
		profile.Samples = append(profile.Samples, report.Sample{Stack: stack, Value: counts[i]})
	}
	return nil
}

func cutLastWord(s string) (rest, word string) {
	rest = strings.TrimRightFunc(s, func(r rune) bool { return !unicode.IsSpace(r) })
	return strings.TrimSpace(rest), s[len(rest):]
}

func looksNumeric(word string) bool {
	return strings.ContainsAny(word, "0123456789") && strings.Trim(word, "0123456789+-.,") == ""
}
