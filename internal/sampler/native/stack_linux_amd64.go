package native

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"sync"

	"github.com/tailprof/tailprof/internal/sampler/native/loaded"
	"github.com/tailprof/tailprof/internal/sampler/native/names"
	"github.com/tailprof/tailprof/internal/sampler/native/unwind"
	"github.com/tailprof/tailprof/report"
)

const maxFiles = 4096

var gap = &report.Frame{Func: GapFrame}

// trace is an unnamed stack, innermost first, as varints. A frame is a file's
// number, an offset in that file, and the offset of its [unwind.Frame.Entry].
// File 0 is a gap. Since it has no addresses, it outlasts a dlclose.
type trace string

// What stands in a trace for an entry that is not known, or in another file.
const noEntry, entryElsewhere = 0, 1

// catalog numbers the files that stacks have led into.
type catalog struct {
	mu      sync.Mutex
	files   []*names.File
	numbers map[names.Identity]uint64
}

// modules outlasts the engine, since stacks are named later, and so that a series
// of short guards does not read the same debug data again and again.
var modules = catalog{numbers: map[names.Identity]uint64{}}

func (c *catalog) number(id *names.Identity) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	number := c.numbers[*id]
	if number == 0 && len(c.files) < maxFiles {
		c.files = append(c.files, &names.File{Identity: *id})
		number = uint64(len(c.files))
		c.numbers[*id] = number
	}
	return number
}

func (c *catalog) file(number uint64) *names.File {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.files[number-1]
}

func (c *catalog) encode(code *loaded.Set, frames []unwind.Frame, complete bool) trace {
	data := make([]byte, 0, 512)
	var last *names.Identity
	var number uint64
	for _, frame := range frames {
		module, offset := code.Locate(frame.PC)
		if module != nil && module != last {
			last, number = module, c.number(module)
		}
		if module == nil || number == 0 {
			complete = false
			break
		}
		entry := uint64(noEntry)
		if frame.Entry != 0 {
			var called *names.Identity
			if called, entry = code.Locate(frame.Entry); called != module {
				entry = entryElsewhere
			}
		}
		data = binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(data, number), offset), entry)
	}
	if !complete {
		data = append(data, 0, 0, noEntry)
	}
	return trace(data)
}

// stack is a trace as one source shows it.
type stack struct {
	source *source
	trace  trace
}

func (s stack) Frames() report.Stack {
	var frames report.Stack
	r := strings.NewReader(string(s.trace))
	next := func() uint64 { value, _ := binary.ReadUvarint(r); return value }
	addGap := func() {
		if len(frames) == 0 || frames[len(frames)-1] != gap {
			frames = append(frames, gap)
		}
	}
	for r.Len() > 0 {
		number, offset, entry := next(), next(), next()
		if number == 0 {
			addGap()
			continue
		}
		file := modules.file(number)
		if s.source.blocklist.hides(file.Path) {
			continue
		}
		site := file.Site(offset)
		for _, frame := range slices.Backward(site.Frames) {
			if !isGlue(frame.Func) {
				frames = append(frames, frame)
			}
		}
		if entry != noEntry && site.Entry != 0 && entry != site.Entry {
			addGap()
		}
	}
	slices.Reverse(frames)
	return frames
}

// isGlue recognises the wrapper that cgo writes for a function, which the Go
// stack already shows.
func isGlue(name string) bool {
	return strings.HasPrefix(name, "_cgo_") && (strings.Contains(name, "_Cfunc_") || strings.Contains(name, "_C2func_"))
}

// lateStack is the stack of a capture that had not arrived when it was asked for.
type lateStack struct {
	source *source
	thread *thread
	shot   *shot
	before trace // from the sample before, for a caller that does not wait
}

func (s lateStack) Frames() report.Stack {
	return stack{s.source, cmp.Or(s.source.traceOf(s.thread, s.shot), s.before)}.Frames()
}
