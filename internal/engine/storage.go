package engine

import (
	"context"
	"fmt"
	"sync"

	"github.com/tailprof/tailprof/internal/capture"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/disk"
	"github.com/tailprof/tailprof/internal/store/memory"
	"github.com/tailprof/tailprof/sink"
)

// What the fallback store may hold.
const memoryStoreBytes = 4 << 20

// storage is everywhere that reports go.
type storage struct {
	local   store.Store
	remotes []store.Remote
	sinks   []sink.Sink  // the others
	reader  store.Reader // local and remotes
}

func openStorage(s *Settings, origin capture.Origin, set *stats.Set) (*storage, error) {
	local, err := openLocal(s, origin, set)
	if err != nil {
		return nil, err
	}
	st := &storage{local: local, reader: local}
	readers := []store.Reader{local}
	for _, out := range s.Sinks {
		if remote, ok := out.(store.Remote); ok {
			st.remotes, readers = append(st.remotes, remote), append(readers, remote.Start(local, set, s.Logger))
		} else {
			st.sinks = append(st.sinks, out)
		}
	}
	if len(readers) > 1 {
		st.reader = store.Union(readers...)
	}
	return st, nil
}

func openLocal(s *Settings, origin capture.Origin, set *stats.Set) (store.Store, error) {
	config := disk.Config{Dir: s.Dir, MaxBytes: s.MaxDiskBytes, MaxAge: s.MaxAge, Instance: origin.Instance, Stats: set, Logger: s.Logger}
	var err error
	if s.Dir == "" {
		config.Dir, err = disk.DefaultDir(origin.Service)
	}
	if err == nil {
		var onDisk *disk.Store
		if onDisk, err = disk.Open(config); err == nil {
			return onDisk, nil
		}
	}
	if s.Dir != "" {
		return nil, fmt.Errorf("tailprof: Config.Dir (or TAILPROF_DIR) is unusable: %w", err)
	}
	s.Logger.Warn("tailprof: no directory is writable, so profiles are kept in memory and lost at exit; set Config.Dir or TAILPROF_DIR", "error", err)
	set.SetSource("disk", false, "profiles are kept in memory: "+err.Error())
	return memory.New(min(memoryStoreBytes, s.MaxDiskBytes), set), nil
}

func (st *storage) stopRemotes(ctx context.Context) {
	var all sync.WaitGroup
	for _, remote := range st.remotes {
		all.Go(func() { remote.Stop(ctx) })
	}
	all.Wait()
}
