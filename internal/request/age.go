package request

import "time"

// Age returns the time since the request began, whether or not it has ended.
func (r *Request) Age() time.Duration { return r.age() }

// Overdue reports whether the request would be slow if it ended now.
func (r *Request) Overdue() bool { return r.age() > r.Threshold() }
