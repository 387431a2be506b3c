package code

import (
	"fmt"
	"go/version"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// RecorderHazard returns why Go's flight recorder could crash this program, with
// the function and the remedy, or "". overridable is true if a crash also takes
// unusual input, so that the user may choose to record all the same.
//
// The first call reads all of the program's code, in some tens of milliseconds.
//
// On amd64 and arm64 it looks for both hazards, though only on amd64 can it
// tell that a string is a constant. Elsewhere the recorder follows no frame
// pointers, and any task or region counts as a hazard; trace.Log is not seen.
func RecorderHazard() (reason string, overridable bool) { return recorderHazard() }

var recorderHazard = sync.OnceValues(func() (string, bool) {
	var clobberers, annotations []Func
	for f := range functions() {
		if _, ok := lengthArgument[runtime.FuncForPC(f.Entry).Name()]; ok && abortsOnLongStrings() {
			annotations = append(annotations, f)
		} else if followsFramePointers(initialGODEBUG) && f.IsAssembly() && losesFramePointer(f, maxJumps) && !f.IsStandard() {
			clobberers = append(clobberers, f)
		}
	}
	callers := callersOf(slices.Concat(clobberers, annotations))
	for _, f := range clobberers {
		// Assembly that calls a helper has saved the frame pointer itself.
		if slices.ContainsFunc(callers[f], func(caller Func) bool { return !caller.IsAssembly() }) {
			return fmt.Sprintf("the assembly function %s overwrites the frame pointer, which would crash the process while the recorder runs; "+
				"update its module, or start the process with GODEBUG=tracefpunwindoff=1", f.Name()), false
		}
	}
	for _, f := range annotations {
		if user := unboundedUser(f, callers[f]); user != "" {
			return fmt.Sprintf("%s can pass runtime/trace a name over 64 KiB, which aborts a Go 1.26 process while the recorder runs; "+
				"Go 1.27 turns the recorder on, and so does an explicit TAILPROF_TIMELINE=auto if no name is ever that long", user), true
		}
	}
	return "", false
})

// The runtime reads tracefpunwindoff only as it starts.
var initialGODEBUG = os.Getenv("GODEBUG")

func followsFramePointers(godebug string) bool {
	follows := true
	for setting := range strings.SplitSeq(godebug, ",") {
		if value, ok := strings.CutPrefix(setting, "tracefpunwindoff="); ok {
			follows = value != "1"
		}
	}
	return follows
}

func abortsOnLongStrings() bool {
	release, _, _ := strings.Cut(runtime.Version(), " ")
	return version.Lang(release) == "go1.26"
}

const (
	maxJumps     = 3        // from one assembly function to the next
	maxTraceName = 60 << 10 // a little under the size that aborts
	tracePackage = "runtime/trace."
	traceRegion  = tracePackage + "userRegion"
)

// lengthArgument tells which word of a function's arguments is the length of the
// string that the runtime keeps whole. It cuts a log's message by itself. The
// unexported functions are what remains where the others are inlined.
var lengthArgument = map[string]int{
	tracePackage + "NewTask":        3,
	tracePackage + "Log":            3,
	tracePackage + "Logf":           3,
	tracePackage + "StartRegion":    3,
	tracePackage + "WithRegion":     3,
	tracePackage + "userTaskCreate": 3,
	tracePackage + "userLog":        2,
	traceRegion:                     3,
}

// unboundedUser names a function that may pass annotation a long string, or none.
func unboundedUser(annotation Func, callers []Func) string {
	name := annotation.Name()
	if len(callers) == 0 {
		if !findsCalls && strings.Contains(name, "Log") {
			return "" // tailprof's own use links it
		}
		return "a caller of " + name // through a function value
	}
	for _, caller := range callers {
		if strings.HasPrefix(caller.Name(), tracePackage) || strings.HasPrefix(caller.Name(), ownPackages) {
			continue
		}
		for args := range constantArguments(caller, annotation.Entry) {
			endsRegion := name == traceRegion && args[1] == 1 // with the string that began it
			if length := args[lengthArgument[name]]; !endsRegion && (length < 0 || length > maxTraceName) {
				return caller.Name()
			}
		}
	}
	return ""
}

// The recorder marks its traces with short strings of its own.
const ownPackages = "github.com/tailprof/tailprof/internal/sampler/flight"

// arguments are the first words of a call's arguments, each negative unless it is a constant.
type arguments [4]int64

var unknownArguments = arguments{-1, -1, -1, -1}

// callersOf finds the functions that call or jump to each of targets.
func callersOf(targets []Func) map[Func][]Func {
	callers := map[Func][]Func{}
	if len(targets) == 0 {
		return callers
	}
	var text []byte
	for f := range functions() {
		text = f.appendText(text[:0])
		for to := range branchTargets(text, f.Entry) {
			for _, target := range targets {
				if to == target.Entry && f != target && !slices.Contains(callers[target], f) {
					callers[target] = append(callers[target], f)
				}
			}
		}
	}
	return callers
}
