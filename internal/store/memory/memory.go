// Package memory is the store of a process that has no directory to write to.
package memory

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/internal/store/retain"
	"github.com/tailprof/tailprof/internal/store/unsaved"
	"github.com/tailprof/tailprof/report"
)

// itemOverhead is what an item takes beside its file and its summary's text.
const itemOverhead = 384

// item is a capture, a period or a table of counts, kept encoded: that is small, and its size is known.
type item struct {
	content  store.Content
	summary  report.Summary // of a period: its start, duration and instance; of a table: its id
	file     []byte
	uploaded bool // guarded by memory.mu; the rest never changes
}

func (it *item) bytes() int64 {
	s := &it.summary
	return int64(itemOverhead + cap(it.file) + len(s.Name) + len(s.Group) + len(s.Verdict) + len(s.Cause) + len(s.WaitsFor) + len(s.Culprit))
}

func (it *item) isReport() bool  { return it.content == store.ReportFile }
func (it *item) isPeriod() bool  { return it.content == store.PeriodFile }
func (it *item) isCounts() bool  { return it.content == store.CountsFile }
func (it *item) isRunning() bool { return it.summary.State == report.InProgress }

type memory struct {
	*store.Outbox
	maxBytes int64
	evicted  func(int64) int64

	mu      sync.Mutex
	items   []*item // in the order of saving
	bytes   int64
	counter *store.Counter
}

// New returns a store that holds at most maxBytes.
func New(maxBytes int64, set *stats.Set) store.Store {
	if set == nil {
		set = new(stats.Set)
	}
	m := &memory{maxBytes: maxBytes, evicted: set.Counter("store_evicted", "Captures and periods removed to stay within the limit.").Add}
	m.counter = store.NewCounter(maxBytes, set)
	m.Outbox = store.NewOutbox(set, func() int { return len(m.where(func(it *item) bool { return !it.uploaded && !it.isRunning() })) })
	set.Gauge("memory_store_bytes", "Bytes of captures and periods held in memory, for want of a directory.", func() float64 {
		m.mu.Lock()
		defer m.mu.Unlock()
		return float64(m.bytes)
	})
	set.Gauge("memory_store_limit_bytes", "The most that the memory store holds.", func() float64 { return float64(maxBytes) })
	return m
}

func (m *memory) String() string { return "this process's memory" }

func (m *memory) SaveReport(r *report.Report) error {
	file, err := pproffmt.EncodeReport(r)
	if err != nil {
		return err
	}
	return m.SaveEncoded(r, file)
}

func (m *memory) SaveEncoded(r *report.Report, file []byte) error {
	if err := store.CheckID(r.Summary); err != nil {
		return err
	}
	return m.save(&item{summary: r.Summary, file: slices.Clone(file)}, func(old *item) bool { return old.isReport() && old.summary.ID == r.ID })
}

func (m *memory) SaveCounts(counts []incident.Count) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.counter.AddCounts(counts)
	return m.counter.Flush(m.addTable)
}

func (m *memory) addTable(t *unsaved.Table, file []byte) error {
	id := store.FormatID(t.ID)
	return m.add(&item{content: store.CountsFile, summary: report.Summary{ID: id}, file: file}, func(old *item) bool { return old.isCounts() && old.summary.ID == id })
}

func (m *memory) SavePeriod(p *period.Period) error {
	file, err := pproffmt.EncodePeriod(p)
	if err != nil {
		return err
	}
	span := report.Summary{Start: p.From, Duration: p.To.Sub(p.From), Instance: p.Instance}
	return m.save(&item{content: store.PeriodFile, summary: span, file: slices.Clone(file)}, func(old *item) bool {
		return old.isPeriod() && old.summary.Instance == p.Instance && old.summary.Start.Equal(p.From)
	})
}

func (m *memory) Discard(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.remove(func(it *item) bool { return it.isRunning() && it.summary.ID == id })
}

func (m *memory) Close() error { return nil }

func (m *memory) save(it *item, replaces func(*item) bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := m.add(it, replaces)
	_ = m.counter.Flush(m.addTable) // of what was evicted; the next save tries again
	return err
}

func (m *memory) add(it *item, replaces func(*item) bool) error {
	if it.bytes() > m.maxBytes {
		return fmt.Errorf("a profile of %d bytes exceeds the memory store's limit of %d", it.bytes(), m.maxBytes)
	}
	m.remove(replaces)
	if excess := m.bytes + it.bytes() - m.maxBytes; excess > 0 {
		m.evict(excess + retain.Headroom(m.maxBytes))
	}
	m.items = append(m.items, it)
	m.bytes += it.bytes()
	m.Signal()
	return nil
}

func (m *memory) remove(unwanted func(*item) bool) {
	m.items = slices.DeleteFunc(m.items, func(it *item) bool {
		if !unwanted(it) {
			return false
		}
		m.bytes -= it.bytes()
		return true
	})
}

