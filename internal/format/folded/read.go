package folded

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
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

const byteOrderMark = "\ufeff"

// noStackFrame takes the count of a line that has nothing else.
const noStackFrame = "[no stack]"

// maxDecimals is the precision at which counts with fractions are kept.
const maxDecimals = 6

type line struct {
	number int
	stack  string
	counts [2]string // from the right
}

// Parse reads folded stacks, whose values are counts. Blank lines and comments are
// skipped. With two counts on each line, the first are the document's Base. Counts
// says whether there are one or two; with 0, there are two if every line has two numbers.
// Where counts have fractions, the document's values are scale times the file's.
func Parse(data []byte, counts int) (d *document.Document, scale int64, err error) {
	if data, err = decode(data); err != nil {
		return nil, 0, err
	}
	lines, comments, err := splitLines(string(data))
	if err != nil {
		return nil, 0, err
	}
	d = &document.Document{Profile: &report.Profile{Unit: report.Count}}
	if len(comments) > 0 {
		d.Notes = append(d.Notes, fmt.Sprintf("Lines that begin with # and have no semicolon were read as comments, such as %q.", safe.Clip(comments[0], 60)))
	}
	if counts == 0 && len(lines) > 0 && haveTwoCounts(lines) {
		counts = 2
		d.Notes = append(d.Notes, "Every line ends in two numbers, so the file was read as a comparison. If the first is part of a name, give tailprof the flag -counts 1.")
	}
	p := parser{frames: map[string]*report.Frame{}, columns: []*report.Profile{d.Profile}}
	if counts == 2 {
		d.Base = &report.Profile{Unit: report.Count}
		p.columns = append(p.columns, d.Base)
	}
	for _, step := range []func(*line) error{p.cutCounts, p.add} {
		for i := range lines {
			if err := step(&lines[i]); err != nil {
				return nil, 0, fmt.Errorf("reading folded stacks: line %d: %w", lines[i].number, err)
			}
		}
	}
	if scale = int64(math.Pow10(p.decimals)); scale > 1 {
		d.Notes = append(d.Notes, fmt.Sprintf("The file's counts have fractions, so all are multiplied by %d.", scale))
	}
	for _, profile := range p.columns {
		profile.Compact()
	}
	return d, scale, nil
}

// splitLines also returns the first comment, if any, that could be taken for a stack and a count.
func splitLines(text string) (lines []line, doubtful []string, err error) {
	for number := 1; text != ""; number++ {
		end := strings.IndexAny(text, "\r\n")
		if end < 0 {
			end = len(text)
		}
		// Files that were joined have byte order marks in the middle.
		s := strings.TrimSpace(strings.ReplaceAll(text[:end], byteOrderMark, ""))
		text = strings.TrimPrefix(strings.TrimPrefix(text[end:], "\r"), "\n")
		switch _, last := cutLastWord(s); {
		case s == "" || strings.HasPrefix(s, "# "):
		case s[0] != '#' || strings.Contains(s, ";") && looksNumeric(last):
			lines = append(lines, line{number: number, stack: s})
		case looksNumeric(last) && doubtful == nil:
			doubtful = []string{s}
		}
		if err := input.CheckRecords(len(lines)); err != nil {
			return nil, nil, err
		}
	}
	return lines, doubtful, nil
}

func haveTwoCounts(lines []line) bool {
	hasStack := false
	for _, l := range lines {
		rest, _ := cutLastWord(l.stack)
		stack, word := cutLastWord(rest)
		if !looksNumeric(word) {
			return false
		}
		hasStack = hasStack || stack != ""
	}
	return hasStack
}

type parser struct {
	columns []*report.Profile // from the right
	frames  map[string]*report.Frame
	tally   input.Tally

	decimals       int  // the most that a count needs
	pointIsDecimal bool // some count shows that points do not separate thousands
	sawWhole       bool // some count has no point
}

var (
	count     = regexp.MustCompile(`^\+?(\d+\.?\d*|\.\d+)$`)
	thousands = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)
)

// cutCounts moves a line's counts out of its stack.
func (p *parser) cutCounts(l *line) error {
	text := l.stack
	for i := range p.columns {
		var word string
		if l.stack, word = cutLastWord(l.stack); !looksNumeric(word) {
			return fmt.Errorf("%q is not a stack, a space and %s", safe.Clip(text, 60),
				[...]string{`a count, such as "main;work 12"`, `two counts, such as "main;work 12 15"`}[len(p.columns)-1])
		}
		if !count.MatchString(word) {
			return fmt.Errorf("the count %q must be digits with at most a decimal point, and not negative", safe.Clip(word, 60))
		}
		if _, fraction, ok := strings.Cut(word, "."); ok {
			p.decimals = max(p.decimals, min(len(strings.TrimRight(fraction, "0")), maxDecimals))
			p.pointIsDecimal = p.pointIsDecimal || !thousands.MatchString(word)
		} else {
			p.pointIsDecimal = p.pointIsDecimal || len(word) > 3
			p.sawWhole = true
		}
		l.counts[i] = word
	}
	return nil
}

func (p *parser) value(word string) (int64, error) {
	whole, fraction, hasPoint := strings.Cut(word, ".")
	// Where all counts have such a point, its meaning does not change their proportions.
	if hasPoint && !p.pointIsDecimal && p.sawWhole {
		return 0, fmt.Errorf("the point in the count %q may separate thousands: take it out, or add a 0 at the end if it is a decimal point", word)
	}
	fraction += strings.Repeat("0", p.decimals+1)
	n, err := strconv.ParseInt("0"+strings.TrimPrefix(whole, "+")+fraction[:p.decimals], 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the count %q must be below 2^63, with its fraction", safe.Clip(word, 60))
	}
	if fraction[p.decimals] >= '5' && n < math.MaxInt64 {
		n++
	}
	return n, nil
}

func (p *parser) add(l *line) error {
	var values [2]int64
	depth := strings.Count(l.stack, ";") + 1
	for i := range p.columns {
		var err error
		if values[i], err = p.value(l.counts[i]); err != nil {
			return err
		}
		if err := p.tally.Add(depth, values[i]); err != nil {
			return err
		}
	}
	stack := make(report.Stack, 0, depth)
	for name := range strings.SplitSeq(l.stack, ";") {
		if name = strings.TrimSpace(name); name != "" {
			stack = append(stack, p.frame(name))
		}
		if err := input.CheckRecords(len(p.frames)); err != nil {
			return err
		}
	}
	if len(stack) == 0 {
		stack = append(stack, p.frame(noStackFrame))
	}
	for i, profile := range p.columns {
		profile.Samples = append(profile.Samples, report.Sample{Stack: stack, Value: values[i]})
	}
	return nil
}

func (p *parser) frame(name string) *report.Frame {
	if p.frames[name] == nil {
		p.frames[name] = &report.Frame{Func: name}
	}
	return p.frames[name]
}

func cutLastWord(s string) (rest, word string) {
	rest = strings.TrimRightFunc(s, func(r rune) bool { return !unicode.IsSpace(r) })
	return strings.TrimSpace(rest), s[len(rest):]
}

func looksNumeric(word string) bool {
	return strings.ContainsAny(word, "0123456789") && strings.Trim(word, "0123456789+-.,") == ""
}
