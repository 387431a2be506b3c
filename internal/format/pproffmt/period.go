package pproffmt

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/report"
)

// EncodePeriod returns the pprof file of a period, which carries all of p. Its
// samples are labelled with their group, and with the set "normal" or "slow".
func EncodePeriod(p *period.Period) ([]byte, error) {
	b := newBuilder(&report.Profile{Unit: report.Nanoseconds, Start: p.From, Duration: p.To.Sub(p.From)})
	counts := storedPeriod{From: p.From.UTC(), To: p.To.UTC(), Service: p.Service, Instance: p.Instance, Build: p.Build}
	whole := counts
	t := newTableWriter(&whole.storedTables, 0)
	for _, g := range p.Groups {
		add := func(samples []report.Sample, set string) []sampleRow {
			return mapped(samples, func(s report.Sample) sampleRow {
				row := sampleRow{s.Value, t.stack(s.Stack), t.word(string(s.State)), t.word(s.Group), t.word(s.Phase)}
				s.Group = g.Key
				b.add(s, labels{set: set})
				return row
			})
		}
		stored := storedGroup{Key: g.Key, NormalRequests: g.NormalRequests, SlowRequests: g.SlowRequests, NormalTicks: g.NormalTicks}
		stored.Durations = storeHistogram(g.Durations)
		counts.Groups = append(counts.Groups, stored)
		stored.Normal, stored.Slow = add(g.Normal, "normal"), add(g.Slow, "slow")
		whole.Groups = append(whole.Groups, stored)
	}
	var buf bytes.Buffer
	err := b.writeWith(&buf, envelope{Period: &whole}, envelope{Period: &counts})
	return buf.Bytes(), err
}

// DecodePeriod returns the period that a file carries. Its times are in UTC.
func DecodePeriod(data []byte) (*period.Period, error) { return ReadPeriod(bytes.NewReader(data)) }

// ReadPeriod is [DecodePeriod] for a file that is not in memory.
func ReadPeriod(r io.Reader) (*period.Period, error) {
	e, err := readEnvelope(r)
	if err != nil {
		return nil, err
	}
	return e.Period.load()
}

// DecodePeriodCounts returns a stored period without its samples. Like
// [DecodeSummary], it reads only the gzip header as a rule.
func DecodePeriodCounts(r io.Reader) (*period.Period, error) {
	e, err := readHead(r)
	if err != nil {
		return nil, err
	}
	p, err := e.Period.load()
	if err != nil {
		return nil, err
	}
	for i := range p.Groups {
		p.Groups[i].Normal, p.Groups[i].Slow = nil, nil
	}
	return p, nil
}

func (s *storedPeriod) load() (*period.Period, error) {
	if s == nil {
		return nil, errNoPeriod
	}
	t := newTableReader(&s.storedTables)
	sample := func(row sampleRow) report.Sample {
		return report.Sample{
			Value: row[0], Stack: t.stack(row[1], row[0]),
			State: report.State(t.word(row[2])), Group: t.word(row[3]), Phase: t.word(row[4]),
		}
	}
	p := &period.Period{From: s.From, To: s.To, Service: s.Service, Instance: s.Instance, Build: s.Build}
	p.Groups = mapped(s.Groups, func(g storedGroup) period.Group {
		return period.Group{
			Key: g.Key, NormalRequests: g.NormalRequests, SlowRequests: g.SlowRequests, NormalTicks: g.NormalTicks,
			Normal: mapped(g.Normal, sample), Slow: mapped(g.Slow, sample), Durations: t.histogram(g.Durations),
		}
	})
	if t.err != nil {
		return nil, t.err
	}
	return p, nil
}

func storeHistogram(h period.Histogram) []byte {
	if len(h.Counts) == 0 {
		return nil
	}
	stored := binary.AppendUvarint(nil, uint64(h.First))
	for _, n := range h.Counts {
		stored = binary.AppendUvarint(stored, uint64(n))
	}
	return stored
}

func (t *tableReader) histogram(stored []byte) period.Histogram {
	if len(stored) == 0 {
		return period.Histogram{}
	}
	const maxCount = 1 << 40 // so that sums cannot overflow
	numbers := make([]int64, 0, min(len(stored), 1+period.Buckets))
	for len(stored) > 0 {
		n, size := binary.Uvarint(stored)
		numbers = append(numbers, int64(n))
		if size <= 0 || n > maxCount || numbers[0]+int64(len(numbers)-1) > period.Buckets {
			t.fail(fmt.Errorf("%w: a histogram is out of range", errDamaged))
			return period.Histogram{}
		}
		stored = stored[size:]
	}
	return period.Histogram{First: int(numbers[0]), Counts: numbers[1:]}
}