func (m *memory) evict(bytes int64) {
	groups := map[string]uint32{}
	candidates := make([]retain.Item, len(m.items))
	for i, it := range m.items {
		if groups[it.summary.Group] == 0 {
			groups[it.summary.Group] = uint32(len(groups) + 1)
		}
		candidates[i] = retain.Item{
			Bytes: it.bytes(), Duration: it.summary.Duration, Group: groups[it.summary.Group],
			Cause: retain.CauseOf(it.summary.Name, it.summary.Cause), Culprit: it.summary.HeldUp > 0,
			Period: it.isPeriod(), Counts: it.isCounts(), ClientSlow: it.summary.ClientSlow, Uploaded: it.uploaded,
		}
	}
	victims := map[*item]bool{}
	for _, i := range retain.Order(candidates) {
		if bytes <= 0 {
			break
		}
		it := m.items[i]
		victims[it] = true
		bytes -= it.bytes()
		if !it.uploaded && !it.isRunning() && !it.isCounts() {
			m.Lost(1)
			if it.isReport() {
				m.counter.AddRecord(incident.RecordOf(it.summary))
			}
		}
	}
	m.remove(func(it *item) bool { return victims[it] })
	m.evicted(int64(len(victims)))
}

// where returns the items that match, last saved first.
func (m *memory) where(matches func(*item) bool) []*item {
	m.mu.Lock()
	defer m.mu.Unlock()
	var found []*item
	for _, it := range slices.Backward(m.items) {
		if matches(it) {
			found = append(found, it)
		}
	}
	return found
}

func (m *memory) List(ctx context.Context, q store.Query) (store.Page, error) {
	pager, err := store.NewPager(q)
	if err != nil {
		return store.Page{}, err
	}
	captures := m.where((*item).isReport)
	slices.SortFunc(captures, func(a, b *item) int { return store.PositionOf(b.summary).Compare(store.PositionOf(a.summary)) })
	for _, it := range captures {
		if ctx.Err() != nil || !pager.Offer(it.summary, func() (*report.Report, error) { return pproffmt.DecodeReport(it.file) }) {
			break
		}
	}
	return pager.Page(), ctx.Err()
}

func (m *memory) Find(_ context.Context, id string) (store.Page, error) {
	var found []report.Summary
	for _, it := range m.where(func(it *item) bool {
		return it.isReport() && id != "" && (it.summary.ID == id || it.summary.TraceID == id)
	}) {
		found = append(found, it.summary)
	}
	return store.Found(found, nil), nil
}

func (m *memory) Load(_ context.Context, s report.Summary) (*report.Report, error) {
	found := m.where(func(it *item) bool { return it.isReport() && it.summary.ID == s.ID })
	if len(found) == 0 {
		return nil, store.ErrNotFound
	}
	return pproffmt.DecodeReport(found[0].file)
}

func (m *memory) Records(ctx context.Context, _ store.Filter) (records store.Records, err error) {
	for _, it := range m.where(func(it *item) bool { return !it.isPeriod() }) {
		if it.isReport() {
			records.Requests = append(records.Requests, incident.RecordOf(it.summary))
		} else if t, err := unsaved.Decode(bytes.NewReader(it.file)); err == nil {
			records.Tables = append(records.Tables, t)
		}
	}
	return records, ctx.Err()
}

func (m *memory) Groups(ctx context.Context, f store.Filter) (store.Groups, error) {
	return store.GroupsOf(ctx, m, f)
}

func (m *memory) Periods(_ context.Context, f store.Filter) (periods []store.StoredPeriod, warnings []string, err error) {
	for _, it := range m.where((*item).isPeriod) {
		from, to := it.summary.Start, it.summary.Start.Add(it.summary.Duration)
		if f.Overlaps(from, to) {
			periods = append(periods, store.StoredPeriod{
				From: from, To: to, Instance: store.Digest(it.summary.Instance),
				Load: func(_ context.Context, samples bool) (*period.Period, error) {
					if samples {
						return pproffmt.DecodePeriod(it.file)
					}
					return pproffmt.DecodePeriodCounts(bytes.NewReader(it.file))
				},
			})
		}
	}
	return periods, nil, nil
}

func (m *memory) Unsent(_ context.Context, limit int, closing bool) ([]store.Upload, error) {
	unsent := m.where(func(it *item) bool { return !it.uploaded && (closing || !it.isRunning()) })
	var uploads []store.Upload
	for _, it := range unsent[:min(limit, len(unsent))] {
		uploads = append(uploads, store.Upload{
			Content: it.content,
			Read: func() ([]byte, error) {
				if len(m.where(func(held *item) bool { return held == it })) == 0 {
					return nil, store.ErrNotFound
				}
				return it.file, nil
			},
			Sent: func() error {
				m.mu.Lock()
				defer m.mu.Unlock()
				it.uploaded = true
				return nil
			},
		})
	}
	return uploads, nil
}
