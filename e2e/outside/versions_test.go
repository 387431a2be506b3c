package outside_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// goIn runs the go command in a module.
func goIn(t *testing.T, module, cgo string, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = module, append(cmd.Environ(), "CGO_ENABLED="+cgo, "GOWORK=off")
	var problems strings.Builder
	cmd.Stderr = &problems
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", args, err, &problems)
	}
	return string(out)
}

func writeFile(t *testing.T, module, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(module, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAdoptingUpgradesNothing(t *testing.T) {
	checkout, _ := filepath.Abs("../..")
	module := t.TempDir()
	writeFile(t, module, "go.mod", `module example.com/service
go 1.26.0
require (
	github.com/go-chi/chi/v5 v5.2.3
	go.opentelemetry.io/otel/sdk v1.43.0
	golang.org/x/sys v0.43.0
	golang.org/x/text v0.37.0
	google.golang.org/grpc v1.81.1
)
replace github.com/tailprof/tailprof => `+checkout)
	writeFile(t, module, "service.go", `package service
import (_ "github.com/go-chi/chi/v5"; _ "go.opentelemetry.io/otel/sdk/trace"; _ "golang.org/x/text/language"; _ "google.golang.org/grpc")`)
	versions := func() map[string]string {
		goIn(t, module, "0", "mod", "tidy")
		all := map[string]string{}
		for line := range strings.Lines(goIn(t, module, "0", "list", "-deps", "-f", "{{with .Module}}{{.Path}} {{.Version}}{{end}}")) {
			path, version, _ := strings.Cut(strings.TrimSpace(line), " ")
			all[path] = version
		}
		return all
	}
	before := versions()
	writeFile(t, module, "profiled.go", `package service
import (_ "github.com/tailprof/tailprof/middleware"; _ "github.com/tailprof/tailprof/middleware/grpcprof"; _ "github.com/tailprof/tailprof/otelprof")`)
	after := versions()
	if before["google.golang.org/grpc"] != "v1.81.1" || after["github.com/tailprof/tailprof"] == "" {
		t.Fatalf("the modules were %v, and are %v", before, after)
	}
	for path, version := range before {
		if after[path] != version {
			t.Errorf("%s went from %s to %s", path, version, after[path])
		}
	}
}

// One use of a template keeps the linker from dropping any exported method.
func TestAServiceThatServesNoPagesLinksNoTemplates(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "service")
	goIn(t, ".", "1", "build", "-ldflags=-w", "-o", binary, "testdata/nopages/main.go")
	program, err := os.ReadFile(binary) // which has its functions' names
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Contains(program, []byte("tailprof/internal/engine.New")) || bytes.Contains(program, []byte("text/template.(*state).evalField")) {
		t.Error("the templates are linked, or tailprof is not")
	}
}
