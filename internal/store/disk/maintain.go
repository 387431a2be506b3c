package disk

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/tailprof/tailprof/internal/safe"
)

// Surveys find what was done to the directory by hand. One is due after
// surveyEvery, or after surveyGap if someone is looking.
const (
	surveyEvery = 15 * time.Minute
	surveyGap   = 10 * time.Second
)

func (s *Store) askForSurvey() {
	select {
	case s.queried <- struct{}{}:
	default:
	}
}

func (s *Store) maintain() {
	defer close(s.stopped)
	var last time.Time
	tidy := func() {
		_ = safe.Call(func() error { // the logger is the host's
			if err := safe.Call(s.tidy); err != nil && s.ctx.Err() == nil {
				s.logger.Warn("tailprof: cannot maintain its directory", "dir", s.dir, "error", err)
			}
			return nil
		})
		last = time.Now()
	}
	tidy()
	close(s.indexed)

	due := time.NewTicker(min(surveyEvery, max(s.maxAge/4, time.Second)))
	defer due.Stop()
	for {
		select {
		case <-due.C:
			tidy()
		case <-s.queried:
			if time.Since(last) > surveyGap {
				tidy()
			}
		case <-s.ctx.Done():
			return
		}
	}
}

// tidy makes the index agree with the directory, and the directory with the limits.
func (s *Store) tidy() error {
	s.readJournal()
	found, err := s.survey(s.ctx) // the slow part, so without the lock
	if err != nil {
		return err
	}
	return s.locked(func(journalIsWhole bool) error {
		s.removeLeftovers()
		if err := s.settle(found, journalIsWhole); err != nil {
			return err
		}
		s.expire()
		return errors.Join(s.makeRoom(0), s.counter.Flush(s.putTable))
	})
}

// settle acts on the findings that still hold. It needs the directory's lock.
func (s *Store) settle(found findings, journalIsWhole bool) error {
	s.noteForeignFiles(found)
	isListed := func(e entry) bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		_, ok := s.index.lookup(e)
		return ok
	}
	isMissing := func(e entry) bool {
		info, err := os.Lstat(filepath.Join(s.dir, e.path()))
		return os.IsNotExist(err) || errors.Is(err, syscall.ENOTDIR) || err == nil && !info.Mode().IsRegular()
	}
	unlisted := slices.DeleteFunc(found.unlisted, func(e entry) bool { return isListed(e) || isMissing(e) })
	missing := slices.DeleteFunc(found.missing, func(e entry) bool { return !isListed(e) || !isMissing(e) })

	var err error
	if journalIsWhole {
		err = s.record(unlisted...)
	} else {
		if err := checkRegular(s.journal.path); err != nil {
			s.noteDamage(filepath.Join(stateFolder, filepath.Base(s.journal.path)), err)
		}
		s.mu.Lock()
		s.index.apply(unlisted)
		err = s.journal.rewrite(s.index.entries, s.writeAtomically)
		s.mu.Unlock()
	}
	if err != nil {
		return err
	}
	s.countLost(missing)
	// What cannot be removed now, the next survey meets again.
	_, _ = s.remove(missing)
	_, _ = s.remove(s.outdatedPartials())
	s.Signal() // an instance may have died, which ends its partial files
	return nil
}

// outdatedPartials returns the partial files that a death left beside their successors.
func (s *Store) outdatedPartials() []entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	best := map[uint64]entry{}
	for _, e := range s.index.entries {
		if e.is(isPartial) {
			best[e.ID] = e
		}
	}
	var files []entry
	for _, e := range s.index.entries {
		if rival, ok := best[e.ID]; ok && !e.is(isPeriod) {
			files = append(files, e)
			if rival.is(isPartial) && (!e.is(isPartial) || e.duration > rival.duration) {
				best[e.ID] = e
			}
		}
	}
	return slices.DeleteFunc(files, func(e entry) bool { return !e.is(isPartial) || e == best[e.ID] })
}
