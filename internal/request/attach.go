package request

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/report"
)

// Caps for one request.
const (
	maxAttachments = 1024
	maxThreads     = 64
)

// attached is who works for a request besides the goroutines that it started.
type attached struct {
	claims     []Claim
	goroutines []evidence.Attachment
	threads    []*attachedThread
}

// Claim says what the goroutines that bear a token are to a request.
type Claim struct {
	Token label.Token
	Role  report.Role // Handler stands for the handler or one of its children
	Phase string

	mark *label.Mark // keeps the token from being reused
}

type attachedThread struct{ nativehook.Thread }

func nothing() {}

// Claims appends the request's claims to list.
func (r *Request) Claims(list []Claim) []Claim {
	list = append(list, Claim{Token: r.Token(), Role: report.Handler})
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.detail != nil {
		list = append(list, r.detail.attached.claims...)
	}
	return list
}

// Token returns what the request's goroutines bear outside any phase.
func (r *Request) Token() label.Token { return r.root.mark.Token() }

// LeaveNote leaves a number with the labels of a request that has just ended.
func (r *Request) LeaveNote(note uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.root.mark.SetNote(note); r.detail != nil {
		for _, c := range r.detail.attached.claims {
			c.mark.SetNote(note)
		}
	}
}

// Suspect marks a request that may be holding others up. It is sampled from then
// on, and kept for a while after its end.
func (r *Request) Suspect() { r.suspect.Store(true) }

// Suspected reports whether Suspect was called.
func (r *Request) Suspected() bool { return r.suspect.Load() }

// Outer returns the running request that r runs inside of, or nil.
func (r *Request) Outer() *Request {
	if r.outer.Ended() {
		return nil
	}
	return r.outer
}

// Attach counts the calling goroutine as working for the scope until detach.
func (s *Scope) Attach() (detach func()) {
	r := s.Request()
	if r.Ended() {
		return nothing
	}
	goroutine := label.GoroutineID()
	if goroutine == r.handler.ID {
		return nothing
	}
	mark := &s.mark
	r.update(func() {
		d := s.detail()
		if d.attached == nil {
			d.attached = new(r.registry.marker.Mark(s.Context()))
			r.claim(d.attached, report.Attached, d.phase)
		}
		mark = d.attached
	})
	return r.lend(context.Background(), mark, goroutine, nothing)
}

// claim records what a mark stands for. The caller holds mu.
func (r *Request) claim(mark *label.Mark, role report.Role, phase string) {
	h := &r.more().attached
	h.claims = append(h.claims, Claim{mark.Token(), role, phase, mark})
}

// lend marks the calling goroutine, and returns the function that undoes that
// and then calls after.
func (r *Request) lend(before context.Context, mark *label.Mark, goroutine uint64, after func()) func() {
	index := -1
	if goroutine != r.handler.ID {
		r.update(func() {
			h := &r.more().attached
			if len(h.goroutines) == maxAttachments {
				r.registry.droppedAttachments.Add(1)
				return
			}
			index = len(h.goroutines)
			h.goroutines = append(h.goroutines, evidence.Attachment{Goroutine: goroutine, Range: evidence.Range{From: clock.Now(), To: clock.Never}})
		})
	}
	saved := mark.Apply(before)
	return sync.OnceFunc(func() {
		if label.GoroutineID() == goroutine {
			saved.Restore()
		}
		if index >= 0 {
			r.update(func() { r.detail.attached.goroutines[index].To = clock.Now() })
		}
		after()
	})
}

// Child begins a phase on the calling goroutine. ctx is the scope's context or
// one derived from it.
func (s *Scope) Child(ctx context.Context, name string) (_ context.Context, end func()) {
	r := s.Request()
	if r.Ended() {
		return ctx, nothing
	}
	name = safe.Clip(cmp.Or(name, "(unnamed)"), MaxName)
	child := &Scope{request: r, mark: r.registry.marker.Mark(ctx), deadline: earlier(ctx, s.deadline), more: &scopeDetail{phase: name}}
	goroutine, role := label.GoroutineID(), report.Child
	if goroutine == r.handler.ID {
		role = report.Handler
	}
	index := -1
	r.update(func() {
		if index = r.addPhase(evidence.Phase{Phase: report.Phase{Name: name, Start: r.Age(), End: never}, Goroutine: goroutine}); index >= 0 {
			r.claim(&child.mark, role, name)
		}
	})
	if index < 0 {
		// Past the cap, the work still counts for the parent.
		return ctx, s.Attach()
	}
	return child.Context(), r.lend(ctx, &child.mark, goroutine, func() {
		r.update(func() { r.detail.annotations.phases[index].End = r.Age() })
	})
}

// AttachThread gives a native thread a lane until detach, or the request's end.
// It is safe on nil.
func (r *Request) AttachThread(t nativehook.Thread) (detach func()) {
	if r.Ended() {
		return nothing
	}
	entry := &attachedThread{t}
	r.update(func() {
		if h := &r.more().attached; len(h.threads) < maxThreads {
			h.threads = append(h.threads, entry)
		} else {
			r.registry.droppedAttachments.Add(1)
		}
	})
	return func() {
		r.update(func() {
			h := &r.more().attached
			h.threads = slices.DeleteFunc(h.threads, func(e *attachedThread) bool { return e == entry })
		})
	}
}

// Threads returns the attached threads, each once.
func (r *Request) Threads() []nativehook.Thread {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.detail == nil {
		return nil
	}
	var threads []nativehook.Thread
	for _, e := range r.detail.attached.threads {
		if !slices.ContainsFunc(threads, func(t nativehook.Thread) bool { return t.ID() == e.ID() }) {
			threads = append(threads, e.Thread)
		}
	}
	return threads
}

// Attachments returns when which goroutines were attached.
func (r *Request) Attachments() []evidence.Attachment {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.detail == nil {
		return nil
	}
	return slices.Clone(r.detail.attached.goroutines)
}
