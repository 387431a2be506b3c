package engine

// Handle is what the public Profiler embeds. It has no exported method, so the
// engine is no part of the API, and yet tailprof's other packages reach it by Of.
type Handle struct{ e *Engine }

// NewHandle returns the handle of e.
func NewHandle(e *Engine) Handle { return Handle{e} }

func (h Handle) engine() *Engine { return h.e }

// Of returns the engine of a profiler, or nil if that is switched off.
func Of[P interface{ engine() *Engine }](profiler *P) *Engine {
	if profiler == nil {
		return nil
	}
	return (*profiler).engine()
}
