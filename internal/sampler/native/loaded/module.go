package loaded

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"path"
	"reflect"

	"github.com/tailprof/tailprof/internal/sampler/native/names"
	"github.com/tailprof/tailprof/internal/sampler/native/unwind"
)

const (
	headerBytes = 4096
	maxVDSO     = 64 << 10
)

// module is an executable mapping.
type module struct {
	mapping
	checked   int // the round in which it was last seen to be still loaded
	permanent bool
	names.Identity
	tableAt uint64 // of a table that is yet to be read
	table   *unwind.Table
}

// readHeaders reports whether the module is still there. Code that is not ELF
// has only a path.
func (m *module) readHeaders(mem unwind.Memory) bool {
	m.Path = m.path
	// Go's own code is in the program, or in a library that cannot be unloaded.
	ours := uint64(reflect.ValueOf(parseMaps).Pointer())
	m.permanent = m.start <= ours && ours < m.end || m.path == "[vdso]" || path.Base(m.path) == "libc.so.6"
	if m.base == 0 {
		return true
	}
	if m.path == "[vdso]" {
		m.Content = string(readAt(mem, m.start, min(m.end-m.start, maxVDSO)))
	}
	page := readAt(mem, m.base, headerBytes)
	var header elf.Header64
	if _, err := binary.Decode(page, binary.LittleEndian, &header); err != nil {
		return false
	}
	if !bytes.HasPrefix(page, []byte(elf.ELFMAG)) || header.Phoff > uint64(len(page)) {
		return true
	}
	segments := make([]elf.Prog64, header.Phnum)
	size, err := binary.Decode(page[header.Phoff:], binary.LittleEndian, segments)
	if err != nil {
		return true
	}
	m.Signature = string(page[:int(header.Phoff)+size])

	var bias uint64
	for _, s := range segments {
		if elf.ProgType(s.Type) == elf.PT_LOAD {
			bias = m.base - (s.Vaddr - s.Off)
			break
		}
	}
	for _, s := range segments {
		switch elf.ProgType(s.Type) {
		case elf.PT_GNU_EH_FRAME:
			m.tableAt = bias + s.Vaddr
		case elf.PT_NOTE:
			id, at := findBuildID(readAt(mem, bias+s.Vaddr, min(s.Filesz, headerBytes)))
			if id == nil {
				continue
			}
			m.BuildID = hex.EncodeToString(id)
			if bias+s.Vaddr == m.base+s.Off {
				m.Signature, m.SignatureAt = string(id), s.Off+at
			}
		}
	}
	return true
}

// findBuildID returns the build id among ELF notes, and where it begins.
func findBuildID(notes []byte) (id []byte, at uint64) {
	const headerSize, typeBuildID = 12, 3
	for at+headerSize <= uint64(len(notes)) {
		field := func(i uint64) uint64 { return uint64(binary.LittleEndian.Uint32(notes[at+4*i:])) }
		name := at + headerSize
		value := name + (field(0)+3)&^3
		end := value + field(1)
		if end > uint64(len(notes)) {
			break
		}
		if field(2) == typeBuildID && string(notes[name:value]) == "GNU\x00" && end > value {
			return notes[value:end], value
		}
		at = (end + 3) &^ 3
	}
	return nil, 0
}

func (m *module) stillLoaded(mem unwind.Memory) bool {
	return m.permanent || string(readAt(mem, m.base+m.SignatureAt, uint64(len(m.Signature)))) == m.Signature
}

func readAt(mem unwind.Memory, addr, size uint64) []byte {
	data := make([]byte, size)
	return data[:mem.Read(data, addr)]
}
