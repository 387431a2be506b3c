// Package nativetest gives tests native code to run, since a test file cannot
// use cgo. It compiles the sources in testdata into shared libraries, and skips
// the test where that cannot be done.
package nativetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/tailprof/tailprof/report"
)

// Library is a loaded library. Its functions take a long and return one.
type Library struct {
	Path   string
	handle uintptr
}

var built struct {
	sync.Mutex
	dir   string
	paths map[string]string
}

// Main runs the tests, and removes what they built.
func Main(m *testing.M) {
	m.Run()
	_ = os.RemoveAll(built.dir)
}

// Build returns the path of a library made from a file in testdata, with -O2 -g
// and then the flags. Equal calls share a library, which is theirs to read only.
func Build(t testing.TB, source string, flags ...string) string {
	t.Helper()
	if !Supported {
		t.Skip("native workloads need cgo on linux/amd64")
	}
	compiler := map[string]string{".c": "gcc", ".cc": "g++"}[filepath.Ext(source)]
	if _, err := exec.LookPath(compiler); err != nil {
		t.Skip(err)
	}
	built.Lock()
	defer built.Unlock()
	key := source + strings.Join(flags, " ")
	if path, ok := built.paths[key]; ok {
		return path
	}
	var err error
	if built.dir == "" {
		built.paths = map[string]string{}
		if built.dir, err = os.MkdirTemp("", "nativetest"); err != nil {
			t.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp(built.dir, "")
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, "lib"+strings.TrimSuffix(source, filepath.Ext(source))+".so")
	_, self, _, _ := runtime.Caller(0)
	args := []string{"-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-pthread", "-Wl,--build-id", "-O2", "-g", "-I../../../../sampler/native", "-o", path, source}
	cmd := exec.Command(compiler, append(args, flags...)...)
	cmd.Dir = filepath.Join(filepath.Dir(self), "testdata")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	built.paths[key] = path
	return path
}

// Load builds a library and loads it for good.
func Load(t testing.TB, source string, flags ...string) *Library {
	t.Helper()
	lib, err := Open(Build(t, source, flags...))
	if err != nil {
		t.Fatal(err)
	}
	return lib
}

// Fold returns a stack as "outer;inner;", with "?" for a frame without a name.
func Fold(stack report.Stack) string {
	var folded strings.Builder
	for _, f := range stack {
		if f.Func == "" {
			folded.WriteString("?")
		}
		folded.WriteString(f.Func + ";")
	}
	return folded.String()
}
