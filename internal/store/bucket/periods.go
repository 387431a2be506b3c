package bucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/store"
)

const (
	// Keys are in the order of the periods' ends, so one that began in a range
	// is found only if it ended at most this long after it.
	longestPeriod = time.Hour

	maxPeriodCalls    = 30
	maxPeriodListTime = 3 * time.Second
	countsSize        = 1<<16 + 16 // a gzip header with the longest extra field
)

func (r *reader) Groups(ctx context.Context, f store.Filter) (store.Groups, error) {
	return store.GroupsOf(ctx, r, f)
}

func (r *reader) Periods(ctx context.Context, f store.Filter) (periods []store.StoredPeriod, warnings []string, err error) {
	keys := &listing{prefix: periodsFolder}
	if !f.To.IsZero() {
		keys.after = periodKeyPrefix(store.Nanos(f.To.Add(longestPeriod)))
	}
	began, reached := time.Now(), time.Now().UnixNano()
	for calls := 0; !keys.done && len(periods) <= store.MaxPeriods; calls++ {
		var batch []string
		if calls == maxPeriodCalls || time.Since(began) > maxPeriodListTime {
			err = errors.New("there are too many; narrow the time range")
		} else if batch, err = r.list(ctx, keys, maxKeysInCall); err != nil && calls == 0 {
			return nil, nil, err
		}
		if err != nil {
			return periods, []string{fmt.Sprintf("The periods in %v that ended before %s are left out: %v",
				r, time.Unix(0, reached).UTC().Format(time.RFC3339), err)}, ctx.Err()
		}
		for _, key := range batch {
			name, ok := parsePeriodKey(key)
			if !ok {
				continue
			}
			if reached = name.to; reached <= store.Nanos(f.From) {
				return periods, nil, nil
			}
			if name.mayMatch(f) {
				periods = append(periods, store.StoredPeriod{
					From: time.Unix(0, name.from), To: time.Unix(0, name.to), Instance: name.instance,
					Load: func(ctx context.Context, samples bool) (*period.Period, error) {
						return r.loadPeriod(ctx, key, samples)
					},
				})
			}
		}
	}
	return periods, nil, nil
}

func (r *reader) loadPeriod(ctx context.Context, key string, samples bool) (*period.Period, error) {
	if !samples {
		head, err := r.get(ctx, key, countsSize)
		if err != nil {
			return nil, err
		}
		// With very many groups, the counts are not in the header.
		if p, err := pproffmt.DecodePeriodCounts(bytes.NewReader(head)); err == nil || len(head) < countsSize {
			return p, err
		}
	}
	file, err := r.get(ctx, key, 0)
	if err != nil {
		return nil, err
	}
	return pproffmt.DecodePeriod(file)
}
