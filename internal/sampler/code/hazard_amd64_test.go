package code

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var long = flag.Bool("long", false, "also build the test programs in the slow modes")

func TestRecorderHazard(t *testing.T) {
	modes := []string{"-ldflags=-s -w"}
	if *long {
		modes = append(modes, "-trimpath", "-buildmode=pie", "-race", "-gcflags=all=-N -l")
	}
	const none = `overridable=false reason=""`
	longName := func(function string) string {
		if !abortsOnLongStrings() {
			return none
		}
		return `overridable=true reason="` + function + " can pass"
	}
	for _, c := range []struct{ tags, godebug, want string }{
		{"", "", none},
		{"clobber", "", `overridable=false reason="the assembly function main.mix overwrites`},
		{"clobber", "tracefpunwindoff=1", none},
		{"clobber,category", "tracefpunwindoff=1,tracefpunwindoff=0", "main.mix"},
		{"category", "", longName("main.logArgument")},
		{"spans", "", longName("go.opentelemetry.io/otel/sdk/trace.(*recordingSpan).runtimeTrace")},
	} {
		for _, mode := range modes {
			t.Run(c.tags+" "+c.godebug+" "+mode, func(t *testing.T) {
				program := filepath.Join(t.TempDir(), "hazards.exe")
				build := exec.Command("go", "build", mode, "-tags="+c.tags, "-o", program, "./testdata/hazards")
				if out, err := build.CombinedOutput(); err != nil {
					t.Fatalf("%v\n%s", err, out)
				}
				child := exec.Command(program)
				child.Env = append(os.Environ(), "GODEBUG="+c.godebug)
				if out, err := child.CombinedOutput(); err != nil || !strings.Contains(string(out), c.want) {
					t.Errorf("got %s (%v), want %s", out, err, c.want)
				}
			})
		}
	}
}
