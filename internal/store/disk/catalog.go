package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"unique"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/report"
)

const (
	maxFileSize    = 32 << 20
	maxDamagedSeen = 1000 // damaged files that are counted
	maxDamagedLogs = 10
)

// catalog is the reading half of a store. The index says which files to open,
// and every answer comes from the files.
type catalog struct {
	dir      string
	readOnly bool
	logger   *slog.Logger
	refresh  func(context.Context) error // brings the index up to date

	damagedFiles *atomic.Int64
	foreignFiles atomic.Int64

	mu      sync.Mutex
	index   index
	damaged map[string]bool
	kinds   map[uint64]*incident.Kind // by kindDigest
}

func newCatalog(dir string, m meter, set *stats.Set, logger *slog.Logger) *catalog {
	c := &catalog{dir: dir, logger: logger, index: newIndex(m), damaged: map[string]bool{}, kinds: map[uint64]*incident.Kind{}}
	if logger == nil {
		c.logger = slog.Default()
	}
	c.damagedFiles = set.Counter("disk_damaged_files", "Files in the directory that could not be read.")
	set.Gauge("disk_foreign_files", "Files in the directory that tailprof did not write, and leaves alone.", func() float64 { return float64(c.foreignFiles.Load()) })
	return c
}

func (c *catalog) String() string { return "the local directory" }

// List implements [store.Reader].
func (c *catalog) List(ctx context.Context, q store.Query) (store.Page, error) {
	pager, err := store.NewPager(q)
	if err != nil {
		return store.Page{}, err
	}
	if err := c.refresh(ctx); err != nil {
		return store.Page{}, err
	}
	var folder unique.Handle[string]
	byFolder := q.Group != nil && !c.readOnly
	if byFolder {
		folder = unique.Make(folderOf(*q.Group))
	}
	mayMatch := mayComeFrom(q.Filter)
	for e := range c.newest(pager.Before, func(e *entry) bool {
		return !e.is(isPeriod) && e.Start >= pager.Since && e.duration >= q.Min && mayMatch(e) && (!byFolder || e.folder == folder) &&
			(q.Incident == nil || q.Incident.Has(e.ID)) && c.mayHaveRoute(e, q)
	}) {
		if ctx.Err() != nil {
			return store.Page{}, ctx.Err()
		}
		if s, ok := c.summary(e, &pager.Warnings); ok && !pager.Offer(s, func() (*report.Report, error) { return c.report(e) }) {
			break
		}
	}
	return pager.Page(), nil
}

// Find implements [store.Reader].
func (c *catalog) Find(ctx context.Context, id string) (store.Page, error) {
	if err := c.refresh(ctx); err != nil || id == "" {
		return store.Page{}, err
	}
	number, isRequestID := store.ParseID(id)
	trace := digest(id)
	candidates := c.where(func(e *entry) bool { return !e.is(isPeriod) && (isRequestID && e.ID == number || e.trace == trace) })
	slices.SortFunc(candidates, func(a, b entry) int { return cmp.Compare(b.duration, a.duration) })
	var (
		found    []report.Summary
		warnings store.Warnings
	)
	for _, e := range candidates {
		if ctx.Err() != nil || len(found) > store.MaxFound {
			break
		}
		if s, ok := c.summary(e, &warnings); ok && (s.ID == id || s.TraceID == id) {
			found = append(found, s)
		}
	}
	return store.Found(found, warnings.List()), ctx.Err()
}

// Load implements [store.Reader].
func (c *catalog) Load(ctx context.Context, s report.Summary) (*report.Report, error) {
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	id, ok := store.ParseID(s.ID)
	files := c.where(func(e *entry) bool { return ok && e.ID == id && !e.is(isPeriod) })
	// While a final file replaces a partial one, there are both.
	slices.SortFunc(files, func(a, b entry) int { return cmp.Compare(a.flags&isPartial, b.flags&isPartial) })
	for _, e := range files {
		if r, err := c.report(e); !errors.Is(err, store.ErrNotFound) {
			return r, err
		}
	}
	return nil, store.ErrNotFound
}

// Groups implements [store.Reader].
func (c *catalog) Groups(ctx context.Context, f store.Filter) (store.Groups, error) {
	return store.GroupsOf(ctx, c, f)
}

