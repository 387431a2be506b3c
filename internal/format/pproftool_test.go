package format_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/testutil/formattest"
	"github.com/tailprof/tailprof/report"
)

var pprofTool = sync.OnceValues(func() ([]byte, error) { return exec.Command("go", "tool", "-n", "pprof").Output() })

func runPprof(t *testing.T, data []byte, args ...string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("go tool pprof may have to be built first")
	}
	tool, err := pprofTool()
	if err != nil {
		t.Fatalf("go tool pprof: %v", err)
	}
	file := filepath.Join(t.TempDir(), "profile.pb.gz")
	if err := os.WriteFile(file, data, 0o666); err != nil {
		t.Fatal(err)
	}
	out, err := exec.Command(strings.TrimSpace(string(tool)), append(args, file)...).CombinedOutput()
	if err != nil {
		t.Fatalf("pprof %v: %v\n%s", args, err, out)
	}
	return string(out)
}

func wantLines(t *testing.T, out string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(out) {
			t.Errorf("no line matches %q in:\n%s", pattern, out)
		}
	}
}

func TestPprofOpensEveryOutput(t *testing.T) {
	for kind, d := range formattest.Documents() {
		out := runPprof(t, write(t, "pprof", d), "-top")
		wantLines(t, out, `^Type: (wall|samples)$`, `^Showing nodes`)
		if strings.Contains(out, `"version"`) || strings.Contains(out, "Main binary") {
			t.Errorf("%s: noise in the output:\n%s", kind, out)
		}
	}
}

func TestPprofShowsARequest(t *testing.T) {
	r := formattest.Report()
	data, err := pproffmt.EncodeReport(r)
	if err != nil {
		t.Fatal(err)
	}
	wantLines(t, runPprof(t, data, "-top", "-lines"), regexp.QuoteMeta(r.Verdict), `of 10.20s total`,
		`8.90s +87.25% .* database/sql.\(\*DB\).conn database/sql/sql.go:1369$`, `Query database/sql/sql.go:1781 \(inline\)$`,
		`0.90s .* time.Sleep`, `\[unobserved\]`)
	wantLines(t, runPprof(t, data, "-tags"), `trace_id:`, r.TraceID, r.SpanID, `group:`, `9.80s .*: blocked`, `8.90s .*: load`)
}

func TestPprofShowsAPeriodAndAComparison(t *testing.T) {
	data, err := pproffmt.EncodePeriod(formattest.Period())
	if err != nil {
		t.Fatal(err)
	}
	wantLines(t, runPprof(t, data, "-top", "-tagfocus=set=slow"), `accounting for 8.90s, 87.25% of 10.20s total`)
	wantLines(t, runPprof(t, write(t, "pprof", formattest.Documents()["comparison"]), "-top"),
		`^ +900ms +8.82% .* time.Sleep`, `^ +-900ms +8.82% .* sync.\(\*WaitGroup\).Wait`)
}

func TestPprofNamesNativeFramesLater(t *testing.T) {
	if _, err := exec.LookPath("cc"); err != nil || runtime.GOOS != "linux" {
		t.Skip("needs Linux and a C compiler")
	}
	library := filepath.Join(t.TempDir(), "libwork.so")
	cc := exec.Command("cc", "-Wall", "-Wextra", "-Werror", "-g", "-shared", "-fPIC", "-o", library, "-x", "c", "-")
	cc.Stdin = strings.NewReader("int other(void) { return 1; }\nint named_later(int x) { return x * 3; }\n")
	if out, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	file, err := elf.Open(library)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	frame := &report.Frame{Module: library}
	symbols, _ := file.Symbols()
	for _, s := range symbols {
		if s.Name == "named_later" {
			frame.Offset = s.Value + 4 - file.Sections[s.Section].Addr + file.Sections[s.Section].Offset
		}
	}
	d := &document.Document{Profile: &report.Profile{Unit: report.Count, Samples: []report.Sample{
		{Stack: append(formattest.Stack("main.main"), frame), Value: 7},
	}}}
	wantLines(t, runPprof(t, write(t, "pprof", d), "-top"), `^ +7 +100% .* named_later$`, `main.main$`)
}
