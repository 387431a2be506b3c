package store

import (
	"context"
	"log/slog"

	"github.com/tailprof/tailprof/internal/stats"
)

// Remote is a sink that uploads from the local store by itself, and can be read
// back. Its Save is never called.
type Remote interface {
	// Start begins uploading what local holds, and returns at once.
	Start(local Store, set *stats.Set, logger *slog.Logger) Reader
	// Stop uploads what it can until ctx ends. Call it after the last save and
	// before closing the local store.
	Stop(ctx context.Context)
}

// Spool is a local store that remembers what has been uploaded.
type Spool interface {
	// ClaimSpool returns a channel that signals each save. A store has one mark
	// for "uploaded", so only the first claim succeeds.
	ClaimSpool() (saved <-chan struct{}, ok bool)
	// Unsent returns the newest files that await upload, up to limit. It leaves
	// out running requests, except for this instance's if it is closing.
	Unsent(ctx context.Context, limit int, closing bool) ([]Upload, error)
}

// Content says what a stored file holds.
type Content int

// The values of [Content].
const (
	ReportFile Content = iota
	PeriodFile
	CountsFile
)

// Upload is a file that awaits upload.
type Upload struct {
	Content Content
	// Read returns the file, or ErrNotFound if it was evicted or replaced since.
	Read func() ([]byte, error)
	// Sent takes the file off the list.
	Sent func() error
}
