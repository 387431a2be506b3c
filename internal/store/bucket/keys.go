package bucket

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/store"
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
	pprofSuffix    = ".pb.gz"

	afterAll = "~" // sorts after whatever follows a time in a key

	labelVersion = "1"
	maxLabel     = 740 // with the longest prefix, under S3's 1,024 bytes a key
	labelSegment = 190 // some servers keep each segment of a key as a file's name
	labelFields  = 13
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

// marker is a parsed key. If the summary did not fit in it, that has only the id.
type marker struct {
	report.Summary
	complete bool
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
	m.Summary, m.complete = decodeLabel(parts[2])
	m.ID = store.FormatID(id)
	return m, ok
}

func isTraceID(id string) bool {
	_, err := hex.DecodeString(id)
	return err == nil && len(id) == 32
}

// encodeLabel returns "" for a summary that does not fit.
func encodeLabel(s report.Summary) string {
	fields := [labelFields]string{
		strconv.FormatInt(store.Nanos(s.Start), 36), strconv.FormatInt(int64(s.Duration), 36), strconv.FormatBool(s.ClientSlow)[:1],
		s.TraceID, s.Name, s.Group, s.Status, string(s.State), s.Verdict, s.Cause, s.Service, s.Instance, s.Build,
	}
	joined := strings.Join(fields[:], "\x00")
	text := base64.RawURLEncoding.AppendEncode([]byte(labelVersion), []byte(joined))
	label := string(bytes.Join(slices.Collect(slices.Chunk(text, labelSegment)), []byte("/")))
	if len(label) > maxLabel || strings.Count(joined, "\x00") != labelFields-1 {
		return ""
	}
	return label
}

func decodeLabel(label string) (report.Summary, bool) {
	text, ok := strings.CutPrefix(strings.ReplaceAll(label, "/", ""), labelVersion)
	joined, err := base64.RawURLEncoding.DecodeString(text)
	f := strings.Split(string(joined), "\x00")
	if !ok || err != nil || len(f) != labelFields {
		return report.Summary{}, false
	}
	start, startErr := strconv.ParseInt(f[0], 36, 64)
	duration, durationErr := strconv.ParseInt(f[1], 36, 64)
	return report.Summary{
		Start: time.Unix(0, start).UTC(), Duration: time.Duration(duration), ClientSlow: f[2] == "t",
		TraceID: f[3], Name: f[4], Group: f[5], Status: f[6], State: report.Progress(f[7]), Verdict: f[8], Cause: f[9],
		Service: f[10], Instance: f[11], Build: f[12],
	}, startErr == nil && durationErr == nil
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
