package request

import "runtime"

// NoteEntry notes the function that the handler's goroutine began with. For a
// handler that does not run under Handle, that tells its stack from its children's.
func (r *Request) NoteEntry() {
	var pcs [128]uintptr
	if n := runtime.Callers(0, pcs[:]); n < len(pcs) {
		r.update(func() { r.more().entry = entryOf(pcs[:n]) })
	}
}

// HasEntry reports whether a stack begins with the function that NoteEntry noted.
func (r *Request) HasEntry(pcs []uintptr) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.detail != nil && r.detail.entry != 0 && r.detail.entry == entryOf(pcs)
}

func entryOf(pcs []uintptr) uintptr {
	if len(pcs) < 2 {
		return 0
	}
	if f := runtime.FuncForPC(pcs[len(pcs)-2] - 1); f != nil { // the last is runtime.goexit
		return f.Entry()
	}
	return 0
}
