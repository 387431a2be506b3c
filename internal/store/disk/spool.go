package disk

import (
	"context"
	"errors"
	"slices"

	"github.com/tailprof/tailprof/internal/store"
)

// Unsent implements [store.Spool].
func (s *Store) Unsent(ctx context.Context, limit int, closing bool) ([]store.Parcel, error) {
	if err := s.catchUp(ctx); err != nil {
		return nil, err
	}
	alive := map[uint32]bool{s.instance: !closing}
	isRunning := func(e entry) bool {
		if !e.is(isPartial) {
			return false
		}
		if _, ok := alive[e.instance]; !ok {
			alive[e.instance] = isAlive(livePath(s.dir, e.instance))
		}
		return alive[e.instance]
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	var parcels []store.Parcel
	for _, e := range slices.Backward(s.index.entries) {
		if len(parcels) == limit {
			break
		}
		if !e.is(isUploaded) && !isRunning(e) {
			parcels = append(parcels, s.parcel(e))
		}
	}
	return parcels, nil
}

func (s *Store) parcel(e entry) store.Parcel {
	isCurrent := func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		current, _ := s.index.lookup(e)
		return current == e
	}
	read := func() (file []byte, err error) {
		// Under the lock, since the journal tells of a file before it is there.
		err = s.change(func() (err error) {
			if !isCurrent() {
				return store.ErrNotFound
			}
			if file, err = decode(s.catalog, e, readAll); errors.Is(err, store.ErrNotFound) {
				s.countLost([]entry{e})
				_ = s.record(e.with(isUploaded)) // the next survey removes the entry
			}
			return err
		})
		return file, err
	}
	sent := func() {
		// If the mark is lost, the file is uploaded again under the same key.
		_ = s.change(func() error {
			if !isCurrent() {
				return nil
			}
			return s.record(e.with(isUploaded))
		})
	}
	return store.Parcel{IsPeriod: e.is(isPeriod), Read: read, Sent: sent}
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
		if !e.is(isUploaded | isPartial) {
			s.Lost(1)
		}
	}
}
