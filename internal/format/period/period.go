// Package period is the data model of all requests of a stretch of time, by group.
package period

import (
	"cmp"
	"slices"
	"time"

	"github.com/tailprof/tailprof/report"
)

// Period is what one instance, or a merge of several, saw from From to To.
type Period struct {
	From, To                 time.Time
	Service, Instance, Build string  // empty in a merge
	Groups                   []Group // sorted by key
}

// Group is the requests with one key. Normal and Slow are in nanoseconds of the
// critical view, and each adds up to the measured duration of its requests.
type Group struct {
	Key                          string
	NormalRequests, SlowRequests int64
	// NormalTicks is the number of samples that Normal rests on.
	NormalTicks  int64
	Normal, Slow []report.Sample
	// Durations has those of all its requests, or of none: the first release
	// kept no histogram.
	Durations Histogram
}

// Requests returns the number of all requests of the group.
func (g *Group) Requests() int64 { return g.NormalRequests + g.SlowRequests }

func (g *Group) lacksDurations() bool { return g.Requests() > 0 && len(g.Durations.Counts) == 0 }

// All returns the profile of all requests of the group.
func (g *Group) All() *report.Profile { return Profile(g.Normal, g.Slow) }

// Group returns the group with a key, which it adds if need be.
func (p *Period) Group(key string) *Group {
	i, found := slices.BinarySearchFunc(p.Groups, key, func(g Group, key string) int { return cmp.Compare(g.Key, key) })
	if !found {
		p.Groups = slices.Insert(p.Groups, i, Group{Key: key})
	}
	return &p.Groups[i]
}

// Profile returns a new profile in nanoseconds with the sum of the sets.
func Profile(sets ...[]report.Sample) *report.Profile {
	p := &report.Profile{Unit: report.Nanoseconds, Samples: slices.Concat(sets...)}
	p.Compact()
	return p
}

// Merge returns the sum of the periods, which it leaves unchanged.
func Merge(periods ...*Period) *Period {
	sum := &Period{}
	byKey := map[string]int{}
	for _, p := range periods {
		if sum.From.IsZero() || !p.From.IsZero() && p.From.Before(sum.From) {
			sum.From = p.From
		}
		if p.To.After(sum.To) {
			sum.To = p.To
		}
		for _, g := range p.Groups {
			i, ok := byKey[g.Key]
			if !ok {
				i = len(sum.Groups)
				byKey[g.Key] = i
				sum.Groups = append(sum.Groups, Group{Key: g.Key})
			}
			into := &sum.Groups[i]
			if into.lacksDurations() || g.lacksDurations() {
				into.Durations = Histogram{}
			} else {
				into.Durations.merge(g.Durations)
			}
			into.NormalRequests += g.NormalRequests
			into.SlowRequests += g.SlowRequests
			into.NormalTicks += g.NormalTicks
			into.Normal = append(into.Normal, g.Normal...)
			into.Slow = append(into.Slow, g.Slow...)
		}
	}
	for i := range sum.Groups {
		g := &sum.Groups[i]
		g.Normal, g.Slow = Profile(g.Normal).Samples, Profile(g.Slow).Samples
	}
	slices.SortFunc(sum.Groups, func(a, b Group) int { return cmp.Compare(a.Key, b.Key) })
	return sum
}
