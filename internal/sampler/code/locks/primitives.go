package locks

import "strings"

// mode is how a lock is taken.
type mode uint8

const (
	write mode = iota
	read
	send
	receive
	viaInterface // by a method that only the running program shows
)

// action is what a primitive does to the lock in its first argument.
type action uint8

const (
	none       action = iota
	take              // blocks until it has it
	try               // returns whether it took it
	takeOrFail        // blocks, and returns an error unless it took it
	release
	wait        // the slow path of a take that was inlined
	wake        // the slow path of a release that was inlined
	selectCases // takes one of the channels in an array
	deferClosure
	deferRecord // defers the closure in a record on the stack
	runDeferred
)

// primitive is a function whose effect is known, and not read from its code.
type primitive struct {
	action       action
	kind         Kind
	mode         mode
	offset       int64 // of what the argument points to, in the lock
	blocksOthers bool
}

func (p primitive) waits() bool {
	return p.action == take || p.action == takeOrFail || p.action == wait || p.action == selectCases
}

const weighted = "golang.org/x/sync/semaphore.(*Weighted)."

// An RWMutex begins with the Mutex that its writers take, so the two are one.
var primitives = map[string]primitive{
	"sync.(*Mutex).Lock":             {action: take},
	"sync.(*Mutex).TryLock":          {action: try},
	"sync.(*Mutex).Unlock":           {action: release},
	"internal/sync.(*Mutex).Lock":    {action: take},
	"internal/sync.(*Mutex).TryLock": {action: try},
	"internal/sync.(*Mutex).Unlock":  {action: release},
	"sync.(*RWMutex).Lock":           {action: take},
	"sync.(*RWMutex).TryLock":        {action: try},
	"sync.(*RWMutex).Unlock":         {action: release},
	"sync.(*RWMutex).RLock":          {action: take, mode: read},
	"sync.(*RWMutex).TryRLock":       {action: try, mode: read},
	"sync.(*RWMutex).RUnlock":        {action: release, mode: read},
	"sync.(*rlocker).Lock":           {action: take, mode: read},
	"sync.(*rlocker).Unlock":         {action: release, mode: read},

	"internal/sync.(*Mutex).lockSlow":       {action: wait},
	"internal/sync.runtime_SemacquireMutex": {action: wait, offset: mutexSema},
	"sync.runtime_SemacquireRWMutex":        {action: wait, offset: rwWriterSema, blocksOthers: true},
	"sync.runtime_SemacquireRWMutexR":       {action: wait, offset: rwReaderSema, mode: read},
	"internal/sync.(*Mutex).unlockSlow":     {action: wake},
	"sync.(*RWMutex).rUnlockSlow":           {action: wake, mode: read},

	weighted + "Acquire":    {action: takeOrFail, kind: Semaphore},
	weighted + "TryAcquire": {action: try, kind: Semaphore},
	weighted + "Release":    {action: release, kind: Semaphore},

	"runtime.chansend1":    {action: take, kind: Channel, mode: send},
	"runtime.chanrecv1":    {action: take, kind: Channel, mode: receive},
	"runtime.chanrecv2":    {action: take, kind: Channel, mode: receive},
	"runtime.selectnbsend": {action: try, kind: Channel, mode: send},
	"runtime.selectnbrecv": {action: try, kind: Channel, mode: receive},
	"runtime.selectgo":     {action: selectCases, kind: Channel},

	"runtime.deferproc":      {action: deferClosure},
	"runtime.deferprocStack": {action: deferRecord},
	"runtime.deferreturn":    {action: runDeferred},
}

// role is what a function's frame means for the frames around it.
type role uint8

const (
	ordinary    role = iota
	plumbing         // lies between the function that asks for a lock and the scheduler
	parksOnSema      // its argument is that of the wait that called it
	unwinds          // runs the deferred calls of the frames above it
	waitsOnCond
)

func roleOf(name string) role {
	switch {
	case name == "runtime.semacquire1":
		return parksOnSema
	case name == "runtime.gopanic", name == "runtime.Goexit":
		return unwinds
	case name == "sync.(*Cond).Wait":
		return waitsOnCond
	case primitives[name].action != none, packageOf(name) == "runtime", strings.HasPrefix(name, "internal/"):
		return plumbing
	}
	return ordinary
}

func packageOf(function string) string {
	function, _, _ = strings.Cut(function, "[")
	last := strings.LastIndexByte(function, '/') + 1
	name, _, _ := strings.Cut(function[last:], ".")
	return function[:last+len(name)]
}
