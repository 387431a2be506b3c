package snapshot

import (
	"bytes"
	"runtime/debug"
	"runtime/pprof"
	"strconv"
	"strings"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/safe"
)

func takePortable(m *label.Marker, visit func(Goroutine)) error {
	var text bytes.Buffer
	err := safe.Call(func() error {
		// The runtime follows label pointers, even ones that are not its own.
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
		// Only the text form has a program counter for each inlined call.
		return pprof.Lookup("goroutine").WriteTo(&text, 1)
	})
	if err == nil {
		parseProfile(text.Bytes(), m.Key(), visit)
	}
	return err
}

// parseProfile reads records of a line "COUNT @ PC PC...", then perhaps a line
// `# labels: {"key":"value", ...}`. It skips all else.
func parseProfile(text []byte, key string, visit func(Goroutine)) {
	var g Goroutine
	flush := func() {
		if g.Count > 0 && len(g.PCs) > 0 {
			visit(g)
		}
	}
	for line := range bytes.Lines(text) {
		if labels, ok := bytes.CutPrefix(line, []byte("# labels: {")); ok {
			g.Token = parseToken(string(labels), key)
		} else if count, pcs, ok := bytes.Cut(line, []byte(" @ ")); ok && line[0] != '#' {
			flush()
			g = Goroutine{}
			g.Count, _ = strconv.Atoi(string(count))
			for field := range strings.FieldsSeq(string(pcs)) {
				if pc, err := strconv.ParseUint(field, 0, strconv.IntSize); err == nil {
					g.PCs = append(g.PCs, uintptr(pc))
				}
			}
		}
	}
	flush()
}

func parseToken(labels, key string) label.Token {
	for {
		name, err := strconv.QuotedPrefix(labels)
		if err != nil {
			return 0
		}
		labels = strings.TrimLeft(labels[len(name):], ": ")
		value, err := strconv.QuotedPrefix(labels)
		if err != nil {
			return 0
		}
		if name[1:len(name)-1] == key {
			token, _ := strconv.ParseUint(value[1:len(value)-1], 16, 64)
			return label.Token(token)
		}
		labels = strings.TrimLeft(labels[len(value):], ", ")
	}
}
