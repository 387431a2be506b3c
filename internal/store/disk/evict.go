package disk

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"
	"unique"

	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/internal/store/retain"
)

// makeRoom evicts until there is room for one more entry of so many bytes.
func (s *Store) makeRoom(need int64) error {
	excess := func() (bytes, entries int64) {
		used, held := s.usage()
		return used + need - s.maxBytes, int64(held) + 1 - maxEntries
	}
	bytes, entries := excess()
	if bytes <= 0 && entries <= 0 {
		return nil
	}
	s.expire()
	bytes, entries = excess()
	err := s.evict(bytes+retain.Headroom(s.maxBytes), entries+retain.Headroom(maxEntries))
	if bytes, entries = excess(); err != nil && (bytes > 0 || entries > 0) {
		return fmt.Errorf("cannot make room: %w", err)
	}
	return nil
}

// yieldToFullDisk evicts a little, so that a volume smaller than the limit still
// takes new captures. It stops at a floor, since whoever else is filling the disk
// would take all that we free.
func (s *Store) yieldToFullDisk(need int64) bool {
	used, _ := s.usage()
	if used < min(s.maxBytes, volumeSize(s.dir))/8 {
		return false
	}
	_ = s.evict(2*need+retain.Headroom(used), 0) // the next write tells whether it helped
	return true
}

// evict removes at least so many bytes and entries, the least valuable first.
func (s *Store) evict(bytes, entries int64) error {
	s.mu.Lock()
	groups := map[unique.Handle[string]]uint32{}
	for folder := range s.index.inFolder {
		groups[folder] = uint32(len(groups))
	}
	items := make([]retain.Item, len(s.index.entries))
	for i, e := range s.index.entries {
		items[i] = retain.Item{
			Bytes: s.meter.entry(e), Duration: e.duration, Saved: e.saved, Group: groups[e.folder],
			Cause: uint32(e.kind >> 32), Culprit: e.is(isCulprit),
			Period: e.content() == store.PeriodFile, Counts: e.is(isCounts), ClientSlow: e.is(isClientSlow), Uploaded: e.is(isUploaded),
		}
	}
	var victims []entry
	for _, i := range retain.Order(items) {
		if bytes <= 0 && entries <= 0 {
			break
		}
		victims = append(victims, s.index.entries[i])
		bytes -= items[i].Bytes
		entries--
	}
	s.mu.Unlock()

	// What is in a bucket is counted there, and what is running will be saved again.
	records := map[entry]incident.Record{}
	for _, e := range victims {
		if !e.is(isPeriod | isUploaded | isPartial) {
			if kind, err := s.kindOf(e); err == nil {
				records[e] = e.record(kind)
			}
		}
	}
	removed, err := s.giveUp(victims, s.evicted)
	for _, e := range removed {
		s.counter.AddRecord(records[e])
	}
	return err
}

func (s *Store) expire() {
	oldest := time.Unix(int64(s.clock.earliest()), 0).Add(-s.maxAge).Unix()
	if _, err := s.giveUp(s.where(func(e *entry) bool { return int64(e.saved) < oldest }), s.expired); err != nil {
		s.logger.Warn("tailprof: cannot remove old profiles", "error", err)
	}
}

func (s *Store) giveUp(victims []entry, count func(int64) int64) (removed []entry, err error) {
	removed, err = s.remove(victims)
	s.weighFolders()
	count(int64(len(removed)))
	s.countLost(removed)
	return removed, err
}

// weighFolders notes the space that folders keep for names they no longer hold: on
// ext4 they never shrink.
func (s *Store) weighFolders() {
	s.mu.Lock()
	inFolder := maps.Clone(s.index.inFolder)
	s.mu.Unlock()
	var bloat int64
	for folder, entries := range inFolder {
		if info, err := os.Lstat(filepath.Join(s.dir, folder.Value())); err == nil {
			bloat += s.meter.bloat(info.Size(), entries)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bloat = bloat
}

// cautiousClock keeps a jump of the wall clock from expiring anything early. It
// knows two times: the wall clock's, and that at the start plus the time elapsed.
// Files are stamped with the later and judged by the earlier.
type cautiousClock struct {
	wall        func() time.Time
	start, base time.Time // by wall, and with a monotonic reading
}

func newCautiousClock(wall func() time.Time) cautiousClock {
	return cautiousClock{wall: wall, start: wall(), base: time.Now()}
}

func (c cautiousClock) steady() int64    { return c.start.Add(time.Since(c.base)).Unix() }
func (c cautiousClock) latest() uint32   { return clamp32(max(c.wall().Unix(), c.steady())) }
func (c cautiousClock) earliest() uint32 { return clamp32(min(c.wall().Unix(), c.steady())) }
