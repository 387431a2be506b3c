package request

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/tailprof/tailprof/internal/label"
)

// Scope is a request, or a named phase of one, as a context carries it.
type Scope struct {
	request  *Request
	mark     label.Mark
	deadline time.Time
	more     *scopeDetail // for the request itself, nil until needed and under request.mu
}

type scopeDetail struct {
	phase    string      // empty for the request itself
	attached *label.Mark // for goroutines attached to this scope
	public   any         // its execctx.Context, made on first use
}

// detail returns what few scopes need. The caller holds request.mu.
func (s *Scope) detail() *scopeDetail {
	if s.more == nil {
		s.more = new(scopeDetail)
	}
	return s.more
}

type scopeKey struct{}

// ScopeFrom returns the innermost scope of ctx, or nil.
func ScopeFrom(ctx context.Context) *Scope {
	if ctx == nil {
		return nil
	}
	s, _ := ctx.Value(scopeKey{}).(*Scope)
	return s
}

// Request returns the scope's request. It is safe on nil.
func (s *Scope) Request() *Request {
	if s == nil {
		return nil
	}
	return s.request
}

// Public returns the one value that stands for the scope in the API.
func (s *Scope) Public(create func() any) any {
	s.request.mu.Lock()
	defer s.request.mu.Unlock()
	d := s.detail()
	if d.public == nil {
		d.public = create()
	}
	return d.public
}

// Name returns the phase's name, or else the request's.
func (s *Scope) Name() string {
	if s == &s.request.root {
		return s.request.Name()
	}
	return s.more.phase
}

// Deadline returns the deadline that is observed, which the context need not enforce.
func (s *Scope) Deadline() (time.Time, bool) { return s.deadline, !s.deadline.IsZero() }

// Context returns the context that carries the scope and its labels.
func (s *Scope) Context() context.Context { return (*scopeContext)(s) }

// scopeContext saves the allocation of context.WithValue.
type scopeContext Scope

func (c *scopeContext) Deadline() (time.Time, bool) { return c.mark.Deadline() }
func (c *scopeContext) Done() <-chan struct{}       { return c.mark.Done() }
func (c *scopeContext) Err() error                  { return c.mark.Err() }

// String keeps fmt from reading the fields, which other goroutines write.
func (c *scopeContext) String() string { return "tailprof request " + c.request.ID() }

func (c *scopeContext) Value(key any) any {
	if key == (scopeKey{}) {
		return (*Scope)(c)
	}
	return c.mark.Value(key)
}

// Enter marks the calling goroutine as the request's. before is the context that
// the goroutine has run in so far.
func (r *Request) Enter(before context.Context) label.Saved { return r.root.mark.Apply(before) }

// Handle calls handler. Its frame tells the handler's stack from its children's,
// since snapshots have no goroutine ids.
//
//go:noinline
func Handle(handler func()) { handler() }

// HandlePC returns the program counter that Handle leaves on a stack.
var HandlePC = sync.OnceValue(func() uintptr {
	var pc [1]uintptr
	Handle(func() { runtime.Callers(2, pc[:]) })
	return pc[0]
})
