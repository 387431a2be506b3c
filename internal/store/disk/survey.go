package disk

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"unique"

	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/unsaved"
)

var errMisplaced = errors.New("it is a copy under another name or in another folder")

// findings are the differences between the index and the directory.
type findings struct {
	unlisted []entry // files of ours that the index lacks
	missing  []entry // entries whose file was not seen
	foreign  int     // files and folders that are not ours
	example  string  // one of those
}

// survey compares the directory with the index, and changes neither. It opens
// only the files that the index lacks.
func (c *catalog) survey(ctx context.Context) (findings, error) {
	c.mu.Lock()
	s := surveyor{catalog: c, known: slices.Clone(c.index.entries)}
	c.mu.Unlock()
	s.seen = make([]bool, len(s.known))
	if err := s.walk(ctx, rootFolder); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return findings{}, err
	}
	for i, e := range s.known {
		if !s.seen[i] {
			s.missing = append(s.missing, e)
		}
	}
	return s.findings, ctx.Err()
}

type surveyor struct {
	*catalog
	findings
	known []entry
	seen  []bool
}

func (s *surveyor) walk(ctx context.Context, folder string) error {
	dir, err := os.OpenFile(filepath.Join(s.dir, folder), os.O_RDONLY|onlyFolder, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	handle := unique.Make(folder)
	for ctx.Err() == nil {
		batch, err := dir.ReadDir(1024)
		for _, file := range batch {
			name := file.Name()
			e, ours := parseName(name)
			switch {
			case folder == stateFolder:
				if file.Type().IsRegular() && ours && e.is(isCounts) {
					e.folder = unique.Make(rootFolder)
					s.visit(e)
				}
			case file.Type().IsRegular() && ours && !e.is(isCounts):
				e.folder = handle
				s.visit(e)
			case file.Type().IsRegular() && isTwinName(name):
			case folder == rootFolder && name == "lost+found":
			case folder == rootFolder && (name == stateFolder || file.IsDir() && isFolderName(name)):
				if err := s.walk(ctx, name); err != nil && ctx.Err() == nil && !errors.Is(err, fs.ErrNotExist) {
					s.noteDamage(name, err)
				}
			default:
				s.noteForeign(filepath.Join(folder, name))
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *surveyor) noteForeign(path string) {
	s.foreign++
	s.example = path
}

func (s *surveyor) visit(named entry) {
	if i, found := slices.BinarySearchFunc(s.known, named, compare); found {
		s.seen[i] = true
		return
	}
	e, err := s.describe(named)
	switch {
	case errors.Is(err, errMisplaced):
		s.noteForeign(named.path())
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		s.noteDamage(named.path(), err)
	default:
		s.unlisted = append(s.unlisted, e)
	}
}

// describe returns the entry of a file, of which only the name is known. A file
// is ours only if it is where we would have put what it holds.
func (c *catalog) describe(named entry) (entry, error) {
	f, err := openRegular(filepath.Join(c.dir, named.path()), os.O_RDONLY)
	if err != nil {
		return entry{}, err
	}
	defer f.Close()
	e, err := readEntry(f, named.content())
	if err != nil {
		return entry{}, err
	}
	if c.readOnly {
		e.folder = named.folder // nothing will be deleted, so any folder will do
	}
	if compare(e, named) != 0 {
		return entry{}, errMisplaced
	}
	info, err := f.Stat()
	if err != nil {
		return entry{}, err
	}
	e.saved, e.size = clamp32(info.ModTime().Unix()), clamp32(info.Size())
	if twin, err := os.Lstat(filepath.Join(c.dir, e.twinPath())); err == nil {
		e.twinSize = clamp32(twin.Size())
	}
	return e, nil
}

func readEntry(f io.Reader, content store.Content) (entry, error) {
	switch content {
	case store.CountsFile:
		t, err := unsaved.Decode(f)
		if err != nil {
			return entry{}, err
		}
		return countsEntry(t), nil
	case store.PeriodFile:
		p, err := pproffmt.DecodePeriodCounts(f)
		if err != nil {
			return entry{}, err
		}
		return periodEntry(p), nil
	default:
		summary, err := pproffmt.DecodeSummary(f)
		return captureEntry(summary), err
	}
}

func clamp32(n int64) uint32 { return uint32(min(max(n, 0), math.MaxUint32)) }
