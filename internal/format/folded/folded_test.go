package folded_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/folded"
	"github.com/tailprof/tailprof/internal/testutil/formattest"
	"github.com/tailprof/tailprof/report"
)

func text(d *document.Document) string {
	var out strings.Builder
	_ = folded.Write(&out, d)
	return out.String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "main;café 3\nmain;operator new(int) 12\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, data := range map[string]string{
		"clean":         clean,
		"CRLF":          strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":            strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":           "\ufeff" + clean,
		"UTF-16":        utf16,
		"blank lines":   "\n \t\n" + strings.ReplaceAll(clean, "\n", "\n\n"),
		"no last break": strings.TrimSpace(clean),
		"comments":      "# made on 1 May 2026\n#\n" + clean,
		"loose":         "  main ; operator new(int)\t12.0 \nmain;café;  1\nmain;café\u00a02\nmain;idle 0\n",
	} {
		d, _, err := folded.Parse([]byte(data), 0)
		if err != nil || !folded.Is([]byte(data)) {
			t.Errorf("%s: %v", name, err)
		} else if got := text(d); got != clean {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestFilesOfOtherToolsInEveryEncoding(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(s string) string {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s)
			return encoded
		}
	}
	encodings := []func(string) string{
		func(s string) string { return s }, func(s string) string { return "\ufeff" + s }, utf16(unicode.LittleEndian), utf16(unicode.BigEndian),
	}
	for _, c := range []struct {
		files      []string // joined as by cat
		counts     int
		want, note string
	}{
		{[]string{"a;b 3\n 7\n2\n; 1\n"}, 0, "[no stack] 10\na;b 3\n", ""},
		{[]string{"a 1.5\nb 0.25\nc 3\nd 1.125\n"}, 0, "a 1500\nb 250\nc 3000\nd 1125\n", "multiplied by 1000"},
		{[]string{"a 1.250\nb 2.500\n"}, 0, "a 125\nb 250\n", "multiplied by 100"},
		{[]string{"a 0.33333333333333331\nb .6666666666666667\n"}, 0, "a 333333\nb 666667\n", "multiplied by 1000000"},
		{[]string{"#recorded in 2026\n#by hand; twice\na 1\n#7;b 2\n"}, 0, "#7;b 2\na 1\n", "recorded in 2026"},
		{[]string{"a;b 1\n", "a;b 2\n", "#note\na;b 4\n"}, 0, "a;b 7\n", ""},
		{[]string{"main;worker 7 5\n"}, 0, "main;worker 7 5\n", "-counts 1"},
		{[]string{"main;worker 7 5\n"}, 1, "main;worker_7 5\n", ""},
		{[]string{"main;worker 7 5\n 1 2\n"}, 2, "[no stack] 1 2\nmain;worker 7 5\n", ""},
	} {
		for i, encode := range encodings {
			for _, end := range []string{"\n", "\r\n", "\r"} {
				var data []byte
				for _, file := range c.files {
					data = append(data, encode(strings.ReplaceAll(file, "\n", end))...)
				}
				d, _, err := folded.Parse(data, c.counts)
				if err != nil {
					t.Fatalf("%q in encoding %d: %v", c.files, i, err)
				}
				if notes := strings.Join(d.Notes, ""); text(d) != c.want || !strings.Contains(notes, c.note) || (c.note == "") != (notes == "") {
					t.Errorf("%q in encoding %d: %q, with the notes %q", c.files, i, text(d), notes)
				}
			}
		}
	}
}

func TestTwoCountsAreAComparisonOnlyOnEveryLine(t *testing.T) {
	d, _, err := folded.Parse([]byte("a 1 20\nb 3 0\n"), 0)
	if err != nil || d.Base.Total() != 4 || d.Profile.Total() != 20 {
		t.Fatalf("%+v, %v", d, err)
	}
	d, _, err = folded.Parse([]byte("thread 1 20\nb 3\n"), 0)
	if err != nil || d.Base != nil || d.Profile.Samples[0].Stack[0].Func != "thread 1" {
		t.Fatalf("%+v, %v", d, err)
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"a;b":                    `line 3: "a;b" is not a stack, a space and a count`,
		"a 1.2.3":                `line 3: the count "1.2.3" must be digits`,
		"a 1,000":                `the count "1,000"`,
		"a 1.000":                `"1.000" may separate thousands`,
		"a -2":                   `the count "-2"`,
		"a 99999999999999999999": "below 2^63",
		"a 9223372036854775807":  "add up to more",
	} {
		if _, _, err := folded.Parse([]byte("ok 1\r\n\r\n"+line), 0); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}

// FuzzNames checks that no name is read back as two frames, a count or a comment.
func FuzzNames(f *testing.F) {
	for _, name := range []string{formattest.Hostile, "worker 7", "a 1 2", "# note", "#", "# 5", " ", "7", "\ufeff", "a\u20037"} {
		f.Add(name, true)
		f.Add(name, false)
	}
	f.Fuzz(func(t *testing.T, name string, alone bool) {
		stack := formattest.Stack(name, name)
		if alone {
			stack = stack[:1]
		}
		out := text(&document.Document{Profile: &report.Profile{Samples: []report.Sample{{Stack: stack, Value: 5}}}})
		d, _, err := folded.Parse([]byte(out), 0)
		if err != nil || d.Base != nil || d.Profile.Total() != 5 || len(d.Profile.Samples[0].Stack) != len(stack) {
			t.Fatalf("%q was read as %+v, %v", out, d, err)
		}
	})
}
