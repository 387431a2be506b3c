package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// change runs f while no other goroutine or process changes the directory, and
// with an index that holds all their changes.
func (s *Store) change(f func() error) error {
	<-s.indexed
	return s.locked(func(journalIsWhole bool) error {
		if !journalIsWhole {
			found, err := s.survey(s.ctx)
			if err != nil {
				return err
			}
			if err := s.settle(found, false); err != nil {
				return err
			}
		}
		return f()
	})
}

func (s *Store) locked(f func(journalIsWhole bool) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.ctx.Err() != nil {
		return errClosed
	}
	if err := s.attach(); err != nil {
		return err
	}
	lock, err := acquire(s.ctx, s.lockPath())
	if err != nil {
		return err
	}
	defer lock.Close()
	return f(s.readJournal())
}

func (s *Store) readJournal() (whole bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.journal.read(&s.index)
}

// record makes changes to the index, and tells other processes if it can. It needs
// the directory's lock.
func (s *Store) record(changes ...entry) error {
	if len(changes) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index.apply(changes)
	if s.journal.records+len(changes) > 2*len(s.index.entries)+journalSlack &&
		s.journal.rewrite(s.index.entries, s.writeAtomically) == nil {
		return nil
	}
	return s.journal.append(changes)
}

// remove deletes files and their entries, and returns the entries that went.
func (s *Store) remove(entries []entry) (removed []entry, err error) {
	for _, e := range entries {
		failure := s.unlink(e.twinPath())
		if failure == nil {
			failure = s.unlink(e.path())
		}
		if failure == nil {
			removed = append(removed, e)
		} else if err == nil {
			err = failure
		}
	}
	err = errors.Join(err, s.record(gone(removed)...))

	s.mu.Lock()
	defer s.mu.Unlock()
	emptied := map[string]bool{}
	for _, e := range removed {
		if folder := e.folder.Value(); s.index.inFolder[e.folder] == 0 && folder != rootFolder && !emptied[folder] {
			emptied[folder] = true
			// This fails, as it should, for a folder with a foreign file in it.
			_ = syscall.Rmdir(filepath.Join(s.dir, folder))
		}
	}
	return removed, err
}

func (s *Store) unlink(path string) error {
	path = filepath.Join(s.dir, path)
	if checkRegular(path) != nil {
		return nil // what has taken its place is not ours
	}
	err := os.Remove(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}

// gone returns the changes that remove entries.
func gone(entries []entry) []entry {
	changes := make([]entry, len(entries))
	for i, e := range entries {
		changes[i] = e.with(isGone)
	}
	return changes
}
