package web

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/jsonfmt"
	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/ui"
	"github.com/tailprof/tailprof/report"
)

// The values of the parameter set.
const (
	slowSet = "slow"
	allSet  = "all"
	diffSet = "diff"
)

// fewSamples is the number below which the normal requests' shape is only a hint.
const fewSamples = 30

// merged is one group, summed over the periods that a filter matched.
type merged struct {
	period.Group
	from, to time.Time
	warnings []string
}

func (h *handler) merge(x *exchange, f store.Filter) (merged, error) {
	groups, err := h.Store.Groups(x.ctx, f)
	if err != nil {
		return merged{}, err
	}
	if groups.Period != nil {
		if i := slices.IndexFunc(groups.Groups, func(g period.Group) bool { return g.Key == *f.Group }); i >= 0 {
			from, to := covered(groups)
			return merged{groups.Groups[i], from, to, groups.Warnings}, nil
		}
	}
	text := fmt.Sprintf("The group %q has no finished requests", safe.Clip(*f.Group, maxEcho))
	if f.Build != "" {
		text += fmt.Sprintf(" of the build %q", safe.Clip(f.Build, maxEcho))
	}
	return merged{}, notFound(text+" in this time range.", union(groups.Warnings, []string{
		"/groups lists the keys. Widen from and to, or drop the other filters.",
		"A process that was killed loses the counts of its last period's normal requests.",
	})...)
}

// profile returns the time of the slow requests or of all, and how many they are.
func (m *merged) profile(set string) (*report.Profile, int64) {
	if set == allSet {
		return m.All(), m.Requests()
	}
	return period.Profile(m.Slow), m.SlowRequests
}

// normalNote says how far the normal requests' stacks can be trusted.
func (m *merged) normalNote() string {
	switch {
	case m.NormalRequests == 0 && isPartial(m.Group):
		return "No normal request is on record."
	case m.NormalRequests == 0:
		return "There were no normal requests in this range."
	case m.NormalTicks == 0:
		return "No sample has caught a normal request yet: their total time is measured, but not where it went."
	}
	note := fmt.Sprintf("The stacks of the %s rest on %s; their total time is measured.",
		document.Plural(m.NormalRequests, "normal request"), document.Plural(m.NormalTicks, "sample"))
	if m.NormalTicks < fewSamples {
		note += " That is few, so read their shares as a hint."
	}
	return note
}

// group serves one group's merged profile, or a comparison within it.
func (h *handler) group(x *exchange, f store.Filter) error {
	p := x.params
	out, set, baseBuild := x.output(), p.choice("set", slowSet, allSet, diffSet), p.text("base_build")
	if baseBuild != "" && f.Build == "" {
		p.reject("base_build", "name the build to compare with it, in the parameter build")
	}
	if baseBuild != "" && set == diffSet {
		p.reject("base_build", "compare builds with set=slow or set=all")
	}
	if p.err != nil {
		return p.err
	}
	m, err := h.merge(x, f)
	if err != nil {
		return err
	}

	d := &document.Document{View: report.CriticalView, Notes: slices.Clone(m.warnings)}
	facts := &ui.Group{
		Key: m.Key, Set: set, Requests: m.Requests(), Slow: m.SlowRequests,
		NormalSamples: m.NormalTicks, From: m.from, To: m.to,
	}
	facts.P50, facts.P99 = quantiles(m.Group)
	profile, requests := m.profile(set)
	switch {
	case set == diffSet:
		d.Title = m.Key + ": slow against normal requests, per request"
		d.Profile, d.Base = perRequest(profile, requests), perRequest(period.Profile(m.Normal), m.NormalRequests)
		facts.Name, facts.BaseName = "slow", "normal"
	case baseBuild != "":
		other := f
		other.Build = baseBuild
		base, err := h.merge(x, other)
		if err != nil {
			return err
		}
		baseProfile, baseRequests := base.profile(set)
		d.Title = fmt.Sprintf("%s: build %s against %s, %s requests, per request", m.Key, f.Build, baseBuild, set)
		d.Profile, d.Base = perRequest(profile, requests), perRequest(baseProfile, baseRequests)
		d.Notes = append(union(d.Notes, base.warnings), fmt.Sprintf("Compares the mean of %s of %s with that of %s of %s.",
			document.Plural(requests, "request"), f.Build, document.Plural(baseRequests, "request"), baseBuild))
		if set == allSet {
			d.Notes = append(d.Notes, "In "+baseBuild+": "+base.normalNote())
		}
		facts.Name, facts.BaseName = f.Build, baseBuild
	default:
		d.Title, d.Profile = m.Key+": "+set+" requests", profile
	}
	if set != allSet && m.SlowRequests == 0 {
		d.Notes = append(d.Notes, "No request of this group was slow in this range; set=all shows the normal ones.")
	}
	if facts.Partial = isPartial(m.Group); facts.Partial {
		d.Notes = append(d.Notes, ui.Uncounted)
	}
	if set != slowSet {
		d.Notes = append(d.Notes, m.normalNote())
	}
	if out.view != report.CriticalView {
		d.Notes = append(d.Notes, "Groups are kept in the critical view only, so that is the view shown.")
	}
	d.Summary, d.Origin = groupSummary(d, facts), h.origin(f)
	d.Profile.Start, d.Profile.Duration = m.from, m.to.Sub(m.from)
	for _, p := range []*report.Profile{d.Profile, d.Base} {
		for i := 0; p != nil && i < len(p.Samples); i++ {
			p.Samples[i].Group = m.Key
		}
	}

	page := &ui.Profile{Document: d, Group: facts}
	if x.format == "" {
		// Of every service, instance and build, so that the page can offer the others.
		page.Saved = h.newest(x, store.Filter{Group: f.Group, From: f.From, To: f.To}).Requests
	}
	return x.profile(out, m.Key+"-"+set, page, func(body jsonfmt.Body) any {
		return struct {
			jsonfmt.Body
			*ui.Group
		}{body, facts}
	})
}

// origin returns where the requests that a filter matches ran.
func (h *handler) origin(f store.Filter) document.Origin {
	return document.Origin{Service: cmp.Or(f.Service, h.Service), Instance: f.Instance, Build: f.Build}
}

func groupSummary(d *document.Document, g *ui.Group) string {
	total, request, those := d.Amount(d.Profile.Total()), "slow request", "those"
	if g.Set == allSet {
		request, those = "request", "all"
	}
	if d.Base != nil && len(d.Profile.Samples) > 0 && len(d.Base.Samples) > 0 {
		base := d.Amount(d.Base.Total())
		if g.Set == diffSet {
			return fmt.Sprintf("A slow request takes %s on average, a normal one %s", total, base)
		}
		return fmt.Sprintf("A %s takes %s on average in %s, and %s in %s", request, total, g.Name, base, g.BaseName)
	}
	summary := fmt.Sprintf("%s of %s requests slow (%s)", humanize.Comma(g.Slow), humanize.Comma(g.Requests), document.Percent(g.Slow, g.Requests))
	if g.Partial {
		summary = fmt.Sprintf("%s of at least %s slow", humanize.Comma(g.Slow), document.Plural(g.Requests, "request"))
	}
	if d.Base == nil && len(d.Profile.Samples) > 0 {
		summary += fmt.Sprintf("; %s took %s together", those, total)
	}
	return summary
}

// perRequest scales p, in place, to the mean of the requests that it sums.
func perRequest(p *report.Profile, requests int64) *report.Profile {
	for i := range p.Samples {
		p.Samples[i].Value = int64(math.Round(float64(p.Samples[i].Value) / float64(max(requests, 1))))
	}
	p.Compact()
	return p
}
