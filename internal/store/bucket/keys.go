package bucket

import (
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/unsaved"
	"github.com/tailprof/tailprof/report"
)

// A capture is one object under requests/, and an empty one under by-time/ and
// under by-trace/. The keys of the empty ones end in a label that holds its
// summary, so a listing needs no further call. Times are stored complemented,
// since S3 lists in ascending order only.
const (
	requestsFolder = "requests/"
	timeFolder     = "by-time/"
	traceFolder    = "by-trace/"
	periodsFolder  = "periods/"
	countsFolder   = "counts/"
	pprofSuffix    = ".pb.gz"

	afterAll = "~" // sorts after whatever follows a time in a key
)

func requestKey(id string) string { return requestsFolder + id + pprofSuffix }

func timeKeyPrefix(at store.Position) string {
	return timeFolder + store.FormatID(^uint64(at.Start)) + "_" + store.FormatID(^at.ID)
}

func traceKeyPrefix(traceID string) string { return traceFolder + traceID + "_" }

// markerKeys returns the keys by which a capture is found.
func markerKeys(s report.Summary) []string {
	label := "_" + encodeLabel(s)
	keys := []string{timeKeyPrefix(store.PositionOf(s)) + label}
	if isTraceID(s.TraceID) {
		keys = append(keys, traceKeyPrefix(s.TraceID)+s.ID+label)
	}
	return keys
}

// marker is a parsed key.
type marker struct {
	report.Summary
	detail detail
}

func parseMarker(key string) (m marker, ok bool) {
	parts := strings.SplitN(key, "_", 3)
	if len(parts) != 3 {
		return m, false
	}
	id, ok := store.ParseID(parts[1])
	if strings.HasPrefix(key, timeFolder) {
		id = ^id
	}
	m.Summary, m.detail = decodeLabel(parts[2])
	m.ID = store.FormatID(id)
	return m, ok
}

func isTraceID(id string) bool {
	_, err := hex.DecodeString(id)
	return err == nil && len(id) == 32
}

// periodName is what a period's key says of it. The last three are digests.
type periodName struct {
	to, from                 int64
	instance, service, build uint64
}

func periodNameOf(p *period.Period) periodName {
	return periodName{store.Nanos(p.To), store.Nanos(p.From), store.Digest(p.Instance), store.Digest(p.Service), store.Digest(p.Build)}
}

func periodKeyPrefix(to int64) string { return periodsFolder + store.FormatID(^uint64(to)) }

func (n periodName) key() string {
	return fmt.Sprintf("%s_%016x_%016x_%016x_%016x%s", periodKeyPrefix(n.to), n.from, n.instance, n.service, n.build, pprofSuffix)
}

func parsePeriodKey(key string) (periodName, bool) {
	var numbers [5]uint64
	for i, part := range strings.SplitN(strings.TrimSuffix(strings.TrimPrefix(key, periodsFolder), pprofSuffix), "_", len(numbers)) {
		numbers[i], _ = store.ParseID(part)
	}
	n := periodName{int64(^numbers[0]), int64(numbers[1]), numbers[2], numbers[3], numbers[4]}
	return n, n.key() == key
}

func (n periodName) mayMatch(f store.Filter) bool {
	is := func(want string, digest uint64) bool { return want == "" || store.Digest(want) == digest }
	return f.Overlaps(time.Unix(0, n.from), time.Unix(0, n.to)) && is(f.Instance, n.instance) && is(f.Service, n.service) && is(f.Build, n.build)
}

func countsKey(t *unsaved.Table) string {
	return countsFolder + store.FormatID(^uint64(store.Nanos(t.Opened))) + "_" + store.FormatID(t.ID) + ".json"
}

// parseCountsKey returns when the table was opened.
func parseCountsKey(key string) (opened int64, ok bool) {
	text, _, _ := strings.Cut(strings.TrimPrefix(key, countsFolder), "_")
	complement, ok := store.ParseID(text)
	return int64(^complement), ok
}
