package report

// View is a way to add up a request's lanes.
type View string

// The values of [View].
const (
	// CriticalView adds up to the request's duration. Where the handler waited
	// for goroutines of its own request, their stacks continue below the wait.
	CriticalView View = "critical"
	// HandlerView is the handler's goroutine alone, and adds up to the same.
	HandlerView View = "handler"
	// AllView is every goroutine and thread, so it can add up to more.
	AllView View = "all"
)

// Profile returns the request's wall-clock time by stack. Any view but
// HandlerView and AllView gives CriticalView.
func (r *Report) Profile(v View) *Profile {
	p := &Profile{Unit: Nanoseconds, Start: r.Start, Duration: r.Duration}
	add := func(intervals []Interval) {
		for _, iv := range intervals {
			p.Samples = append(p.Samples, Sample{
				Stack: iv.Stack, State: iv.State, Group: r.Group, Phase: iv.Phase,
				Value: int64(iv.Duration()) * int64(1+iv.Alike),
			})
		}
	}
	switch v {
	case HandlerView, AllView:
		for _, lane := range r.Lanes {
			if v == AllView || lane.Role == Handler {
				add(lane.Intervals)
			}
		}
	default:
		add(r.Critical)
	}
	p.Compact()
	return p
}
