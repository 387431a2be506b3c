package disk

import (
	"context"
	"errors"
	"slices"

	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/internal/store/unsaved"
)

const maxKinds = 10_000 // that are remembered

// Records implements [store.Reader]. It opens one file of each kind, and the tables of counts.
func (c *catalog) Records(ctx context.Context, f store.Filter) (store.Records, error) {
	if err := c.refresh(ctx); err != nil {
		return store.Records{}, err
	}
	var (
		warnings store.Warnings
		alive    = map[uint32]bool{}
		mayMatch = mayComeFrom(f)
		entries  = c.where(func(e *entry) bool { return e.is(isCounts) || !e.is(isPeriod) && mayMatch(e) })
		records  = store.Records{Requests: make([]incident.Record, 0, len(entries))}
	)
	for _, e := range slices.Backward(entries) {
		var err error
		switch {
		case ctx.Err() != nil:
			return store.Records{}, ctx.Err()
		case !e.is(isCounts):
			var kind *incident.Kind
			if kind, err = c.kindOf(e); err == nil {
				r := e.record(kind)
				r.Running = c.isRunning(e, alive)
				records.Requests = append(records.Requests, r)
			}
		case e.Start+int64(e.duration) < store.Nanos(f.From):
		case len(records.Tables) == store.MaxTables:
			records.Since = max(records.Since, e.Start+int64(e.duration))
		default:
			var t *unsaved.Table
			if t, err = decode(c, e, unsaved.Decode); err == nil {
				records.Tables = append(records.Tables, t)
			}
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			warnings.Add("Incidents leave out a file: %v", err)
		}
	}
	records.Warnings = warnings.List()
	return records, nil
}

func (e *entry) record(kind *incident.Kind) incident.Record {
	return incident.Record{
		Kind: kind, Start: e.Start, End: e.Start + int64(e.duration), Requests: 1, ID: e.ID, Saved: true, HeldUpOthers: e.is(isCulprit),
	}
}

// isRunning reports whether e is a partial file whose process lives. It remembers
// in alive what it has found out.
func (c *catalog) isRunning(e entry, alive map[uint32]bool) bool {
	if !e.is(isPartial) {
		return false
	}
	if _, ok := alive[e.instance]; !ok {
		alive[e.instance] = isAlive(livePath(c.dir, e.instance))
	}
	return alive[e.instance]
}

// kindOf opens a request's file only if it is the first of its kind to be asked for.
func (c *catalog) kindOf(e entry) (*incident.Kind, error) {
	c.mu.Lock()
	kind := c.kinds[e.kind]
	c.mu.Unlock()
	if kind != nil {
		return kind, nil
	}
	s, err := decode(c, e, pproffmt.DecodeSummary)
	if err != nil {
		return nil, err
	}
	kind = new(incident.KindOf(s))
	digest := kindDigest(*kind)

	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.kinds) == maxKinds {
		clear(c.kinds)
	}
	if c.kinds[digest] == nil {
		c.kinds[digest] = kind
	}
	// The first release lists a file without its kind.
	if listed, _ := c.index.lookup(e); listed == e && e.kind == 0 {
		e.kind = digest
		c.index.apply([]entry{e})
	}
	return c.kinds[digest], nil
}

// mayHaveRoute spares a query the files that are known to be of another route. It needs c.mu.
func (c *catalog) mayHaveRoute(e *entry, q store.Query) bool {
	kind := c.kinds[e.kind]
	return kind == nil || q.HasRoute(kind.Name)
}
