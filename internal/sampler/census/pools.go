package census

import (
	"database/sql"
	"net/http"
	"net/url"
	"reflect"
	"runtime/debug"
	"strings"
	"sync"
	"unsafe"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/sampler/code/locks"
)

// A pool has no Lock and Unlock to look for. But a goroutine in some of its
// functions holds a connection, and their receiver says of which pool.

// poolRole is what a function's frame says of a pool.
type poolRole struct {
	kind evidence.LockKind
	use  poolUse
	// hops is how many first fields lead from the receiver to the pool; -1 if the receiver does not tell.
	hops int
}

type poolUse uint8

const (
	holds   poolUse = iota // a connection, unless a frame below it waits
	waits                  // for a connection
	watches                // a transaction or rows, for the goroutine that started this one
)

// The receivers of these are live across a call, so they are in the frame.
var poolFuncs = map[string]poolRole{
	"database/sql.(*DB).conn":           {evidence.SQLPool, waits, 0},
	"database/sql.(*DB).exec":           {evidence.SQLPool, holds, 0},
	"database/sql.(*DB).query":          {evidence.SQLPool, holds, 0},
	"database/sql.(*DB).begin":          {evidence.SQLPool, holds, 0},
	"database/sql.(*DB).prepare":        {evidence.SQLPool, holds, 0},
	"database/sql.(*DB).pingDC":         {evidence.SQLPool, holds, -1},
	"database/sql.(*Conn).ExecContext":  {evidence.SQLPool, holds, 1},
	"database/sql.(*Conn).QueryContext": {evidence.SQLPool, holds, 1},
	"database/sql.(*Conn).Raw":          {evidence.SQLPool, holds, 1},
	"database/sql.(*Rows).nextLocked":   {evidence.SQLPool, holds, 2},
	"database/sql.resultFromStatement":  {evidence.SQLPool, holds, -1},
	"database/sql.rowsiFromStatement":   {evidence.SQLPool, holds, -1},
	"database/sql.(*Tx).awaitDone":      {evidence.SQLPool, watches, 1},
	"database/sql.(*Rows).awaitDone":    {evidence.SQLPool, watches, 2},

	"net/http.(*Transport).getConn":   {evidence.HTTPPool, waits, -1},
	"net/http.(*Transport).roundTrip": {evidence.HTTPPool, holds, 0},
	"net/http.(*bodyEOFSignal).Read":  {evidence.HTTPPool, holds, -1},

	"github.com/jackc/puddle/v2.(*Pool[...]).acquire":                 {evidence.PgxPool, waits, -1},
	"github.com/jackc/pgx/v5/pgconn.(*PgConn).peekMessage":            {evidence.PgxPool, holds, -1},
	"github.com/redis/go-redis/v9/internal/pool.(*ConnPool).waitTurn": {evidence.RedisPool, waits, -1},
	"github.com/redis/go-redis/v9/internal/pool.(*Conn).WithReader":   {evidence.RedisPool, holds, -1},
}

// poolOf returns the pool that a goroutine uses, and how; or a zero Lock.
func (t *Taker) poolOf(frames []locks.Frame) (pool evidence.Lock, use poolUse) {
	defer label.EndProbe(debug.SetPanicOnFault(true))
	for depth, f := range frames {
		role := t.codeAt(f.PC).pool
		switch {
		case role.kind == 0 || pool.Addr != 0:
			continue
		case pool.Kind == 0 || pool.Kind == evidence.PgxPool && role.kind == evidence.SQLPool: // pgx as a driver
			// Below the function that waits there is only a select, or a semaphore. Anything deeper is connecting.
			const deepestWait = 4
			if pool.Kind, use = role.kind, role.use; use == waits && (depth > deepestWait || role.kind == evidence.SQLPool && depth > 2) {
				use = holds
			}
		case pool.Kind != role.kind:
			continue
		}
		if role.hops >= 0 && f.FP != 0 {
			identify(&pool, f, role.hops)
		}
	}
	return pool, use
}

const word = unsafe.Sizeof(uintptr(0))

// identify sets the address and size of a pool from a method's frame. The caller's
// frame has a slot for each argument, just past the return address. Should a slot
// be stale, the address matches no waiter's, and the holder is missed.
func identify(pool *evidence.Lock, f locks.Frame, hops int) {
	addr := label.Peek[uintptr](f.FP + 2*word)
	for range hops {
		addr = label.Peek[uintptr](addr)
	}
	if pool.Kind == evidence.HTTPPool {
		u := label.Peek[uintptr](label.Peek[uintptr](f.FP+3*word) + unsafe.Offsetof(http.Request{}.URL))
		pool.Key, pool.Units = hostAt(u+unsafe.Offsetof(url.URL{}.Host)), int(label.Peek[uintptr](addr+unsafe.Offsetof(http.Transport{}.MaxConnsPerHost)))
	} else if limit := maxOpenOffset(); limit != 0 {
		pool.Units = int(label.Peek[uintptr](addr + limit))
	}
	pool.Addr = uint64(addr)
}

func hostAt(header uintptr) string {
	const longest = 260
	data, host := label.Peek[uintptr](header), make([]byte, min(label.Peek[uintptr](header+word), longest))
	for i := range host {
		host[i] = label.Peek[byte](data + uintptr(i))
	}
	return strings.ToValidUTF8(string(host), "?")
}

var maxOpenOffset = sync.OnceValue(func() uintptr {
	field, _ := reflect.TypeFor[sql.DB]().FieldByName("maxOpen")
	return field.Offset
})
