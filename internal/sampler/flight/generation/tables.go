package generation

import "iter"

// Frame is a call in a stack of the trace.
type Frame struct {
	PC         uintptr // of the call, not of its return
	Func, File uint64  // for Reader.String
	Line       int
}

// tables are a generation's strings and stacks, by their ids.
type tables struct {
	strings map[uint64]string
	stacks  map[uint64][]byte
}

func (t *tables) addStrings(c *cursor) {
	for len(c.data) > 0 {
		c.expect(evString)
		id := c.number()
		t.strings[id] = string(c.take(c.number()))
	}
}

func (t *tables) addStacks(c *cursor) {
	const numbersPerFrame = 4
	for len(c.data) > 0 {
		c.expect(evStack)
		id, frames := c.number(), c.number()
		start := c.data
		for ; frames > 0 && !c.bad; frames-- {
			for range numbersPerFrame {
				c.number()
			}
		}
		t.stacks[id] = start[:len(start)-len(c.data)]
	}
}

// String returns a string of the generation's table.
func (t *tables) String(id uint64) string { return t.strings[id] }

// Frames yields a stack of the generation's table, innermost first.
func (t *tables) Frames(id uint64) iter.Seq[Frame] {
	return func(yield func(Frame) bool) {
		for c := (cursor{data: t.stacks[id]}); len(c.data) > 0; {
			if !yield(Frame{PC: uintptr(c.number()), Func: c.number(), File: c.number(), Line: int(c.number())}) {
				return
			}
		}
	}
}
