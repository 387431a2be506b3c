package disk

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"github.com/tailprof/tailprof/internal/store"
)

// Unsent implements [store.Spool].
func (s *Store) Unsent(ctx context.Context, limit int, closing bool) ([]store.Upload, error) {
	if err := s.catchUp(ctx); err != nil {
		return nil, err
	}
	alive := map[uint32]bool{s.instance: !closing}
	s.mu.Lock()
	defer s.mu.Unlock()
	var uploads []store.Upload
	for _, e := range slices.Backward(s.index.entries) {
		if len(uploads) == limit {
			break
		}
		if !e.is(isUploaded) && !s.isRunning(e, alive) {
			uploads = append(uploads, s.upload(e))
		}
	}
	return uploads, nil
}

func (s *Store) upload(e entry) store.Upload {
	isCurrent := func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		current, _ := s.index.lookup(e)
		return current == e
	}
	// If the journal cannot take the mark, a later run uploads the file again, under the same key.
	mark := func() { _ = s.record(e.with(isUploaded)) }
	read := func() (file []byte, err error) {
		// Under the lock, since the journal tells of a file before it is there.
		err = s.change(func() (err error) {
			if !isCurrent() {
				return store.ErrNotFound
			}
			if file, err = decode(s.catalog, e, readAll); err != nil && !isTransient(err) {
				s.countLost([]entry{e})
				mark()
				return store.ErrNotFound
			}
			return err
		})
		return file, err
	}
	sent := func() error {
		return s.change(func() error {
			if isCurrent() {
				mark()
			}
			return nil
		})
	}
	return store.Upload{Content: e.content(), Read: read, Sent: sent}
}

func (s *Store) backlog() (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.index.entries {
		if !s.index.entries[i].is(isUploaded | isPartial) {
			n++
		}
	}
	return n
}

func (s *Store) countLost(removed []entry) {
	for _, e := range removed {
		if !e.is(isUploaded | isPartial | isCounts) {
			s.Lost(1)
		}
	}
}

// isTransient reports whether a file that could not be read may be readable later.
func isTransient(err error) bool {
	_, fromSystem := errors.AsType[*fs.PathError](err)
	return fromSystem && !errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, fs.ErrPermission)
}
