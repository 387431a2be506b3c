package format_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/tailprof/tailprof/internal/format"
	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/testutil/formattest"
	"github.com/tailprof/tailprof/internal/testutil/reporttest"
	"github.com/tailprof/tailprof/report"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func write(t testing.TB, name string, d *document.Document) []byte {
	t.Helper()
	f, ok := format.Lookup(name)
	if !ok {
		t.Fatalf("no format %q", name)
	}
	var buf bytes.Buffer
	if err := f.Write(&buf, d); err != nil {
		t.Fatalf("writing %s: %v", name, err)
	}
	return buf.Bytes()
}

func TestFixtureIsAValidReport(t *testing.T) {
	if err := reporttest.Check(formattest.Report()); err != nil {
		t.Fatal(err)
	}
}

func TestLookup(t *testing.T) {
	want := strings.Fields("pprof folded svg html text json d3 ssdump2 ssdump3 speedscope perfetto")
	if got := format.Names(); !slices.Equal(got, want) {
		t.Errorf("Names() = %v", got)
	}
	for _, name := range want {
		f, ok := format.Lookup(strings.ToUpper(name))
		if !ok || f.Name != name {
			t.Errorf("Lookup of %s in capitals gave %q", name, f.Name)
		}
		for _, file := range []string{"a.b" + f.Ext, strings.ToUpper("a" + strings.TrimSuffix(f.Ext, ".gz") + ".gz")} {
			if got, _ := format.ForFile(file); got.Name != name {
				t.Errorf("ForFile(%q) = %q, want %q", file, got.Name, name)
			}
		}
	}
	if _, ok := format.Lookup("png"); ok {
		t.Error("found png")
	}
}

func TestEveryFormatWritesEveryDocument(t *testing.T) {
	noComparison := []string{"d3", "ssdump2", "ssdump3", "perfetto"}
	for kind, d := range formattest.Documents() {
		for _, name := range format.Names() {
			t.Run(kind+"/"+name, func(t *testing.T) {
				f, _ := format.Lookup(name)
				if d.Base != nil && slices.Contains(noComparison, name) {
					var buf bytes.Buffer
					if err := f.Write(&buf, d); !errors.Is(err, document.ErrComparison) || buf.Len() > 0 {
						t.Fatalf("wrote %d bytes, error %v", buf.Len(), err)
					}
					return
				}
				out := write(t, name, d)
				if !bytes.Equal(out, write(t, name, d)) {
					t.Error("two writes differ")
				}
				if len(out) > 0 && !errors.Is(f.Write(fullDisk{}, d), errFull) {
					t.Error("the writer's error was lost")
				}
				checkWellFormed(t, f, d, out)
			})
		}
	}
}

var errFull = errors.New("disk full")

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func checkWellFormed(t *testing.T, f format.Format, d *document.Document, out []byte) {
	switch f.Name {
	case "pprof", "folded", "ssdump2", "ssdump3":
		back, err := format.Read("x"+f.Ext, bytes.NewReader(out))
		if err != nil {
			t.Fatal(err)
		}
		want := d.Profile.Total()
		if strings.HasPrefix(f.Name, "ssdump") && back.Profile.Unit != d.Profile.Unit {
			want /= 10e6
		}
		if got := back.Profile.Total(); got != want {
			t.Errorf("read back a total of %d, want %d", got, want)
		}
		// pprof has no way to say that a base is empty.
		none := new(report.Profile)
		if cmp.Or(back.Base, none).Total() != cmp.Or(d.Base, none).Total() {
			t.Errorf("read back the base %v", back.Base)
		}
	case "svg":
		svgElements(t, out)
	case "json", "d3", "speedscope", "perfetto":
		if !json.Valid(out) {
			t.Errorf("invalid JSON: %.200s", out)
		}
	}
	if f.Binary() {
		return
	}
	if !utf8.Valid(out) {
		t.Error("invalid UTF-8")
	}
	if f.Name == "text" || f.Name == "folded" {
		if i := bytes.IndexFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }); i >= 0 {
			t.Errorf("a control character at %q", out[i:min(i+20, len(out))])
		}
	} else if bytes.Contains(out, []byte("<img")) {
		t.Error("markup from a name is not escaped")
	}
}

// svgElements fails unless out is XML of nothing but shapes, text and our one script.
func svgElements(t *testing.T, out []byte) (text []string) {
	script, err := os.ReadFile("svg/zoom.js")
	if err != nil {
		t.Fatal(err)
	}
	out = bytes.Replace(out, []byte(`<script type="text/javascript"><![CDATA[`+"\n"+string(script)+"]]></script>"), nil, 1)
	for decoder := xml.NewDecoder(bytes.NewReader(out)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return text
		} else if err != nil {
			t.Fatal(err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			if !slices.Contains([]string{"svg", "title", "g", "rect", "text"}, token.Name.Local) {
				t.Errorf("the SVG has an element %s", token.Name.Local)
			}
		case xml.CharData:
			text = append(text, string(token))
		}
	}
}

func TestHostileNamesStayText(t *testing.T) {
	d := formattest.Documents()["hostile"]
	spelled := `</script><img src=x onerror=alert(1)>"'&]]>;a\nb\r\x1b[31m\x00\u202e\ 12`
	quoted, _ := json.Marshal(formattest.Hostile)
	for name, want := range map[string]string{
		"text": spelled, "json": string(quoted), "speedscope": string(quoted), "perfetto": string(quoted),
		"d3": strings.TrimSuffix(string(quoted), `"`), "ssdump2": formattest.Hostile, "ssdump3": formattest.Hostile,
		"folded": `;</script><img src=x onerror=alert(1)>"'&]]>:a\nb\r\x1b[31m\x00\u202e\_12 8900000000` + "\n",
	} {
		if out := write(t, name, d); !bytes.Contains(out, []byte(want)) {
			t.Errorf("%s lacks %q", name, want)
		}
	}
	if text := svgElements(t, write(t, "svg", d)); !slices.Contains(text, spelled) {
		t.Errorf("the SVG's text is %q", text)
	}
}

func TestGolden(t *testing.T) {
	docs := formattest.Documents()
	for file, d := range map[string]*document.Document{
		"request.txt": docs["critical"], "comparison.txt": docs["comparison"],
		"profile.txt":    {Title: "orders", Profile: docs["all"].Profile},
		"request.folded": docs["critical"], "comparison.folded": docs["comparison"],
	} {
		f, _ := format.ForFile(file)
		got, path := write(t, f.Name, d), filepath.Join("testdata", file)
		if *update {
			if err := os.WriteFile(path, got, 0o666); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s differs (%v); got:\n%s", path, err, got)
		}
	}
}
