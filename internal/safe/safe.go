// Package safe keeps faults and untrusted text from reaching the host.
package safe

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Call runs f and returns a panic in it as an error.
func Call(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return f()
}

// Clip returns s as valid UTF-8 of at most limit bytes, ending in "…" if it was
// cut. A cut result shares no memory with s.
func Clip(s string, limit int) string {
	if len(s) <= limit && utf8.ValidString(s) {
		return s
	}
	const ellipsis = "…"
	cut := len(s) > limit
	s = strings.ToValidUTF8(s[:min(len(s), limit)], "?")
	if !cut {
		return s
	}
	end := max(0, min(len(s), limit-len(ellipsis)))
	for end > 0 && end < len(s) && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + ellipsis
}
