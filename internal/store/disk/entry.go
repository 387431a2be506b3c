package disk

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unique"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/internal/store/retain"
	"github.com/tailprof/tailprof/internal/store/unsaved"
	"github.com/tailprof/tailprof/report"
)

// entry is what the index knows of a pprof file and its twin: enough to choose
// which files to open and which to evict, in 64 bytes.
type entry struct {
	store.Position // of a period: its start and its instance
	folder         unique.Handle[string]
	duration       time.Duration
	kind           uint64 // see kindDigest; 0 if the first release listed the file
	saved          uint32 // Unix seconds
	size, twinSize uint32

	// Digests, which rule files out. What they let through is checked against the file.
	trace, instance uint32
	service         uint16
	build           uint8

	flags flags
}

// The values of flags are stored in the journal.
type flags uint8

const (
	isPeriod flags = 1 << iota
	isPartial
	isClientSlow
	isUploaded
	isGone // only in a change: the entry is to be removed
	isCulprit
	isCounts // with isPeriod: a table of counts, whose Position is its opening and its id
	isKind   // only in the journal
)

func (e *entry) is(f flags) bool { return e.flags&f != 0 }

// with returns e with a further flag.
func (e entry) with(f flags) entry {
	e.flags |= f
	return e
}

func digest(s string) uint32 {
	sum := store.Digest(s)
	return uint32(sum ^ sum>>32)
}

func captureEntry(s report.Summary) entry {
	e := entry{
		Position: store.PositionOf(s), folder: unique.Make(folderOf(s.Group)), duration: s.Duration, kind: kindDigest(incident.KindOf(s)),
		trace: digest(s.TraceID), instance: digest(s.Instance), service: uint16(digest(s.Service)), build: uint8(digest(s.Build)),
	}
	if s.State != report.Done {
		e.flags |= isPartial
	}
	if s.ClientSlow {
		e.flags |= isClientSlow
	}
	if s.HeldUp > 0 {
		e.flags |= isCulprit
	}
	return e
}

// kindDigest tells kinds apart, so that one file can speak for all of its kind.
// The upper half stands for the route and cause alone.
func kindDigest(k incident.Kind) uint64 {
	rest := strings.Join([]string{k.Group, k.WaitsFor, k.Culprit, strconv.FormatBool(k.CulpritProbable), k.Service, k.Instance, k.Build}, "\x00")
	return uint64(retain.CauseOf(k.Name, k.Cause))<<32 | uint64(digest(rest))
}

// countsEntry has the number of requests in place of a trace, so that it changes
// whenever the table does.
func countsEntry(t *unsaved.Table) entry {
	e := entry{
		Position: store.Position{Start: store.Nanos(t.Opened), ID: t.ID}, folder: unique.Make(rootFolder),
		trace: uint32(t.Requests()), flags: isPeriod | isCounts,
	}
	for _, row := range t.Rows {
		e.duration = max(e.duration, time.Duration(row.End-e.Start))
	}
	return e
}

func (e *entry) content() store.Content {
	switch {
	case e.is(isCounts):
		return store.CountsFile
	case e.is(isPeriod):
		return store.PeriodFile
	}
	return store.ReportFile
}

func periodEntry(p *period.Period) entry {
	from, to := store.Nanos(p.From), store.Nanos(p.To)
	return entry{
		Position: store.Position{Start: from, ID: store.Digest(p.Instance)}, folder: unique.Make(rootFolder), duration: time.Duration(to - from),
		instance: digest(p.Instance), service: uint16(digest(p.Service)), build: uint8(digest(p.Build)), flags: isPeriod,
	}
}

func (e *entry) span() (from, to time.Time) {
	from = time.Unix(0, e.Start).UTC()
	return from, from.Add(e.duration)
}

// path and twinPath are relative to the store's directory.
func (e *entry) path() string {
	if e.is(isCounts) {
		return filepath.Join(stateFolder, e.name()) // where the first release does not look
	}
	return filepath.Join(e.folder.Value(), e.name())
}

func (e *entry) twinPath() string { return filepath.Join(e.folder.Value(), e.twinName()) }

// compare orders entries oldest first. Equal entries stand for the same file.
func compare(a, b entry) int {
	if c := a.Compare(b.Position); c != 0 || a.folder == b.folder {
		return c
	}
	return cmp.Compare(a.folder.Value(), b.folder.Value())
}

// mayComeFrom returns a test that passes every entry of the filter's service, instance and build.
func mayComeFrom(f store.Filter) func(*entry) bool {
	service, instance, build := uint16(digest(f.Service)), digest(f.Instance), uint8(digest(f.Build))
	return func(e *entry) bool {
		return (f.Service == "" || e.service == service) && (f.Instance == "" || e.instance == instance) && (f.Build == "" || e.build == build)
	}
}