// Periods implements [store.PeriodLister].
func (c *catalog) Periods(ctx context.Context, f store.Filter) (periods []store.StoredPeriod, warnings []string, err error) {
	if err := c.refresh(ctx); err != nil {
		return nil, nil, err
	}
	mayMatch := mayComeFrom(f)
	entries := c.where(func(e *entry) bool { return e.content() == store.PeriodFile && mayMatch(e) && f.Overlaps(e.span()) })
	for _, e := range entries[max(0, len(entries)-store.MaxPeriods-1):] {
		from, to := e.span()
		periods = append(periods, store.StoredPeriod{From: from, To: to, Instance: e.ID, Load: func(_ context.Context, samples bool) (*period.Period, error) {
			if samples {
				return decode(c, e, pproffmt.ReadPeriod)
			}
			return decode(c, e, pproffmt.DecodePeriodCounts)
		}})
	}
	return periods, nil, nil
}

// where returns the entries that match, oldest first.
func (c *catalog) where(matches func(*entry) bool) []entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	var found []entry
	for i := range c.index.entries {
		if e := &c.index.entries[i]; matches(e) {
			found = append(found, *e)
		}
	}
	return found
}

// newest yields the matching entries before a position, newest first and one for
// each position. It holds no lock while the caller works.
func (c *catalog) newest(before store.Position, matches func(*entry) bool) iter.Seq[entry] {
	next := func() (entry, bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		for i := c.index.firstAt(before) - 1; i >= 0; i-- {
			if e := &c.index.entries[i]; matches(e) {
				before = e.Position
				return *e, true
			}
		}
		return entry{}, false
	}
	return func(yield func(entry) bool) {
		for e, ok := next(); ok && yield(e); {
			e, ok = next()
		}
	}
}

func (c *catalog) summary(e entry, warnings *store.Warnings) (report.Summary, bool) {
	s, err := decode(c, e, pproffmt.DecodeSummary)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		warnings.Add("A request is left out: %v", err)
	}
	c.checkAlive(&s)
	return s, err == nil
}

func (c *catalog) report(e entry) (*report.Report, error) {
	r, err := decode(c, e, pproffmt.ReadReport)
	if err == nil {
		c.checkAlive(&r.Summary)
	}
	return r, err
}

func (c *catalog) checkAlive(s *report.Summary) {
	if s.State == report.InProgress && !isAlive(livePath(c.dir, digest(s.Instance))) {
		s.State = report.Interrupted
	}
}

// decode reads an entry's pprof file. If that has gone, the error is ErrNotFound.
func decode[T any](c *catalog, e entry, parse func(io.Reader) (T, error)) (value T, err error) {
	path := e.path()
	f, err := openRegular(filepath.Join(c.dir, path), os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return value, store.ErrNotFound
	}
	if err == nil {
		defer f.Close()
		value, err = parse(f)
	}
	if err != nil {
		c.noteDamage(path, err)
		err = fmt.Errorf("%s: %w", path, err)
	}
	return value, err
}

func readAll(r io.Reader) ([]byte, error) {
	if f, ok := r.(fs.File); ok {
		if info, err := f.Stat(); err == nil && info.Size() > maxFileSize {
			return nil, fmt.Errorf("larger than %d MiB", maxFileSize>>20)
		}
	}
	return io.ReadAll(io.LimitReader(r, maxFileSize))
}

// noteDamage counts a file once, however often it is met.
func (c *catalog) noteDamage(path string, cause error) {
	c.mu.Lock()
	isNew := !c.damaged[path] && len(c.damaged) < maxDamagedSeen
	if isNew {
		c.damaged[path] = true
	}
	c.mu.Unlock()
	if isNew && c.damagedFiles.Add(1) <= maxDamagedLogs {
		c.logger.Warn("tailprof: skipping a damaged file", "file", filepath.Join(c.dir, path), "error", cause)
	}
}

func (c *catalog) noteForeignFiles(found findings) {
	if c.foreignFiles.Swap(int64(found.foreign)) < int64(found.foreign) {
		c.logger.Warn("tailprof: ignoring foreign files in its directory", "count", found.foreign, "example", filepath.Join(c.dir, found.example))
	}
}
