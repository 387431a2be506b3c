package bucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/unsaved"
)

const (
	uploadBatch     = 64
	parallelUploads = 4
	firstBackoff    = 500 * time.Millisecond
	longestBackoff  = 30 * time.Second
	idleCheck       = time.Minute // for what other processes left in the spool
	closingAttempts = 3
	closingBackoff  = 100 * time.Millisecond
)

// errUnfit marks a file that no retry will get into the bucket.
var errUnfit = errors.New("the file is damaged")

// uploader empties a spool into the bucket. A file's keys follow from its content,
// so sending it again changes nothing.
type uploader struct {
	*reader
	spool store.Spool
	saved <-chan struct{}

	sent, dropped *atomic.Int64

	ctx     context.Context
	cancel  context.CancelFunc
	closing chan struct{}
	done    chan struct{}
}

func newUploader(c *client, set *stats.Set, logger *slog.Logger) *uploader {
	u := &uploader{
		reader:  newReader(c, newHealth(c.String(), set, logger)),
		sent:    set.Counter("uploaded", "Captures and periods that reached the bucket."),
		dropped: set.Counter("dropped_unfit_uploads", "Captures and periods that were damaged, or that the bucket will never take."),
		closing: make(chan struct{}), done: make(chan struct{}),
	}
	u.ctx, u.cancel = context.WithCancel(context.Background())
	return u
}

func (u *uploader) run() {
	defer close(u.done)
	go u.watchListing()
	u.uploadUntilClosing()
	u.uploadTheRest()
}

// uploadTheRest goes on while it gets anywhere, but lets a bucket that is down cost Close little.
func (u *uploader) uploadTheRest() {
	for fruitless := 0; ; time.Sleep(closingBackoff) {
		before := u.sent.Load()
		err := u.drain(true)
		if fruitless++; u.sent.Load() > before {
			fruitless = 0
		}
		if err == nil || fruitless == closingAttempts || u.ctx.Err() != nil {
			return
		}
	}
}

func (u *uploader) stop(ctx context.Context) {
	close(u.closing)
	select {
	case <-u.done:
	case <-ctx.Done():
	}
	u.cancel()
	u.http.CloseIdleConnections()
}

// watchListing tells of a wrong setting at the start, before there is anything to
// upload, and later notices that it was mended.
func (u *uploader) watchListing() {
	for first := true; ; first = false {
		if first || u.health.listingFails() {
			_ = safe.Call(func() error { return u.probe(u.ctx) }) // health has the error
		}
		select {
		case <-time.After(idleCheck):
		case <-u.ctx.Done():
			return
		}
	}
}

func (u *uploader) uploadUntilClosing() {
	backoff := firstBackoff
	for {
		before := u.sent.Load()
		err := u.drain(false)
		if err == nil || u.sent.Load() > before {
			backoff = firstBackoff
		}
		wake, wait := u.saved, idleCheck
		if err != nil {
			// The jitter keeps a fleet from coming back all at once.
			wake, wait = nil, backoff/2+rand.N(backoff/2)
			backoff = min(2*backoff, longestBackoff)
		}
		select {
		case <-wake:
		case <-time.After(wait):
		case <-u.closing:
			return
		}
	}
}

// drain uploads until the spool is empty or something fails.
func (u *uploader) drain(closing bool) error {
	err := safe.Call(func() error {
		for {
			uploads, err := u.spool.Unsent(u.ctx, uploadBatch, closing)
			if err != nil || len(uploads) == 0 {
				return err
			}
			if err := u.sendAll(uploads); err != nil {
				return err
			}
		}
	})
	if err != nil {
		u.health.uploaded(err)
	}
	return err
}

func (u *uploader) sendAll(uploads []store.Upload) error {
	// So that one file that always fails does not hold up those behind it.
	rand.Shuffle(len(uploads), func(i, j int) { uploads[i], uploads[j] = uploads[j], uploads[i] })
	group, failed := errgroup.WithContext(u.ctx)
	group.SetLimit(parallelUploads)
	for _, p := range uploads {
		group.Go(func() error {
			if failed.Err() != nil {
				return u.ctx.Err()
			}
			return safe.Call(func() error { return u.send(p) })
		})
	}
	return group.Wait()
}

func (u *uploader) send(p store.Upload) error {
	file, err := p.Read()
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil
	case err != nil:
		return fmt.Errorf("reading the spool: %w", err)
	case p.Content == store.CountsFile:
		err = u.putCounts(u.ctx, file)
	case p.Content == store.PeriodFile:
		err = u.putPeriod(u.ctx, file)
	default:
		err = u.putCapture(u.ctx, file)
	}
	switch {
	case err == nil:
		u.sent.Add(1)
		u.health.uploaded(nil)
	case errors.Is(err, errUnfit) || isAboutTheObject(err):
		if u.dropped.Add(1) <= 10 {
			u.health.log(slog.LevelWarn, "tailprof: giving up on an upload", "error", err)
		}
	default:
		return err
	}
	return p.Sent()
}

// putCapture writes the markers last, so that whatever is listed can be opened.
func (c *client) putCapture(ctx context.Context, file []byte) error {
	s, err := decodeSummary(file, nil)
	if err == nil {
		err = store.CheckID(s)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errUnfit, err)
	}
	if err := c.put(ctx, requestKey(s.ID), file); err != nil {
		return err
	}
	for _, key := range markerKeys(s) {
		if err := c.put(ctx, key, nil); err != nil {
			return err
		}
	}
	return nil
}

func (c *client) putPeriod(ctx context.Context, file []byte) error {
	p, err := pproffmt.DecodePeriodCounts(bytes.NewReader(file))
	if err != nil {
		return fmt.Errorf("%w: %w", errUnfit, err)
	}
	return c.put(ctx, periodNameOf(p).key(), file)
}

// putCounts replaces the table's earlier copy.
func (c *client) putCounts(ctx context.Context, file []byte) error {
	t, err := unsaved.Decode(bytes.NewReader(file))
	if err != nil {
		return fmt.Errorf("%w: %w", errUnfit, err)
	}
	return c.put(ctx, countsKey(t), file)
}
