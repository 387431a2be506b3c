package bucket

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/sink"
)

// Sink is a [sink.Sink] and a [store.Remote].
type Sink struct {
	client   *client
	uploader atomic.Pointer[uploader]
}

// New returns the sink for a bucket. It makes no call, so a bucket that is down
// does not keep a service from starting.
func New(c Config) (*Sink, error) {
	cl, err := newClient(context.Background(), c)
	if err != nil {
		return nil, err
	}
	return &Sink{client: cl}, nil
}

// Save uploads one capture, with no spool behind it. A profiler calls Start
// instead, unless this sink is wrapped in another.
func (s *Sink) Save(ctx context.Context, c sink.Capture) error {
	return s.client.putCapture(ctx, c.Pprof)
}

// Start implements [store.Remote].
func (s *Sink) Start(local store.Store, set *stats.Set, logger *slog.Logger) store.Reader {
	set, logger = cmp.Or(set, new(stats.Set)), cmp.Or(logger, slog.Default())
	u := newUploader(s.client, set, logger)
	if err := s.claim(u, local); err != nil {
		// Under a name of its own, since another bucket may be reporting as "s3".
		set.SetSource(s.client.String(), false, "nothing is uploaded: "+err.Error())
		u.health.log(slog.LevelError, "tailprof: nothing will be uploaded to the bucket", "error", err)
		return newReader(s.client, newHealth(s.client.String(), new(stats.Set), logger))
	}
	go u.run()
	return u.reader
}

func (s *Sink) claim(u *uploader, local store.Store) error {
	spool, ok := local.(store.Spool)
	if !ok {
		return errors.New("the local store cannot serve as a spool")
	}
	if !s.uploader.CompareAndSwap(nil, u) {
		return errors.New("this sink belongs to another profiler; make one for each")
	}
	u.spool = spool
	if u.saved, ok = spool.ClaimSpool(); !ok {
		s.uploader.Store(nil)
		return errors.New("a profiler uploads to one bucket only")
	}
	return nil
}

// Stop implements [store.Remote].
func (s *Sink) Stop(ctx context.Context) {
	if u := s.uploader.Swap(nil); u != nil {
		u.stop(ctx)
	}
}
