package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/gz"
	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/format/ssdump"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/internal/store/unsaved"
	"github.com/tailprof/tailprof/report"
)

// SaveReport implements [store.Store].
func (s *Store) SaveReport(r *report.Report) error {
	file, err := pproffmt.EncodeReport(r)
	if err != nil {
		return err
	}
	return s.SaveEncoded(r, file)
}

// SaveEncoded implements [store.Store].
func (s *Store) SaveEncoded(r *report.Report, file []byte) error {
	if err := store.CheckID(r.Summary); err != nil {
		return err
	}
	// A call tree adds up like stacks by itself, so they need no Compact first.
	critical := &report.Profile{Unit: report.Nanoseconds, Samples: make([]report.Sample, len(r.Critical))}
	for i, iv := range r.Critical {
		critical.Samples[i] = report.Sample{Stack: iv.Stack, Value: int64(iv.Duration()) * int64(1+iv.Alike)}
	}
	twin, err := s.twin(ssdump.Write2, critical)
	if err != nil {
		return err
	}
	return s.save(captureEntry(r.Summary), file, twin)
}

// SavePeriod implements [store.Store].
func (s *Store) SavePeriod(p *period.Period) error {
	file, err := pproffmt.EncodePeriod(p)
	if err != nil {
		return err
	}
	all := &report.Profile{Unit: report.Nanoseconds, Start: p.From, Duration: p.To.Sub(p.From)}
	for _, g := range p.Groups {
		for _, sample := range slices.Concat(g.Normal, g.Slow) {
			sample.Group = g.Key
			all.Samples = append(all.Samples, sample)
		}
	}
	twin, err := s.twin(ssdump.Write3, all)
	if err != nil {
		return err
	}
	return s.save(periodEntry(p), file, twin)
}

// SaveCounts implements [store.Store].
func (s *Store) SaveCounts(counts []incident.Count) error {
	if len(counts) == 0 {
		return nil
	}
	s.writing.Lock()
	s.counter.AddCounts(counts)
	s.writing.Unlock()
	return s.change(func() error { return s.counter.Flush(s.putTable) })
}

func (s *Store) putTable(t *unsaved.Table, file []byte) error {
	return s.add(countsEntry(t), file, nil)
}

// Discard implements [store.Store].
func (s *Store) Discard(id string) {
	number, ok := store.ParseID(id)
	if !ok {
		return
	}
	err := s.change(func() error {
		s.mu.Lock()
		partial, ok := s.index.partials[number]
		s.mu.Unlock()
		if !ok {
			return nil
		}
		_, err := s.remove([]entry{partial})
		return err
	})
	if err != nil && !errors.Is(err, errClosed) {
		s.logger.Warn("tailprof: cannot remove a partial profile", "id", id, "error", err)
	}
}

func (s *Store) save(e entry, file, twin []byte) error {
	err := s.change(func() error {
		err := s.add(e, file, twin)
		_ = s.counter.Flush(s.putTable) // of what was evicted; the next save tries again
		return err
	})
	if err == nil {
		s.stats.SetSource(stats.DiskSource, true, s.dir)
	} else if !errors.Is(err, errClosed) {
		s.stats.SetSource(stats.DiskSource, false, err.Error())
	}
	return err
}

// add makes room for an entry's files, and writes them. It needs the directory's lock.
func (s *Store) add(e entry, file, twin []byte) error {
	e.size, e.twinSize, e.saved = clamp32(int64(len(file))), clamp32(int64(len(twin))), s.clock.latest()
	need := s.meter.entry(e) + s.meter.folder()
	if limit := min(s.maxBytes-s.meter.fixed(), maxFileSize); need > limit {
		return fmt.Errorf("a profile that takes %d bytes does not fit in the %d that the directory may give it", need, max(limit, 0))
	}
	if err := s.makeRoom(need); err != nil {
		return err
	}
	s.mu.Lock()
	earlier := s.index.superseded(e) // now, since a partial entry takes the last one's place in the index
	s.mu.Unlock()
	err := s.put(e, file, twin)
	if errors.Is(err, syscall.ENOSPC) && s.yieldToFullDisk(need) {
		err = s.put(e, file, twin)
	}
	if err != nil {
		return err
	}
	_, _ = s.remove(earlier) // the save stands, and the next survey tries again
	s.Signal()
	return nil
}

// put writes an entry's files. The journal comes first, so that a death in between
// leaves nothing that is not counted; the pprof file comes last, and makes it real.
func (s *Store) put(e entry, file, twin []byte) error {
	s.mu.Lock()
	old, replaces := s.index.lookup(e)
	s.mu.Unlock()
	err := s.record(e)
	if err == nil && twin != nil {
		err = s.writeAtomically(filepath.Join(s.dir, e.twinPath()), twin)
	}
	if err == nil {
		err = s.writeAtomically(filepath.Join(s.dir, e.path()), file)
	}
	switch {
	case err != nil && replaces:
		old.twinSize = max(old.twinSize, e.twinSize)
		_ = s.record(old) // the first error is the one to tell
	case err != nil:
		if _, removeErr := s.remove([]entry{e}); removeErr != nil {
			_ = s.record(e.with(isGone))
		}
	case replaces && twin != nil && old.twinName() != e.twinName():
		_ = os.Remove(filepath.Join(s.dir, old.twinPath())) // it may have gone already
	}
	return err
}

// tempPath is the same for all writers, since they take turns. So however often
// they are killed, they leave at most one such file.
func (s *Store) tempPath() string { return filepath.Join(s.dir, stateFolder, "writing") }

func (s *Store) writeAtomically(path string, data []byte) error {
	temp := s.tempPath()
	err := s.writeFile(temp, data, 0o600)
	if err == nil {
		err = os.Rename(temp, path)
		if errors.Is(err, fs.ErrNotExist) {
			if err = os.Mkdir(filepath.Dir(path), 0o700); err == nil {
				err = os.Rename(temp, path)
			}
		}
	}
	if err != nil {
		_ = os.Remove(temp) // else the next write replaces it
	}
	return err
}

// twin returns a gzipped ssdump file. One that takes a single block anyway is
// not compressed, which would be most of its cost.
func (s *Store) twin(write func(io.Writer, *document.Document) error, p *report.Profile) ([]byte, error) {
	var plain, file bytes.Buffer
	if err := write(&plain, &document.Document{Profile: p}); err != nil {
		return nil, err
	}
	if int64(plain.Len()+gz.StoredOverhead) <= s.meter.block {
		return gz.Stored(plain.Bytes()), nil
	}
	err := gz.Write(&file, nil, func(w io.Writer) error {
		_, err := plain.WriteTo(w)
		return err
	})
	return file.Bytes(), err
}
