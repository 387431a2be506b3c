package refine

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/tailprof/tailprof/report"
)

// stackSet gives equal stacks, from whichever source, the same number.
type stackSet struct {
	byIdentity map[identity]int
	byHash     map[uint64][]int
	all        []report.Stack
	joined     map[[2]identity]report.Stack
}

// identity tells apart slices, not their contents.
type identity struct {
	first **report.Frame
	depth int
}

func identityOf(stack report.Stack) identity {
	if len(stack) == 0 {
		return identity{}
	}
	return identity{&stack[0], len(stack)}
}

var seed = maphash.MakeSeed()

func (s *stackSet) id(stack report.Stack) int {
	if id, ok := s.byIdentity[identityOf(stack)]; ok {
		return id
	}
	if s.byIdentity == nil {
		s.byIdentity, s.byHash = map[identity]int{}, map[uint64][]int{}
	}
	var hash uint64
	for _, f := range stack {
		hash = hash*31 + maphash.Comparable(seed, f)
	}
	id := len(s.all)
	if i := slices.IndexFunc(s.byHash[hash], func(id int) bool { return slices.Equal(s.all[id], stack) }); i >= 0 {
		id = s.byHash[hash][i]
	} else {
		s.all, s.byHash[hash] = append(s.all, stack), append(s.byHash[hash], id)
	}
	s.byIdentity[identityOf(stack)] = id
	return id
}

// join returns outer followed by inner.
func (s *stackSet) join(outer, inner report.Stack) report.Stack {
	if len(outer) == 0 {
		return inner
	}
	key := [2]identity{identityOf(outer), identityOf(inner)}
	stack, ok := s.joined[key]
	if !ok {
		if s.joined == nil {
			s.joined = map[[2]identity]report.Stack{}
		}
		stack = slices.Concat(outer, inner)
		s.joined[key] = stack
	}
	return stack
}

// sharedCalls returns how many outer frames of a and b are in the same functions.
func sharedCalls(a, b report.Stack) int {
	n := 0
	for n < len(a) && n < len(b) && a[n].Func == b[n].Func {
		n++
	}
	return n
}

// isBelow reports whether stack passes through all the functions of outer.
func isBelow(stack, outer report.Stack) bool { return sharedCalls(stack, outer) == len(outer) }

func isCut(stack report.Stack) bool { return len(stack) > 0 && stack[0].Func == report.TruncatedFrame }

// caller returns stack without the runtime's and package sync's frames at its tip.
func caller(stack report.Stack) report.Stack {
	for len(stack) > 1 && hasPrefix(tip(stack), "runtime.", "sync.", "internal/") {
		stack = stack[:len(stack)-1]
	}
	return stack
}

// tip returns the innermost function.
func tip(stack report.Stack) string {
	if len(stack) == 0 {
		return ""
	}
	return stack[len(stack)-1].Func
}

func calls(stack report.Stack, prefixes ...string) bool {
	return slices.ContainsFunc(stack, func(f *report.Frame) bool { return hasPrefix(f.Func, prefixes...) })
}

func hasPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) })
}
