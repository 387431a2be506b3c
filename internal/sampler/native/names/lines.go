package names

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"slices"
	"sort"
	"strings"

	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/report"
)

// Package dwarf holds a file's debug data in memory. A file with more than this
// gets names, but no lines.
const maxDebugBytes = 32 << 20

type ranges [][2]uint64

func (r ranges) hold(addr uint64) bool {
	return slices.ContainsFunc(r, func(span [2]uint64) bool { return span[0] <= addr && addr < span[1] })
}

type lines struct {
	data  *dwarf.Data
	units []*unit
}

// unit is a compilation unit. Its rows and inlined calls are read on first use.
type unit struct {
	entry   *dwarf.Entry
	ranges  ranges
	read    bool
	rows    []row
	inlined []inlinedCall // outer calls first
}

type place struct {
	file string
	line int
}

type row struct {
	addr uint64
	place
}

type inlinedCall struct {
	ranges ranges
	entry  dwarf.Offset
	from   place
}

// readDWARF reads only the sections for lines and inlined calls, where
// [elf.File.DWARF] would read them all.
func readDWARF(file *elf.File) *dwarf.Data {
	later := []string{"addr", "line_str", "str_offsets", "rnglists"}
	sections := map[string]*elf.Section{}
	var size uint64
	for _, name := range append([]string{"abbrev", "info", "line", "ranges", "str"}, later...) {
		if section := file.Section(".debug_" + name); section != nil {
			sections[name], size = section, size+min(section.Size, maxDebugBytes+1)
		}
	}
	if size > maxDebugBytes {
		return nil
	}
	read := func(name string) (content []byte) {
		if section := sections[name]; section != nil {
			content, _ = section.Data()
		}
		return content
	}
	data, err := dwarf.New(read("abbrev"), nil, nil, read("info"), read("line"), nil, read("ranges"), read("str"))
	if err != nil {
		return nil
	}
	for _, name := range later {
		_ = data.AddSection(".debug_"+name, read(name))
	}
	return data
}

func readLines(file *elf.File) *lines {
	data := readDWARF(file)
	if data == nil {
		return nil
	}
	l := &lines{data: data}
	for r := data.Reader(); ; r.SkipChildren() {
		entry, err := r.Next()
		if entry == nil || err != nil {
			return l
		}
		if covered, _ := data.Ranges(entry); entry.Tag == dwarf.TagCompileUnit && len(covered) > 0 {
			l.units = append(l.units, &unit{entry: entry, ranges: covered})
		}
	}
}

// expand returns the frame of a function, and those inlined into it at addr.
func (l *lines) expand(function string, addr uint64) report.Stack {
	last := &report.Frame{Func: function}
	frames := report.Stack{last}
	i := slices.IndexFunc(l.units, func(u *unit) bool { return u.ranges.hold(addr) })
	if i < 0 {
		return frames
	}
	u := l.units[i]
	if !u.read {
		u.read = true
		u.readInlined(l.data, u.readRows(l.data))
	}
	for _, call := range u.inlined {
		if !call.ranges.hold(addr) {
			continue
		}
		last.File, last.Line = call.from.file, call.from.line
		name := l.nameOf(call.entry)
		if name == "" {
			return frames
		}
		last = &report.Frame{Func: readable(name), Inlined: true}
		frames = append(frames, last)
	}
	if i := sort.Search(len(u.rows), func(i int) bool { return u.rows[i].addr > addr }); i > 0 {
		last.File, last.Line = u.rows[i-1].file, u.rows[i-1].line
	}
	return frames
}

func placeOf(file *dwarf.LineFile, line int) place {
	if file == nil {
		return place{}
	}
	return place{safe.Clip(file.Name, maxNameBytes), line}
}

func (u *unit) readRows(data *dwarf.Data) []*dwarf.LineFile {
	r, _ := data.LineReader(u.entry)
	if r == nil {
		return nil
	}
	for entry := new(dwarf.LineEntry); r.Next(entry) == nil; {
		if !entry.EndSequence {
			u.rows = append(u.rows, row{entry.Address, placeOf(entry.File, entry.Line)})
		}
	}
	slices.SortStableFunc(u.rows, func(a, b row) int { return cmp.Compare(a.addr, b.addr) })
	return r.Files()
}

func (u *unit) readInlined(data *dwarf.Data, files []*dwarf.LineFile) {
	r := data.Reader()
	r.Seek(u.entry.Offset)
	for depth := 0; ; {
		entry, err := r.Next()
		if entry == nil || err != nil {
			return
		}
		if entry.Tag == dwarf.TagInlinedSubroutine {
			call := inlinedCall{entry: entry.Offset}
			call.ranges, _ = data.Ranges(entry)
			line, _ := entry.Val(dwarf.AttrCallLine).(int64)
			if file, ok := entry.Val(dwarf.AttrCallFile).(int64); ok && uint64(file) < uint64(len(files)) {
				call.from = placeOf(files[file], int(line))
			}
			u.inlined = append(u.inlined, call)
		}
		if entry.Children {
			depth++
		} else if entry.Tag == 0 {
			depth--
		}
		if depth <= 0 {
			return
		}
	}
}

// nameOf follows an inlined call to its function's definition and declaration.
func (l *lines) nameOf(offset dwarf.Offset) (name string) {
	r := l.data.Reader()
	for range 4 {
		r.Seek(offset)
		entry, err := r.Next()
		if entry == nil || err != nil {
			break
		}
		if name == "" {
			name, _ = entry.Val(dwarf.AttrName).(string)
		}
		// Only a mangled name has the namespace and class.
		if mangled, _ := entry.Val(dwarf.AttrLinkageName).(string); strings.HasPrefix(mangled, "_Z") || strings.HasPrefix(mangled, "_R") {
			return mangled
		}
		var ok bool
		if offset, ok = cmp.Or(entry.Val(dwarf.AttrAbstractOrigin), entry.Val(dwarf.AttrSpecification)).(dwarf.Offset); !ok {
			break
		}
	}
	return name
}
