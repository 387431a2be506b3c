package bucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/report"
)

const (
	maxListCalls = 10 // for one page
	parallelGets = 16
)

// OpenURL returns a reader of the bucket at s3://bucket/prefix, or the reason why
// that cannot be listed. The rest comes from the AWS variables and files.
func OpenURL(ctx context.Context, url string) (store.Reader, error) {
	c, err := newClient(ctx, Config{URL: url})
	if err != nil {
		return nil, fmt.Errorf("s3: %w", err)
	}
	r := newReader(c, newHealth(c.String(), new(stats.Set), slog.New(slog.DiscardHandler)))
	if err := r.probe(ctx); err != nil {
		return nil, fmt.Errorf("%v: %w", c, err)
	}
	return r, nil
}

// reader is a [store.Reader] and a [store.PeriodLister].
type reader struct {
	*client
	health *health
	tables tableCache
}

func newReader(c *client, h *health) *reader { return &reader{client: c, health: h} }

func (r *reader) probe(ctx context.Context) error {
	_, err := r.list(ctx, &listing{prefix: timeFolder}, 1)
	return err
}

func (r *reader) list(ctx context.Context, l *listing, limit int) ([]string, error) {
	if err := r.health.recentTimeout(); err != nil {
		return nil, err
	}
	keys, err := r.next(ctx, l, limit)
	r.health.listed(err)
	return keys, err
}

func (r *reader) List(ctx context.Context, q store.Query) (store.Page, error) {
	pager, err := store.NewPager(q)
	if err != nil {
		return store.Page{}, err
	}
	keys := &listing{prefix: timeFolder, after: timeKeyPrefix(pager.Before) + afterAll}
	// Mostly the first call is the only one. It asks for one more, to learn whether there is a next page.
	limit := max(q.Limit, 1) + 1
	for calls := 0; !keys.done; calls++ {
		if calls == maxListCalls {
			pager.StopEarly()
			break
		}
		batch, err := r.list(ctx, keys, limit)
		if err != nil && calls == 0 {
			return store.Page{}, err
		} else if err != nil {
			pager.Warnings.Add("%v could be listed only in part: %v", r, err)
			pager.StopEarly()
			break
		}
		if !r.offer(ctx, pager, batch) {
			break
		}
		limit = maxKeysInCall
	}
	return pager.Page(), ctx.Err()
}

// offer gives the pager the requests behind some keys, and reports whether it wants more.
func (r *reader) offer(ctx context.Context, pager *store.Pager, keys []string) bool {
	for chunk := range slices.Chunk(keys, parallelGets) {
		summaries := r.summaries(ctx, chunk, wholeSummary, &pager.Warnings)
		files := fetchAll(summaries, pager.MustOpen, func(s report.Summary) ([]byte, error) { return r.get(ctx, requestKey(s.ID), 0) })
		for i, s := range summaries {
			if ctx.Err() != nil || !pager.Offer(s, func() (*report.Report, error) { return decodeReport(files[i].body, files[i].err) }) {
				return false
			}
		}
	}
	return true
}

// summaries reads the keys of markers, and the objects of those that say less than is needed.
func (r *reader) summaries(ctx context.Context, keys []string, needed detail, warnings *store.Warnings) []report.Summary {
	var markers []marker
	for _, key := range keys {
		if m, ok := parseMarker(key); ok {
			markers = append(markers, m)
		} else if !strings.HasSuffix(key, "/") { // a console's folder
			warnings.Add("%v holds a key that tailprof did not write: %.100q", r, key)
		}
	}
	files := fetchAll(markers, func(m marker) bool { return m.detail < needed }, func(m marker) ([]byte, error) { return r.get(ctx, requestKey(m.ID), 0) })
	var summaries []report.Summary
	for i, m := range markers {
		s, err := m.Summary, error(nil)
		if m.detail < needed {
			s, err = decodeSummary(files[i].body, files[i].err)
		}
		if err == nil {
			summaries = append(summaries, s)
		} else if !errors.Is(err, store.ErrNotFound) {
			warnings.Add("Request %s in %v is left out: %v", m.ID, r, err)
		}
	}
	return summaries
}

func (r *reader) Find(ctx context.Context, id string) (store.Page, error) {
	if _, isRequestID := store.ParseID(id); isRequestID {
		return r.findRequest(ctx, id)
	}
	if !isTraceID(id) {
		return store.Page{}, nil
	}
	var (
		found    []report.Summary
		warnings store.Warnings
		keys     = &listing{prefix: traceKeyPrefix(id)}
	)
	for calls := 0; !keys.done && calls < 2 && len(found) < store.MaxFound; calls++ {
		batch, err := r.list(ctx, keys, maxKeysInCall)
		if err != nil {
			return store.Page{}, err
		}
		for chunk := range slices.Chunk(batch, parallelGets) {
			found = append(found, r.summaries(ctx, chunk, wholeSummary, &warnings)...)
		}
	}
	if !keys.done {
		warnings.Add("%v holds more requests of this trace than the %d shown.", r, len(found))
	}
	return store.Found(found, warnings.List()), ctx.Err()
}

func (r *reader) findRequest(ctx context.Context, id string) (store.Page, error) {
	if err := r.health.recentTimeout(); err != nil {
		return store.Page{}, err
	}
	s, err := decodeSummary(r.get(ctx, requestKey(id), 0))
	if errors.Is(err, store.ErrNotFound) {
		return store.Page{}, nil
	} else if err != nil {
		return store.Page{}, fmt.Errorf("%s: %w", requestKey(id), err)
	}
	return store.Page{Requests: []report.Summary{s}}, nil
}

func (r *reader) Load(ctx context.Context, s report.Summary) (*report.Report, error) {
	if store.CheckID(s) != nil {
		return nil, store.ErrNotFound
	}
	loaded, err := decodeReport(r.get(ctx, requestKey(s.ID), 0))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("%v/%s: %w", r, requestKey(s.ID), err)
	}
	return loaded, err
}

func decodeSummary(file []byte, err error) (report.Summary, error) {
	if err != nil {
		return report.Summary{}, err
	}
	s, err := pproffmt.DecodeSummary(bytes.NewReader(file))
	markInterrupted(&s)
	return s, err
}

func decodeReport(file []byte, err error) (*report.Report, error) {
	if err != nil {
		return nil, err
	}
	r, err := pproffmt.DecodeReport(file)
	if err == nil {
		markInterrupted(&r.Summary)
	}
	return r, err
}

// A partial report is uploaded only once its process has died or is closing.
func markInterrupted(s *report.Summary) {
	if s.State == report.InProgress {
		s.State = report.Interrupted
	}
}

type fetched struct {
	body []byte
	err  error
}

// fetchAll fetches at once for each of the items that need it.
func fetchAll[T any](items []T, needs func(T) bool, fetch func(T) ([]byte, error)) []fetched {
	results := make([]fetched, len(items))
	var fetching sync.WaitGroup
	for i, item := range items {
		if needs(item) {
			fetching.Go(func() {
				results[i].err = safe.Call(func() (err error) {
					results[i].body, err = fetch(item)
					return err
				})
			})
		}
	}
	fetching.Wait()
	return results
}
