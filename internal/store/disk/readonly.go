package disk

import (
	"context"
	"log/slog"
	"time"

	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/unsaved"
)

// OpenReadOnly returns a reader of a store's directory, or of a copy of it, and
// never writes there. If a process still uses the directory, the reader follows
// it a few seconds behind.
func OpenReadOnly(dir string, logger *slog.Logger) (store.Reader, error) {
	if err := mustBeDir(dir); err != nil {
		return nil, err
	}
	c := newCatalog(dir, meter{block: 1}, new(stats.Set), logger)
	c.readOnly = true
	lastSurvey := make(chan time.Time, 1) // and the right to make the next
	lastSurvey <- time.Time{}
	c.refresh = func(ctx context.Context) (err error) {
		select {
		case last := <-lastSurvey:
			defer func() { lastSurvey <- last }()
			if time.Since(last) > surveyGap {
				// Others are waiting for it, so it outlives the query that started it.
				err = c.adoptAll(context.WithoutCancel(ctx))
				last = time.Now()
			}
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err := c.refresh(context.Background()); err != nil {
		return nil, err
	}
	return c, nil
}

// adoptAll makes the index agree with the directory, in memory alone.
func (c *catalog) adoptAll(ctx context.Context) error {
	// These may have been replaced under the same name.
	open := store.Nanos(time.Now().Add(-2 * unsaved.OpenFor))
	c.forget(c.where(func(e *entry) bool { return e.is(isPartial) || e.is(isCounts) && e.Start > open }))
	found, err := c.survey(ctx)
	if err != nil {
		return err
	}
	c.noteForeignFiles(found)
	c.forget(found.missing)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.index.apply(found.unlisted)
	return nil
}

func (c *catalog) forget(entries []entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.index.apply(gone(entries))
}
