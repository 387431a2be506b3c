// Package benchprof writes a profile of each benchmark that asks for one.
//
//	func BenchmarkEncode(b *testing.B) {
//		benchprof.Profile(b, "svg")
//		for b.Loop() { ... }
//	}
//
// It is apart from package sampler so that programs do not link package testing.
package benchprof

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tailprof/tailprof/internal/format"
	"github.com/tailprof/tailprof/report"
	"github.com/tailprof/tailprof/sampler"
)

// Dir is the folder of the profiles, below the benchmark's working directory.
const Dir = "profiles"

// Profile samples the running goroutines of the process until the benchmark
// ends, and writes the profile to [Dir] in a format of [sampler.Report.Write],
// such as "svg" or "pprof". The file is named after the benchmark, and holds
// its last run. The benchmark fails if the file cannot be written.
//
// Sampling adds to the benchmark's time and allocations, so compare only runs
// that were profiled alike.
func Profile(b *testing.B, formatName string) {
	b.Helper()
	ProfileWith(b, formatName, sampler.Config{OnCPU: true})
}

// ProfileWith is [Profile] with a config, such as the zero one for wall-clock time.
func ProfileWith(b *testing.B, formatName string, c sampler.Config) {
	b.Helper()
	f, ok := format.Lookup(formatName)
	if !ok {
		b.Fatalf("benchprof: there is no format %q; want one of %s", formatName, strings.Join(format.Names(), ", "))
	}
	// Absolute, in case the benchmark changes the directory.
	file, err := filepath.Abs(filepath.Join(Dir, fileName(b.Name())+f.Ext))
	if err != nil {
		b.Fatalf("benchprof: %v", err)
	}
	rewrite := c.Rewrite
	c.Rewrite = func(s *report.Sample) {
		if slices.ContainsFunc(s.Stack, awaitsBenchmark) {
			s.Value = 0
		} else if rewrite != nil {
			rewrite(s)
		}
	}
	guard, err := sampler.Start(c)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		b.StopTimer()
		guard.Stop()
		r := guard.Report()
		r.Title = fmt.Sprintf("%s-%d, %d iterations", b.Name(), runtime.GOMAXPROCS(0), b.N)
		if err := save(r, f.Name, file); err != nil {
			b.Errorf("benchprof: %v", err)
		}
	})
}

// awaitsBenchmark reports where package testing waits for a benchmark's goroutine.
func awaitsBenchmark(f *report.Frame) bool {
	return f.Func == "testing.(*B).run1" || f.Func == "testing.(*B).doBench"
}

func save(r *sampler.Report, formatName, file string) error {
	var buf bytes.Buffer
	if err := r.Write(&buf, formatName); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	return os.WriteFile(file, buf.Bytes(), 0o666)
}

// fileName turns "/" into ".". A name that needs more than that also gets a
// checksum, so that two benchmarks do not share a file.
func fileName(benchmark string) string {
	const limit = 150
	plain := strings.ReplaceAll(benchmark, "/", ".")
	name := strings.Map(func(r rune) rune {
		if r <= ' ' || r > '~' || strings.ContainsRune(`\:*?"<>|`, r) {
			return '_'
		}
		return r
	}, plain)
	if name == plain && len(name) <= limit && name != "" {
		return name
	}
	return fmt.Sprintf("%s-%08x", name[:min(len(name), limit)], crc32.ChecksumIEEE([]byte(benchmark)))
}
