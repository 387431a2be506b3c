package callers_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/tailprof/tailprof/internal/label/callers"
)

func inlined() (*callers.Place, []uintptr) { return callers.Here(), fromRuntime() }

//go:noinline
func fromRuntime() []uintptr {
	pcs := make([]uintptr, 200)
	return pcs[:runtime.Callers(2, pcs)]
}

func below(depth int) (*callers.Place, []uintptr) {
	if depth == 0 {
		return inlined()
	}
	return below(depth - 1)
}

func TestHereAgreesWithTheRuntime(t *testing.T) {
	for depth, wantCut := range map[int]bool{0: false, 5: false, 100: true} {
		place, pcs := below(depth)
		frames, cut := place.Frames()
		if cut != wantCut || len(frames) < min(len(pcs), 64) {
			t.Fatalf("depth %d: %d frames of %d, cut %v", depth, len(frames), len(pcs), cut)
		}
		all := runtime.CallersFrames(pcs)
		if i := slices.IndexFunc(frames, func(got runtime.Frame) bool {
			want, _ := all.Next()
			return got.Function != want.Function || got.Line != want.Line
		}); i >= 0 {
			t.Errorf("depth %d: frame %d is %s:%d", depth, i, frames[i].Function, frames[i].Line)
		}
	}
}

func TestAKnownPlaceAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(100, func() { callers.Here() }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
