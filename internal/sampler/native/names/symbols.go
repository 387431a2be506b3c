package names

import (
	"cmp"
	"debug/elf"
	"slices"
	"sort"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/tailprof/tailprof/internal/safe"
)

const maxNameBytes = 512

type symbol struct {
	name        string
	start, size uint64
	local       bool
}

// symbols are sorted by start, with one name for each.
type symbols []symbol

func (s symbols) with(file *elf.File) symbols {
	all, _ := file.Symbols()
	exported, _ := file.DynamicSymbols()
	for _, sym := range append(all, exported...) {
		if elf.ST_TYPE(sym.Info) == elf.STT_FUNC && sym.Section != elf.SHN_UNDEF && sym.Size > 0 {
			name, _, _ := strings.Cut(sym.Name, "@") // without its version
			s = append(s, symbol{name, sym.Value, sym.Size, elf.ST_BIND(sym.Info) == elf.STB_LOCAL})
		}
	}
	slices.SortFunc(s, func(a, b symbol) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		return cmp.Or(cmp.Compare(a.obscurity(), b.obscurity()), cmp.Compare(a.name, b.name))
	})
	return slices.CompactFunc(s, func(a, b symbol) bool { return a.start == b.start })
}

// obscurity ranks the aliases of a function, so that nanosleep wins over
// __nanosleep and __GI___nanosleep.
func (s symbol) obscurity() int {
	rank := 2 * (len(s.name) - len(strings.TrimLeft(s.name, "_")))
	if s.local {
		rank++
	}
	return rank
}

// at never gives the nearest symbol instead: in a stripped library, that is
// another function.
func (s symbols) at(addr uint64) (symbol, bool) {
	i := sort.Search(len(s), func(i int) bool { return s[i].start > addr }) - 1
	if i < 0 || addr-s[i].start >= s[i].size {
		return symbol{}, false
	}
	return s[i], true
}

// readable demangles a C++ or Rust name, without parameters, as pprof does.
func readable(name string) string {
	const lengthLimitLog2 = 12
	name = demangle.Filter(name, demangle.NoParams, demangle.NoEnclosingParams, demangle.NoTemplateParams, demangle.MaxLength(lengthLimitLog2))
	return safe.Clip(name, maxNameBytes)
}
