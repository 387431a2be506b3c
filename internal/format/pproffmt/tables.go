package pproffmt

import (
	"encoding/binary"
	"fmt"

	"github.com/tailprof/tailprof/internal/format/input"
	"github.com/tailprof/tailprof/report"
)

// tableWriter numbers words, frames and stacks as it meets them.
type tableWriter struct {
	tables    *storedTables
	words     map[string]int64
	byPointer map[*report.Frame]int
	byValue   map[storedFrame]int
	bySlice   map[sliceID]int64
	byFrames  map[string]int64
	key       []byte
}

// sliceID tells a stack that many intervals share without reading its frames.
type sliceID struct {
	first  **report.Frame
	length int
}

func newTableWriter(tables *storedTables, frames int) *tableWriter {
	tables.Words, tables.Frames = make([]string, 0, 2*frames), make([]storedFrame, 0, frames)
	return &tableWriter{
		tables:    tables,
		words:     make(map[string]int64, 2*frames),
		byPointer: make(map[*report.Frame]int, frames),
		byValue:   make(map[storedFrame]int, frames),
		bySlice:   map[sliceID]int64{},
		byFrames:  map[string]int64{},
	}
}

func (t *tableWriter) word(s string) int64 {
	if s == "" {
		return 0
	}
	n, ok := t.words[s]
	if !ok {
		t.tables.Words = append(t.tables.Words, s)
		n = int64(len(t.tables.Words))
		t.words[s] = n
	}
	return n
}

func (t *tableWriter) frame(f *report.Frame) int {
	i, ok := t.byPointer[f]
	if ok {
		return i
	}
	stored := storedFrame{
		Func: t.word(f.Func), File: t.word(f.File), Line: f.Line, Inlined: f.Inlined,
		Module: t.word(f.Module), BuildID: t.word(f.BuildID), Offset: f.Offset,
	}
	if i, ok = t.byValue[stored]; !ok {
		i = len(t.tables.Frames)
		t.byValue[stored], t.tables.Frames = i, append(t.tables.Frames, stored)
	}
	t.byPointer[f] = i
	return i
}

func (t *tableWriter) stack(stack report.Stack) int64 {
	if len(stack) == 0 {
		return 0
	}
	id := sliceID{&stack[0], len(stack)}
	n, ok := t.bySlice[id]
	if ok {
		return n
	}
	frames := make([]int, len(stack))
	t.key = t.key[:0]
	for i, f := range stack {
		frames[i] = t.frame(f)
		t.key = binary.AppendUvarint(t.key, uint64(frames[i]))
	}
	if n, ok = t.byFrames[string(t.key)]; !ok {
		t.tables.Stacks = append(t.tables.Stacks, frames)
		n = int64(len(t.tables.Stacks))
		t.byFrames[string(t.key)] = n
	}
	t.bySlice[id] = n
	return n
}

// tableReader looks numbers up, and remembers the first thing that was wrong.
type tableReader struct {
	words  []string
	stacks []report.Stack
	tally  input.Tally
	err    error
}

func newTableReader(tables *storedTables) *tableReader {
	t := &tableReader{words: tables.Words}
	frames := mapped(tables.Frames, func(f storedFrame) *report.Frame {
		return &report.Frame{
			Func: t.word(f.Func), File: t.word(f.File), Line: f.Line, Inlined: f.Inlined,
			Module: t.word(f.Module), BuildID: t.word(f.BuildID), Offset: f.Offset,
		}
	})
	t.stacks = mapped(tables.Stacks, func(indexes []int) report.Stack {
		return mapped(indexes, func(i int) *report.Frame { return lookUp(t, frames, int64(i), "frame") })
	})
	return t
}

func (t *tableReader) word(n int64) string {
	if n == 0 {
		return ""
	}
	return lookUp(t, t.words, n-1, "word")
}

// stack returns stack n, which is about to be given a weight.
func (t *tableReader) stack(n, weight int64) report.Stack {
	var stack report.Stack
	if n != 0 {
		stack = lookUp(t, t.stacks, n-1, "stack")
	}
	if weight < 0 {
		t.fail(fmt.Errorf("%w: a negative duration", errDamaged))
	}
	t.fail(t.tally.Add(len(stack), weight))
	return stack
}

func (t *tableReader) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

func lookUp[T any](t *tableReader, table []T, i int64, what string) (found T) {
	if i >= 0 && i < int64(len(table)) {
		return table[i]
	}
	if t.err == nil {
		t.err = fmt.Errorf("%w: it refers to a %s that it does not hold", errDamaged, what)
	}
	return found
}

// mapped converts each element, and returns nil for none.
func mapped[From, To any](from []From, convert func(From) To) []To {
	if len(from) == 0 {
		return nil
	}
	to := make([]To, len(from))
	for i := range from {
		to[i] = convert(from[i])
	}
	return to
}
