// Package unsaved keeps count of the slow requests that have no report, because
// none was made or because it was evicted.
package unsaved

import (
	"crypto/rand"
	"encoding/binary"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/store/incident"
)

const (
	// OpenFor is how long a table takes further counts.
	OpenFor = time.Minute

	rowLength = 5 * time.Second // like requests that begin within it share a row
	maxRows   = 500             // of one table
	maxHeld   = 8               // tables that wait for a store that fails
	maxText   = 1000

	// What a row, and a kind beside its texts, take in a file at most.
	rowBytes  = 64
	kindBytes = 128
)

// Table is the counts that one process gathered in a minute at most. It is saved
// again whenever it grows, so of two copies the one with more requests is the later.
type Table struct {
	ID     uint64
	Opened time.Time
	Rows   []incident.Record
}

// Requests returns the number of requests in all rows.
func (t *Table) Requests() (n int) {
	for _, row := range t.Rows {
		n += row.Requests
	}
	return n
}

// Counter gathers counts into tables. It is not safe for concurrent use.
type Counter struct {
	// MaxBytes is about the most that a table's file may take.
	MaxBytes int

	open    *Table
	bytes   int
	kinds   map[incident.Kind]*incident.Kind
	rows    map[rowKey]int
	changed []*Table
}

type rowKey struct {
	kind *incident.Kind
	slot int64
}

// Add counts the requests of a record, and returns how many others it had to drop.
func (c *Counter) Add(r incident.Record, now time.Time) (dropped int) {
	if r.Requests <= 0 {
		return 0
	}
	if c.open == nil || now.Sub(c.open.Opened).Abs() >= OpenFor || len(c.open.Rows) == maxRows || c.bytes > min(c.MaxBytes, MaxFileSize/8) {
		var id [8]byte
		rand.Read(id[:])
		c.open = &Table{ID: binary.LittleEndian.Uint64(id[:]), Opened: now}
		c.bytes, c.kinds, c.rows = 0, map[incident.Kind]*incident.Kind{}, map[rowKey]int{}
	}
	key := rowKey{c.intern(*r.Kind), r.Start / int64(rowLength)}
	i, ok := c.rows[key]
	if !ok {
		i = len(c.open.Rows)
		c.rows[key], c.bytes = i, c.bytes+rowBytes
		c.open.Rows = append(c.open.Rows, incident.Record{Kind: key.kind, Start: r.Start, End: r.Start})
	}
	row := &c.open.Rows[i]
	row.Start, row.End, row.Requests = min(row.Start, r.Start), max(row.End, r.End), row.Requests+r.Requests

	if !slices.Contains(c.changed, c.open) {
		if len(c.changed) == maxHeld {
			dropped, c.changed = c.changed[0].Requests(), c.changed[1:]
		}
		c.changed = append(c.changed, c.open)
	}
	return dropped
}

func (c *Counter) intern(k incident.Kind) *incident.Kind {
	size := kindBytes
	for _, text := range []*string{&k.Name, &k.Group, &k.Cause, &k.WaitsFor, &k.Culprit, &k.Service, &k.Instance, &k.Build} {
		*text = safe.Clip(*text, maxText)
		size += len(*text)
	}
	if c.kinds[k] == nil {
		c.kinds[k], c.bytes = &k, c.bytes+size
	}
	return c.kinds[k]
}

// Flush calls save with each table that has changed, until one call fails. Save
// may call Add, as when it evicts to make room, and is then called a few more times.
func (c *Counter) Flush(save func(t *Table, file []byte) error) error {
	for calls := len(c.changed) + 2; calls > 0 && len(c.changed) > 0; calls-- {
		t := c.changed[0]
		c.changed = c.changed[1:]
		snapshot := &Table{ID: t.ID, Opened: t.Opened, Rows: slices.Clone(t.Rows)}
		if err := save(snapshot, snapshot.Encode()); err != nil {
			if !slices.Contains(c.changed, t) && len(c.changed) < maxHeld {
				c.changed = slices.Insert(c.changed, 0, t)
			}
			return err
		}
	}
	return nil
}
