package benchprof_test

import (
	"crypto/sha256"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/sampler"
	"github.com/tailprof/tailprof/sampler/benchprof"
)

// subjectVariable keeps the benchmarks below, which write files, out of other runs.
const subjectVariable = "BENCHPROF_SUBJECT"

func BenchmarkSubject(b *testing.B) {
	if os.Getenv(subjectVariable) == "" {
		b.Skip("run by TestEachBenchmarkGetsItsFile")
	}
	b.Run("hash", func(b *testing.B) {
		benchprof.Profile(b, "svg")
		data := make([]byte, 1<<16)
		for b.Loop() {
			sha256.Sum256(data)
		}
	})
	for _, name := range []string{"wait:a", "wait*a"} {
		b.Run(name, func(b *testing.B) {
			benchprof.ProfileWith(b, "folded", sampler.Config{})
			for range b.N {
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
}

func TestEachBenchmarkGetsItsFile(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(self, "-test.run=^$", "-test.bench=Subject", "-test.benchtime=300ms")
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), subjectVariable+"=1")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	files, _ := filepath.Glob(filepath.Join(cmd.Dir, benchprof.Dir, "*"))
	if len(files) != 3 || filepath.Base(files[0]) != "BenchmarkSubject.hash.svg" {
		t.Fatalf("files %q", files)
	}
	for i, want := range []string{"sha256.Sum256", "time.Sleep", "time.Sleep"} {
		data, err := os.ReadFile(files[i])
		if text := string(data); err != nil || !strings.Contains(text, want) || strings.Contains(text, "testing.(*M).Run") {
			t.Errorf("%s: %v\n%s", files[i], err, text)
		}
	}
}
