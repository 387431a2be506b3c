package unsaved

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tailprof/tailprof/internal/store/incident"
)

// MaxFileSize is the most that a table's file takes.
const MaxFileSize = 256 << 10

const (
	version     = 1
	maxRequests = 1 << 30 // in one row
)

// The stored schema. A field may be added; any other change needs a new version.
type storedTable struct {
	Version int          `json:"version"`
	ID      uint64       `json:"id,string"`
	Opened  time.Time    `json:"opened"`
	Kinds   []storedKind `json:"kinds"`
	// A row is an index into Kinds, the first start in Unix nanoseconds, the time
	// from there to the last end, and the number of requests.
	Rows [][4]int64 `json:"rows"`
}

type storedKind struct {
	Name            string `json:"name,omitempty"`
	Group           string `json:"group,omitempty"`
	Cause           string `json:"cause,omitempty"`
	WaitsFor        string `json:"waits_for,omitempty"`
	Culprit         string `json:"culprit,omitempty"`
	CulpritProbable bool   `json:"culprit_probable,omitempty"`
	Service         string `json:"service,omitempty"`
	Instance        string `json:"instance,omitempty"`
	Build           string `json:"build,omitempty"`
}

// Encode returns the table's file.
func (t *Table) Encode() []byte {
	stored := storedTable{Version: version, ID: t.ID, Opened: t.Opened.UTC()}
	numbers := map[*incident.Kind]int64{}
	for _, row := range t.Rows {
		n, ok := numbers[row.Kind]
		if !ok {
			n = int64(len(stored.Kinds))
			numbers[row.Kind], stored.Kinds = n, append(stored.Kinds, storedKind(*row.Kind))
		}
		stored.Rows = append(stored.Rows, [4]int64{n, row.Start, row.End - row.Start, int64(min(row.Requests, maxRequests))})
	}
	file, _ := json.Marshal(stored) // fails only for a clock past the year 9999, and then Decode tells
	return file
}

// Decode reads a table's file.
func Decode(r io.Reader) (*Table, error) {
	var stored storedTable
	err := json.NewDecoder(io.LimitReader(r, MaxFileSize)).Decode(&stored)
	switch {
	case stored.Version > version:
		return nil, fmt.Errorf("the file was written by a newer tailprof: its format is version %d", stored.Version)
	case err != nil:
		return nil, fmt.Errorf("the file is damaged: %w", err)
	case stored.Version < 1:
		return nil, errors.New("the file is damaged: it has no format version")
	}
	t := &Table{ID: stored.ID, Opened: stored.Opened}
	for _, row := range stored.Rows {
		kind, start, length, requests := row[0], row[1], row[2], row[3]
		if kind < 0 || kind >= int64(len(stored.Kinds)) || start < 0 || start+length < start || requests < 1 || requests > maxRequests {
			return nil, errors.New("the file is damaged: a row is out of range")
		}
		t.Rows = append(t.Rows, incident.Record{Kind: (*incident.Kind)(&stored.Kinds[kind]), Start: start, End: start + length, Requests: int(requests)})
	}
	return t, nil
}
