package sqltext

import (
	"bytes"

	"github.com/tailprof/tailprof/internal/safe"
)

// output is a scrubbed statement in the making. It drops a list's item that
// repeats the one before, so that the length of a list makes no difference.
type output struct {
	text  []byte
	space bool  // is due before the next token
	comma int   // the position of the last comma in the innermost brackets; 0 if none
	outer []int // the same for the brackets around those
}

func (o *output) full() bool { return len(o.text) > MaxOutput }
func (o *output) depth() int { return len(o.outer) }

func (o *output) write(token string) {
	closes := token == ")" || token == "]"
	if closes || token == "," {
		o.dropRepeat()
	} else if o.space && len(o.text) > 0 && o.text[len(o.text)-1] != '(' {
		o.text = append(o.text, ' ')
	}
	o.text, o.space = append(o.text, token...), token == ","
	switch {
	case token == ",":
		o.comma = len(o.text) - 1
	case token == "(" || token == "[":
		o.outer, o.comma = append(o.outer, o.comma), 0
	case closes && len(o.outer) > 0:
		o.outer, o.comma = o.outer[:len(o.outer)-1], o.outer[len(o.outer)-1]
		o.dropRepeat() // a row of VALUES, which no comma need follow
	}
}

func (o *output) dropRepeat() {
	if o.comma == 0 {
		return
	}
	item := bytes.TrimSpace(o.text[o.comma+1:])
	before, repeats := bytes.CutSuffix(o.text[:o.comma], item)
	if before = bytes.TrimSpace(before); !repeats || len(before) == 0 || !bytes.Contains(item, []byte("?")) {
		return
	}
	if item[0] == '(' || bytes.ContainsAny(before[len(before)-1:], "([,") {
		o.text, o.comma = o.text[:o.comma], 0
	}
}

func (o *output) finish(cut bool) string {
	if cut {
		// So that long lists are alike wherever the cut falls.
		o.dropRepeat()
		o.text = bytes.TrimSuffix(o.text, []byte(","))
		o.space = true
		o.write("…")
	}
	return safe.Clip(string(o.text), MaxOutput)
}
