// Package code reads this program's own functions and machine code. It uses the
// runtime's public function table and the loaded text, not the executable's
// file, so it works in stripped programs. It does not see into plugins for
// [RecorderHazard].
package code

import (
	"iter"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/tailprof/tailprof/internal/label"
)

// Func is one function of the program. End includes the padding after it.
type Func struct{ Entry, End uintptr }

// FuncAt returns the function whose code holds pc.
func FuncAt(pc uintptr) (Func, bool) {
	entry := EntryOf(pc)
	if entry == 0 {
		return Func{}, false
	}
	return Func{entry, firstNot(pc, func(at uintptr) bool { return EntryOf(at) == entry })}, true
}

// EntryOf returns where the function that holds pc begins, or 0.
func EntryOf(pc uintptr) uintptr {
	if f := runtime.FuncForPC(pc); f != nil {
		return f.Entry()
	}
	return 0
}

// firstNot returns the end of the run of addresses from at on that are inside.
func firstNot(at uintptr, inside func(uintptr) bool) uintptr {
	step := uintptr(64)
	for ; inside(at + step); step *= 2 {
		at += step
	}
	for step /= 2; step > 0; step /= 2 {
		if inside(at + step) {
			at += step
		}
	}
	return at + 1
}

// functions yields every function, the last first.
func functions() iter.Seq[Func] {
	return func(yield func(Func) bool) {
		end := firstNot(reflect.ValueOf(runtime.Gosched).Pointer(), func(at uintptr) bool { return EntryOf(at) != 0 })
		for entry := EntryOf(end - 1); entry != 0 && yield(Func{entry, end}); entry = EntryOf(end - 1) {
			end = entry
		}
	}
}

// Name returns the function's name, as in a stack.
func (f Func) Name() string {
	names := NamesAt(f.Entry)
	if len(names) == 0 {
		return ""
	}
	return names[len(names)-1]
}

// NamesAt names the functions that the instruction at pc belongs to: those
// that were inlined there, innermost first, and then the one that holds it.
func NamesAt(pc uintptr) (names []string) {
	// Frames adds the callers of an inlined call only if another address follows.
	frames := runtime.CallersFrames([]uintptr{pc + 1, 0})
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); frame.Function != "" {
			names = append(names, frame.Function)
		}
	}
	return names
}

func (f Func) file() string {
	file, _ := runtime.FuncForPC(f.Entry).FileLine(f.Entry)
	return file
}

// IsAssembly reports whether the function was written in assembly.
func (f Func) IsAssembly() bool { return strings.HasSuffix(f.file(), ".s") }

// Text copies the function's machine code. It returns nil if that cannot be read.
func (f Func) Text() []byte { return f.appendText(nil) }

func (f Func) appendText(text []byte) []byte {
	defer label.EndProbe(debug.SetPanicOnFault(true))
	text = slices.Grow(text, int(f.End-f.Entry))
	for at := f.Entry; at < f.End; at++ {
		text = append(text, label.Peek[byte](at))
	}
	return text
}

// Word returns the word at addr, or 0 if it cannot be read.
func Word(addr uintptr) uintptr {
	defer label.EndProbe(debug.SetPanicOnFault(true))
	return label.Peek[uintptr](addr)
}

// IsStandard reports whether the function is part of the standard library.
func (f Func) IsStandard() bool {
	file := f.file()
	root, mainModule := sourceRoots()
	if root != "" {
		return strings.HasPrefix(file, root)
	}
	// With -trimpath, any other file's name begins with the path of its module.
	first, _, _ := strings.Cut(file, "/")
	return !strings.ContainsAny(first, ".@<") && !strings.HasPrefix(file, mainModule+"/")
}

var sourceRoots = sync.OnceValues(func() (standard, mainModule string) {
	file := Func{Entry: reflect.ValueOf(runtime.GC).Pointer()}.file()
	standard = file[:max(0, strings.LastIndex(file, "runtime/"))]
	if info, ok := debug.ReadBuildInfo(); ok {
		mainModule = info.Main.Path
	}
	return standard, mainModule
})
