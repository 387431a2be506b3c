package proftest

// Status is what /status says.
type Status struct {
	Figures map[string]float64
	Sources map[string]struct {
		On  bool
		Why string
	}
}

// Status returns the profiler's status.
func (r *Rig) Status() Status {
	r.t.Helper()
	var s Status
	r.JSON("/status?format=json", &s)
	return s
}

// Figure returns one figure of /status, which must exist.
func (r *Rig) Figure(name string) float64 {
	r.t.Helper()
	value, ok := r.Status().Figures[name]
	if !ok {
		r.t.Fatalf("/status has no figure %q", name)
	}
	return value
}

// Groups returns the number of requests in each group.
func (r *Rig) Groups() map[string]int {
	r.t.Helper()
	var page struct {
		Groups []struct {
			Key      string
			Requests int
		}
	}
	r.JSON("/groups?format=json", &page)
	counts := map[string]int{}
	for _, g := range page.Groups {
		counts[g.Key] = g.Requests
	}
	return counts
}
