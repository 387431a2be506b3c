package loaded

import (
	"fmt"
	"strings"
)

// Anonymous is the path of code that no file backs, such as a JIT's.
const Anonymous = "[anonymous]"

type mapping struct {
	start, end uint64
	offset     uint64 // of start, in the file
	base       uint64 // where the file's first byte is mapped; 0 if nowhere
	path       string
	inode      uint64
}

// parseMaps returns the executable mappings in the text of /proc/self/maps.
func parseMaps(text string) (executable []mapping) {
	var first mapping // the latest one at offset 0
	for line := range strings.Lines(text) {
		hasPath := strings.ContainsAny(line, "/[")
		if !hasPath && !strings.Contains(line, "xp ") && !strings.Contains(line, "xs ") {
			continue // a thread's stack or a heap, of which there may be thousands
		}
		var m mapping
		var mode, device string
		if _, err := fmt.Sscanf(line, "%x-%x %s %x %s %d", &m.start, &m.end, &mode, &m.offset, &device, &m.inode); err != nil {
			continue
		}
		m.path = Anonymous
		if hasPath {
			m.path = strings.TrimSuffix(line[strings.IndexAny(line, "/["):], "\n")
			m.path = strings.TrimSuffix(m.path, " (deleted)")
			if m.offset == 0 {
				first = m
			}
			if first.path == m.path && first.inode == m.inode {
				m.base = first.start
			}
		}
		if strings.Contains(mode, "x") {
			m.path = strings.Clone(m.path)
			executable = append(executable, m)
		}
	}
	return executable
}
