package generation

// move emits a goroutine's transition to a state.
func (r *Reader) move(t *thread, n uint32, to State, ev Event) {
	if n != 0 {
		g := &r.goroutines[n]
		ev.Goroutine, ev.From, ev.To, g.state = n, g.state, to, to
		r.emit(t, ev)
	}
}

// leave takes the thread's goroutine off it.
func (r *Reader) leave(t *thread, to State, ev Event) {
	r.move(t, t.running, to, ev)
	t.running = 0
}

// takeTurn returns the goroutine that an event starts or wakes, or 0 if its
// earlier events are yet to come.
func (r *Reader) takeTurn(t *thread, from State) uint32 {
	n := r.numberOf[t.args[0]]
	g := &r.goroutines[n]
	if g.state != from || g.turn+1 != t.args[1] {
		return 0
	}
	g.turn++
	return n
}

// apply emits what the thread's next event says, unless it is too early for that.
func (r *Reader) apply(t *thread) bool {
	args := &t.args
	switch t.kind {
	case evGoStatus, evGoStatusStack:
		r.status(t)
	case evGoCreate, evGoCreateBlocked, evGoCreateSyscall:
		r.create(t)
	case evGoStart:
		n := r.takeTurn(t, Runnable)
		if n == 0 {
			return false
		}
		t.running = n
		r.move(t, n, Running, Event{})
	case evGoUnblock:
		n := r.takeTurn(t, Waiting)
		r.move(t, n, Runnable, Event{Cause: t.running, CauseStack: args[2]})
		return n != 0
	case evGoSwitch, evGoSwitchDestroy:
		return r.switchCoroutine(t)
	case evGoStop:
		r.leave(t, Runnable, Event{Text: args[0], Stack: args[1]})
	case evGoBlock:
		r.leave(t, Waiting, Event{Text: args[0], Stack: args[1]})
	case evGoDestroy, evGoDestroySyscall:
		r.leave(t, Gone, Event{})
	case evSyscallBegin:
		r.move(t, t.running, Syscall, Event{Stack: args[1]})
	case evSyscallEnd:
		r.move(t, t.running, Running, Event{})
	case evSyscallBlocked:
		r.leave(t, Runnable, Event{})
	case evAssistBegin:
		r.emit(t, Event{Kind: AssistBegin, Goroutine: t.running, Stack: args[0]})
	case evAssistActive:
		r.emit(t, Event{Kind: AssistActive, Goroutine: r.numberOf[args[0]]})
	case evAssistEnd:
		r.emit(t, Event{Kind: AssistEnd, Goroutine: t.running})
	case evSTWBegin:
		r.emit(t, Event{Kind: WorldStopping, Text: args[0]})
	case evSTWEnd:
		r.emit(t, Event{Kind: WorldStarted})
	case evGCBegin:
		r.emit(t, Event{Kind: Collection})
	case evUserLog:
		r.emit(t, Event{Kind: Log, Text: args[1], Message: args[2]})
	}
	return true
}

func (r *Reader) status(t *thread) {
	n, state := r.number(t.args[0]), State(min(t.args[2], uint64(Gone)))
	var ev Event
	if t.kind == evGoStatusStack {
		ev.Stack = t.args[3]
	}
	if state == Running || state == Syscall {
		t.running = n
	}
	if r.goroutines[n].state == Unknown {
		r.move(t, n, state, ev)
	}
}

func (r *Reader) create(t *thread) {
	n := r.number(t.args[0])
	r.goroutines[n] = goroutine{id: t.args[0], state: Gone}
	switch ev := (Event{Stack: t.args[1], Cause: t.running, CauseStack: t.args[2]}); t.kind {
	case evGoCreate:
		r.move(t, n, Runnable, ev)
	case evGoCreateBlocked:
		r.move(t, n, Waiting, ev)
	default: // a C thread calls into Go
		t.running = n
		r.move(t, n, Syscall, Event{})
	}
}

func (r *Reader) switchCoroutine(t *thread) bool {
	next := r.takeTurn(t, Waiting)
	if next == 0 {
		return false
	}
	r.move(t, next, Runnable, Event{Cause: t.running})
	if t.kind == evGoSwitch {
		r.leave(t, Waiting, Event{})
	} else {
		r.leave(t, Gone, Event{})
	}
	t.running = next
	r.move(t, next, Running, Event{})
	return true
}
