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
				child := exec.Command(build(t, "hazards", mode, "-tags="+c.tags))
				child.Env = append(os.Environ(), "GODEBUG="+c.godebug)
				if out, err := child.CombinedOutput(); err != nil || !strings.Contains(string(out), c.want) {
					t.Errorf("got %s (%v), want %s", out, err, c.want)
				}
			})
		}
	}
}

// With the default config a process survives each hazard, and its status says why
// the recorder is off.
func TestHostSurvives(t *testing.T) {
	for tag, function := range map[string]string{"clobber": "main.scramble", "region": "main.provoke"} {
		t.Run(tag, func(t *testing.T) {
			out, err := exec.Command(build(t, "survives", "-ldflags=-s -w", "-tags="+tag), t.TempDir()).CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%.1000s", err, out)
			}
			if hazard := tag == "clobber" || abortsOnLongStrings(); strings.Contains(string(out), function) != hazard {
				t.Errorf("the status should name %s (%v):\n%s", function, hazard, out)
			}
		})
	}
}

func build(t *testing.T, name string, flags ...string) (program string) {
	program = filepath.Join(t.TempDir(), name+".exe")
	args := append(append([]string{"build", "-o", program}, flags...), "./testdata/"+name)
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}
