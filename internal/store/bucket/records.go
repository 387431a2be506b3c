package bucket

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/internal/store/unsaved"
)

// The most work that one call of Records may cost, beside maxListCalls.
const (
	maxRecordsTime = time.Second // for the requests, and again for the counts
	maxCachedRows  = 50_000
)

func (r *reader) Records(ctx context.Context, f store.Filter) (store.Records, error) {
	var (
		records  store.Records
		warnings store.Warnings
	)
	if err := r.addRequests(ctx, f, &records, &warnings); err != nil {
		return store.Records{}, err
	}
	if err := r.addTables(ctx, f, &records, &warnings); err != nil {
		warnings.Add("Incidents leave out the requests that %v has only counted: %v", r, err)
	}
	records.Warnings = warnings.List()
	return records, ctx.Err()
}

func (r *reader) addRequests(ctx context.Context, f store.Filter, into *store.Records, warnings *store.Warnings) error {
	keys := &listing{prefix: timeFolder}
	if !f.To.IsZero() {
		keys.after = timeKeyPrefix(store.Position{Start: store.Nanos(f.To)})
	}
	began, seen := time.Now(), map[string]bool{}
	reached := store.Nanos(began)
	for calls := 0; !keys.done && calls < maxListCalls; calls++ {
		batch, err := r.list(ctx, keys, maxKeysInCall)
		if err != nil {
			return err
		}
		for chunk := range slices.Chunk(batch, parallelGets) {
			for _, s := range r.summaries(ctx, chunk, allButVerdict, warnings) {
				if reached = store.Nanos(s.Start); s.Start.Before(f.From) {
					return nil
				}
				if !seen[s.ID] {
					seen[s.ID], into.Requests = true, append(into.Requests, incident.RecordOf(s))
				}
			}
			if calls > 0 && time.Since(began) > maxRecordsTime || ctx.Err() != nil {
				into.Since = reached
				return ctx.Err()
			}
		}
	}
	if !keys.done {
		into.Since = reached
	}
	return nil
}

func (r *reader) addTables(ctx context.Context, f store.Filter, into *store.Records, warnings *store.Warnings) error {
	keys := &listing{prefix: countsFolder, etags: map[string]string{}}
	if !f.To.IsZero() {
		keys.after = countsKey(&unsaved.Table{Opened: f.To})
	}
	began := time.Now()
	batch, err := r.list(ctx, keys, store.MaxTables)
	if err != nil {
		return err
	}
	oldest, reached := max(store.Nanos(f.From), into.Since)-int64(unsaved.OpenFor), store.Nanos(began)
	for chunk := range slices.Chunk(batch, parallelGets) {
		if opened, ok := parseCountsKey(chunk[0]); ok {
			if reached = opened; opened < oldest {
				return nil
			}
		}
		if time.Since(began) > maxRecordsTime {
			keys.done = false
			break
		}
		tables := make([]*unsaved.Table, len(chunk))
		for i, key := range chunk {
			tables[i] = r.tables.get(key, keys.etags[key])
		}
		isNew := func(key string) bool {
			_, ours := parseCountsKey(key)
			return ours && tables[slices.Index(chunk, key)] == nil
		}
		files := fetchAll(chunk, isNew, func(key string) ([]byte, error) { return r.get(ctx, key, unsaved.MaxFileSize) })
		for i, key := range chunk {
			err := files[i].err
			if isNew(key) && err == nil {
				tables[i], err = unsaved.Decode(bytes.NewReader(files[i].body))
			}
			if tables[i] != nil {
				r.tables.put(key, keys.etags[key], tables[i])
				into.Tables = append(into.Tables, tables[i])
			} else if err != nil && !errors.Is(err, store.ErrNotFound) {
				warnings.Add("Incidents leave out %s in %v: %v", key, r, err)
			}
		}
	}
	if !keys.done {
		into.Since = max(into.Since, reached+int64(unsaved.OpenFor))
	}
	return nil
}

// tableCache holds the tables that were read, until their objects change.
type tableCache struct {
	mu     sync.Mutex
	tables map[[2]string]*unsaved.Table // by key and ETag
	rows   int
}

func (c *tableCache) get(key, etag string) *unsaved.Table {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tables[[2]string{key, etag}]
}

func (c *tableCache) put(key, etag string, t *unsaved.Table) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if etag == "" || c.tables[[2]string{key, etag}] != nil {
		return
	}
	if c.rows += len(t.Rows); c.tables == nil || c.rows > maxCachedRows {
		c.tables, c.rows = map[[2]string]*unsaved.Table{}, len(t.Rows)
	}
	c.tables[[2]string{key, etag}] = t
}
