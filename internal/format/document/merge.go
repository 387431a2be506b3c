package document

import (
	"fmt"
	"math"
	"slices"

	"github.com/tailprof/tailprof/report"
)

// Merge returns the sum of one or more documents, which it leaves unchanged.
// One document is its own sum, and so keeps its report.
func Merge(docs ...*Document) (*Document, error) {
	first := docs[0]
	if len(docs) == 1 {
		return first, nil
	}
	sum := &Document{Title: fmt.Sprintf("%s and %d more", first.Title, len(docs)-1)}
	var profiles, bases []*report.Profile
	var total int64
	for _, d := range docs {
		if err := sameMeasure(first, d); err != nil {
			return nil, err
		}
		if (d.Base == nil) != (first.Base == nil) {
			return nil, fmt.Errorf("only one of %s and %s is a comparison", first.Title, d.Title)
		}
		if d.Profile.Total() > math.MaxInt64-total {
			return nil, fmt.Errorf("with %s, the values add up to more than 64 bits can hold", d.Title)
		}
		total += d.Profile.Total()
		profiles = append(profiles, d.Profile)
		if d.Base != nil {
			bases = append(bases, d.Base)
		}
		sum.ByGroup = sum.ByGroup || d.ByGroup
		sum.takeOver(d)
	}
	sum.Profile = add(profiles)
	if len(bases) > 0 {
		sum.Base = add(bases)
	}
	sum.ByGroup = sum.ByGroup || SeveralGroups(sum.Profile)
	return sum, nil
}

// Compare returns the document that shows how d differs from base.
func Compare(base, d *Document) (*Document, error) {
	for _, side := range []*Document{base, d} {
		if side.Base != nil {
			return nil, fmt.Errorf("%s is a comparison already", side.Title)
		}
	}
	if err := sameMeasure(base, d); err != nil {
		return nil, err
	}
	c := &Document{
		Title: d.Title + " against " + base.Title, Profile: d.Profile, Base: base.Profile,
		// The group of an ssdump2 is its file's name, and would keep all stacks apart.
		ByGroup: SeveralGroups(d.Profile) && SeveralGroups(base.Profile),
	}
	c.takeOver(base)
	c.takeOver(d)
	return c, nil
}

// SeveralGroups reports whether the samples of p differ in their group.
func SeveralGroups(p *report.Profile) bool {
	return slices.ContainsFunc(p.Samples, func(s report.Sample) bool { return s.Group != p.Samples[0].Group })
}

// maxNotes keeps a merge of thousands of files readable.
const maxNotes = 10

func (d *Document) takeOver(part *Document) {
	d.Measure = part.Measure
	for _, note := range part.Notes {
		if len(d.Notes) < maxNotes && !slices.Contains(d.Notes, note) {
			d.Notes = append(d.Notes, note)
		}
	}
}

func sameMeasure(a, b *Document) error {
	if a.measure() != b.measure() {
		return fmt.Errorf("%s holds %s and %s holds %s, and neither can be converted to the other", a.Title, a.measure(), b.Title, b.measure())
	}
	return nil
}

func (d *Document) measure() string {
	switch {
	case d.Measure != Measure{}:
		return d.Measure.Type + " in " + d.Measure.Unit
	case d.Profile.Unit == report.Count:
		return "counts of samples"
	}
	return "wall-clock time"
}

func add(profiles []*report.Profile) *report.Profile {
	sum := &report.Profile{Unit: profiles[0].Unit}
	for _, p := range profiles {
		if sum.Start.IsZero() || !p.Start.IsZero() && p.Start.Before(sum.Start) {
			sum.Start = p.Start
		}
		sum.Duration += p.Duration
		sum.Samples = append(sum.Samples, p.Samples...)
	}
	sum.Compact()
	return sum
}
