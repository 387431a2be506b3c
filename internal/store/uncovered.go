package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/report"
)

// maxUncoveredLoads is the most reports that stand for the requests of a missing period.
const maxUncoveredLoads = 100

// addUncovered adds the slow requests that ended after the last period of their
// process, which was killed or has not saved the next one yet. They stay out of
// the histograms, which they would skew without the normal requests beside them.
func addUncovered(ctx context.Context, r Reader, stored []StoredPeriod, f Filter, into *Groups) {
	records, err := r.Records(ctx, f)
	if err != nil {
		into.Warnings = append(into.Warnings, fmt.Sprint("Slow requests since the last period are left out: ", err))
		return
	}
	covered, digests := map[uint64]int64{}, map[*incident.Kind]uint64{}
	for _, p := range stored {
		covered[p.Instance] = max(covered[p.Instance], Nanos(p.To))
	}
	var (
		counts = map[string]int64{}
		saved  []incident.Record
		span   period.Period
	)
	for _, rec := range records.of(f) {
		if _, ok := digests[rec.Kind]; !ok {
			digests[rec.Kind] = Digest(rec.Instance)
		}
		start, end := time.Unix(0, rec.Start).UTC(), time.Unix(0, rec.End).UTC()
		if rec.Running || rec.End <= covered[digests[rec.Kind]] || !f.Overlaps(start, end) || f.Group != nil && *f.Group != rec.Group {
			continue
		}
		if len(counts) == 0 || start.Before(span.From) {
			span.From = start
		}
		if end.After(span.To) {
			span.To = end
		}
		if counts[rec.Group] += int64(rec.Requests); rec.Saved {
			saved = append(saved, rec)
		}
	}
	into.Period = period.Merge(into.Period, &span)
	for key, n := range counts {
		g := into.Group(key)
		if g.SlowRequests += n; f.Group != nil {
			g.Slow = period.Profile(g.Slow, estimate(ctx, r, saved, n)).Samples
		}
	}
}

// estimate returns the samples of n requests, scaled up from some of the saved ones.
func estimate(ctx context.Context, r Reader, saved []incident.Record, n int64) []report.Sample {
	var (
		samples []report.Sample
		loaded  int
		began   = time.Now()
	)
	for like := range slices.Chunk(saved, len(saved)/maxUncoveredLoads+1) {
		if ctx.Err() != nil || time.Since(began) > maxPageTime {
			break
		}
		if rep, err := r.Load(ctx, report.Summary{ID: FormatID(like[0].ID)}); err == nil {
			samples, loaded = append(samples, rep.Profile(report.CriticalView).Samples...), loaded+1
		}
	}
	for i := range samples {
		samples[i].Value = int64(float64(samples[i].Value) * float64(n) / float64(loaded))
	}
	return samples
}
