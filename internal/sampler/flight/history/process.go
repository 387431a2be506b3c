package history

import (
	"slices"
	"time"

	"github.com/tailprof/tailprof/report"
)

// Pauses returns the times in r for which the collector stopped the world.
func (s *Stretch) Pauses(r Range) []Range {
	var pauses []Range
	for _, seg := range s.during(r) {
		for _, pause := range seg.pauses {
			if pause = pause.Intersect(r); pause.Duration() > 0 {
				pauses = append(pauses, pause)
			}
		}
	}
	return pauses
}

// Measure sets the collector's and the scheduler's figures in p to those of r.
func (s *Stretch) Measure(r Range, p *report.Process) {
	p.GCCycles, p.GCPause, p.GCAssist, p.Estimated = 0, 0, 0, false
	for _, pause := range s.Pauses(r) {
		p.GCPause += pause.Duration()
	}
	for _, seg := range s.during(r) {
		p.GCCycles += count(seg.cycles, r)
		for _, assist := range seg.assists {
			p.GCAssist += assist.Intersect(r).Duration()
		}
	}
	p.SchedDelay = s.delayP99(r)
}

func (s *Stretch) delayP99(r Range) time.Duration {
	segments := s.during(r)
	total := 0
	for _, seg := range segments {
		total += count(seg.delayed, r)
	}
	rank := total/100 + 1 // from the longest

	var longest []time.Duration
	for _, seg := range segments {
		wanted := min(rank, count(seg.delayed, r))
		for _, d := range seg.delays {
			if wanted == 0 {
				break
			}
			if r.From <= d.at && d.at < r.To {
				longest = append(longest, d.length)
				wanted--
			}
		}
	}
	if len(longest) < rank {
		return 0
	}
	slices.Sort(longest)
	return longest[len(longest)-rank]
}

// count returns how many of the ordered instants lie in r.
func count(instants []time.Duration, r Range) int {
	from, _ := slices.BinarySearch(instants, r.From)
	to, _ := slices.BinarySearch(instants, r.To)
	return max(0, to-from)
}
