// Package disk keeps reports and periods in a directory, which processes may
// share. docs/storage.md describes the layout.
package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
)

// Defaults for the zero fields of a [Config].
const (
	DefaultMaxBytes = 256 << 20
	DefaultMaxAge   = 14 * 24 * time.Hour
)

var errClosed = errors.New("the store is closed")

// Config says where and how much to keep.
type Config struct {
	Dir      string
	MaxBytes int64         // a hard limit on what tailprof keeps in Dir
	MaxAge   time.Duration // since a file was saved
	Instance string        // as in the summaries that this process saves
	Stats    *stats.Set
	Logger   *slog.Logger
}

// Store is a [store.Store] and a [store.Spool].
type Store struct {
	*catalog
	*store.Outbox

	maxBytes   int64
	maxAge     time.Duration
	meter      meter
	instance   uint32
	wasPrivate bool
	clock      cautiousClock
	writeFile  func(path string, data []byte, perm os.FileMode) error

	stats            *stats.Set
	evicted, expired func(int64) int64

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	indexed chan struct{} // closed after the first survey
	queried chan struct{}
	stopped chan struct{}

	writing sync.Mutex     // taken before the directory's lock, and that before mu
	live    *flock.Flock   // guarded by writing
	counter *store.Counter // guarded by writing
	journal journal        // guarded by mu
	bloat   int64          // guarded by mu; see weighFolders
}

// Open returns the store in c.Dir, which it creates if need be. It reads the
// directory in the background; queries and saves wait for that.
func Open(c Config) (*Store, error) {
	s, err := newStore(c)
	if err != nil {
		return nil, fmt.Errorf("the directory %s is unusable: %w", c.Dir, err)
	}
	go s.maintain()
	return s, nil
}

func newStore(c Config) (*Store, error) {
	if c.Dir == "" {
		return nil, errors.New("its name is empty")
	}
	dir, err := filepath.Abs(c.Dir) // the host may change its working directory
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &Store{
		maxBytes: cmp.Or(c.MaxBytes, DefaultMaxBytes), maxAge: cmp.Or(c.MaxAge, DefaultMaxAge),
		instance: digest(c.Instance), wasPrivate: checkPrivate(dir) == nil, clock: newCautiousClock(time.Now), writeFile: createFile,
		indexed: make(chan struct{}), queried: make(chan struct{}, 1), stopped: make(chan struct{}),
		journal: journal{path: filepath.Join(dir, stateFolder, "index")},
	}
	s.meter = meterFor(s.maxBytes)
	s.catalog = &catalog{dir: dir}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	// The instance's lock is a new file, so this also shows that we can write.
	err = checkRegular(s.lockPath())
	if err == nil {
		err = s.attach()
	}
	if err != nil {
		s.cancel()
		return nil, err
	}
	set := cmp.Or(c.Stats, new(stats.Set))
	s.catalog = newCatalog(dir, s.meter, set, c.Logger)
	s.refresh = func(ctx context.Context) error {
		s.askForSurvey()
		return s.catchUp(ctx)
	}
	s.Outbox = store.NewOutbox(set, s.backlog)
	s.counter, s.stats = store.NewCounter(s.maxBytes, set), set
	s.publish(set)
	return s, nil
}

func (s *Store) publish(set *stats.Set) {
	s.evicted = set.Counter("store_evicted", "Captures and periods removed to stay within the limit.").Add
	s.expired = set.Counter("store_expired", "Captures and periods removed for their age.").Add
	set.Gauge("disk_limit_bytes", "The most that tailprof keeps in its directory.", func() float64 { return float64(s.maxBytes) })
	set.Gauge("disk_bytes", "What tailprof's files take in its directory.", func() float64 {
		bytes, _ := s.usage()
		return float64(bytes)
	})
	set.Gauge("disk_profiles", "Captures and periods in the directory.", func() float64 {
		s.mu.Lock()
		defer s.mu.Unlock()
		return float64(len(s.index.entries) - s.index.tables)
	})
}

func (s *Store) usage() (bytes int64, entries int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.meter.fixed() + s.index.bytes + s.bloat, len(s.index.entries)
}

// catchUp waits for the first survey, and reads what other processes did since.
func (s *Store) catchUp(ctx context.Context) error {
	select {
	case <-s.indexed:
	case <-ctx.Done():
		return ctx.Err()
	}
	s.readJournal()
	return nil
}

// Close releases the directory. Partial files then read as interrupted.
func (s *Store) Close() error {
	s.cancel()
	<-s.stopped
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.live == nil {
		return nil
	}
	err := s.live.Close()
	_ = os.Remove(s.live.Path()) // else the next instance does
	s.live = nil
	return err
}

func mustBeDir(dir string) error {
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a directory", dir)
	}
	return err
}
