// Package names turns places in ELF files into frames: names from symbols,
// lines and inlined calls from DWARF.
package names

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/report"
)

const (
	maxSites  = 8192 // cached for one file
	keepFor   = time.Minute
	debugRoot = "/usr/lib/debug/.build-id"
)

// Identity tells one build of a library from another.
type Identity struct {
	Path    string
	BuildID string
	// Signature is the bytes at offset SignatureAt: the build id, or else the
	// headers. A file that lacks them is not the one that was loaded.
	Signature   string
	SignatureAt uint64
	// Content is the whole of a module that has no file, such as the vDSO.
	Content string
}

// File names the code of one module. It is safe for concurrent use.
type File struct {
	Identity

	mu    sync.Mutex
	sites map[uint64]Site
	// Tables are large, so they are read when needed and dropped after keepFor.
	tables *tables
}

// Site is an instruction.
type Site struct {
	Frames report.Stack // its function, then the calls inlined there
	Entry  uint64       // the offset of its function; 0 if unknown
}

// Site names the instruction at an offset in the file. Where it finds no name,
// the one frame has only the module, the build id and the offset.
func (f *File) Site(offset uint64) Site {
	f.mu.Lock()
	defer f.mu.Unlock()
	if site, ok := f.sites[offset]; ok {
		return site
	}
	site := Site{Frames: report.Stack{{}}}
	// Packages elf and dwarf may panic on a damaged file.
	_ = safe.Call(func() error {
		f.load()
		f.tables.name(&site, offset)
		return nil
	})
	for _, frame := range site.Frames {
		frame.Module, frame.BuildID, frame.Offset = f.Path, f.BuildID, offset
	}
	if f.sites == nil || len(f.sites) >= maxSites {
		f.sites = map[uint64]Site{}
	}
	f.sites[offset] = site
	return site
}

func (f *File) load() {
	if f.tables != nil {
		return
	}
	// The C library is in nearly every stack. Its lines tell little, and take
	// 0.1 s to unpack.
	f.tables = &tables{skipLines: filepath.Base(f.Path) == "libc.so.6"}
	time.AfterFunc(keepFor, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.tables = nil
	})
	if f.Content != "" {
		f.tables.add(bytes.NewReader([]byte(f.Content)))
		return
	}
	// The running program stays readable after a new release took its path.
	if !f.addFile(f.Path, f.isLoadedFile) && !f.addFile("/proc/self/exe", f.isLoadedFile) {
		return
	}
	if len(f.BuildID) > 2 && f.tables.lines == nil {
		f.addFile(filepath.Join(debugRoot, f.BuildID[:2], f.BuildID[2:]+".debug"), func(io.ReaderAt) bool { return true })
	}
}

func (f *File) addFile(path string, wanted func(io.ReaderAt) bool) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return wanted(file) && f.tables.add(file)
}

func (f *File) isLoadedFile(file io.ReaderAt) bool {
	found := make([]byte, len(f.Signature))
	_, err := file.ReadAt(found, int64(f.SignatureAt))
	return err == nil && len(found) > 0 && string(found) == f.Signature
}

// tables is what a module's file, and then its debug file, say.
type tables struct {
	segments  []elf.ProgHeader
	symbols   symbols
	lines     *lines
	skipLines bool
}

func (t *tables) add(r io.ReaderAt) bool {
	file, err := elf.NewFile(r)
	if err != nil {
		return false
	}
	if t.segments == nil {
		for _, p := range file.Progs {
			if p.Type == elf.PT_LOAD {
				t.segments = append(t.segments, p.ProgHeader)
			}
		}
	}
	t.symbols = t.symbols.with(file)
	if !t.skipLines {
		t.lines = readLines(file)
	}
	return true
}

func (t *tables) name(site *Site, offset uint64) {
	for _, segment := range t.segments {
		if offset-segment.Off >= segment.Filesz {
			continue
		}
		addr := offset - segment.Off + segment.Vaddr
		if symbol, ok := t.symbols.at(addr); ok {
			site.Frames[0].Func, site.Entry = readable(symbol.name), offset-(addr-symbol.start)
		}
		if t.lines != nil {
			site.Frames = t.lines.expand(site.Frames[0].Func, addr)
		}
		return
	}
}
