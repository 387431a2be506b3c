package stack

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tailprof/tailprof/report"
)

// SharedCalls returns how many outer frames of a and b are in the same functions.
func SharedCalls(a, b report.Stack) int {
	n := 0
	for n < len(a) && n < len(b) && a[n].Func == b[n].Func {
		n++
	}
	return n
}

// IsBelow reports whether s passes through all the functions of outer.
func IsBelow(s, outer report.Stack) bool { return SharedCalls(s, outer) == len(outer) }

// IsCut reports whether a stack was too deep, and lacks its root.
func IsCut(s report.Stack) bool { return len(s) > 0 && s[0].Func == report.TruncatedFrame }

// Caller returns s without the runtime's and package sync's frames at its tip.
func Caller(s report.Stack) report.Stack {
	for len(s) > 1 && hasPrefix(Tip(s), "runtime.", "sync.", "internal/") {
		s = s[:len(s)-1]
	}
	return s
}

// Tip returns the innermost function.
func Tip(s report.Stack) string {
	if len(s) == 0 {
		return ""
	}
	return s[len(s)-1].Func
}

// Calls reports whether the name of some function in s begins with one of prefixes.
func Calls(s report.Stack, prefixes ...string) bool {
	return slices.ContainsFunc(s, func(f *report.Frame) bool { return hasPrefix(f.Func, prefixes...) })
}

func hasPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) })
}

// Compare orders stacks by their lines.
func Compare(a, b report.Stack) int {
	if KeyOf(a) == KeyOf(b) {
		return 0
	}
	return slices.CompareFunc(a, b, func(a, b *report.Frame) int {
		if a == b {
			return 0
		}
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Func, b.Func))
	})
}
