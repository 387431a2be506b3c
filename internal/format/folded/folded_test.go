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
		d, err := folded.Parse([]byte(data))
		if err != nil || !folded.Is([]byte(data)) {
			t.Errorf("%s: %v", name, err)
		} else if got := text(d); got != clean {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestTwoCountsAreAComparisonOnlyOnEveryLine(t *testing.T) {
	d, err := folded.Parse([]byte("a 1 20\nb 3 0\n"))
	if err != nil || d.Base.Total() != 4 || d.Profile.Total() != 20 {
		t.Fatalf("%+v, %v", d, err)
	}
	d, err = folded.Parse([]byte("thread 1 20\nb 3\n"))
	if err != nil || d.Base != nil || d.Profile.Samples[0].Stack[0].Func != "thread 1" {
		t.Fatalf("%+v, %v", d, err)
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"a;b":                    `line 3: "a;b" is not a stack, a space and a count`,
		"12":                     `line 3: "12" is not`,
		"a 1.5":                  `line 3: the count "1.5" must be a whole number`,
		"a 1,000":                `the count "1,000"`,
		"a 1.000":                `the count "1.000"`,
		"a -2":                   `the count "-2"`,
		"a 99999999999999999999": "below 2^63",
		"a 9223372036854775807":  "add up to more",
	} {
		if _, err := folded.Parse([]byte("ok 1\r\n\r\n" + line)); !strings.Contains(fmt.Sprint(err), want) {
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
		d, err := folded.Parse([]byte(out))
		if err != nil || d.Base != nil || d.Profile.Total() != 5 || len(d.Profile.Samples[0].Stack) != len(stack) {
			t.Fatalf("%q was read as %+v, %v", out, d, err)
		}
	})
}
