package pgxprof

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/safe"
)

const (
	slowStatement = 100 * time.Millisecond // an older one is asked about
	checkEvery    = slowStatement / 2
	askEvery      = time.Second
	askTimeout    = 3 * time.Second // with connecting
	closeAfter    = 5 * time.Second // without a question
	pauseFor      = 30 * time.Second
	maxAsked      = 128 // statements in one question, the oldest first
)

// lockWatch asks the server who blocks a pool's slow statements. It is a timer that
// is set while a statement runs or its connection is open. All that a request does
// for it is to set that timer.
type lockWatch struct {
	pool  *pool
	armed atomic.Bool // check is due or running, and owns what follows

	server  server
	nextAsk clock.Time
	lastAsk clock.Time
}

func newLockWatch(p *pool, config *pgxpool.Config) *lockWatch {
	w := &lockWatch{pool: p, server: server{config: config}}
	w.status(true, "no statement has been slow yet")
	return w
}

func (w *lockWatch) status(on bool, why string) {
	request.SetSource("lock watch "+w.pool.name, on, safe.Clip(why, 300))
}

func (w *lockWatch) arm() {
	if !w.armed.Load() && w.armed.CompareAndSwap(false, true) {
		time.AfterFunc(slowStatement, w.check)
	}
}

func (w *lockWatch) check() {
	now := clock.Now()
	slow := slices.DeleteFunc(w.running(), func(s *statement) bool { return now-s.start < slowStatement })
	if len(slow) > 0 && now >= w.nextAsk {
		w.lastAsk, w.nextAsk = now, now+askEvery
		if err := safe.Call(func() error { return w.ask(slow) }); err != nil {
			w.nextAsk = clock.Now() + pauseFor
			w.server.close()
			w.status(false, reason(err))
		}
	}
	if now-w.lastAsk >= closeAfter {
		w.server.close()
	}
	if w.server.conn != nil || len(w.running()) > 0 {
		time.AfterFunc(checkEvery, w.check)
		return
	}
	// A statement that has just begun saw the watch as armed.
	if w.armed.Store(false); len(w.running()) > 0 {
		w.arm()
	}
}

// running leaves out the statements of requests that have ended, such as leaked rows.
func (w *lockWatch) running() (list []*statement) {
	for c := range w.pool.eachConn {
		if s := c.running.Load(); s != nil && !request.From(s).Ended() {
			list = append(list, s)
		}
	}
	return list
}

func (w *lockWatch) ask(slow []*statement) error {
	slices.SortFunc(slow, func(a, b *statement) int { return cmp.Compare(a.start, b.start) })
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	if err := w.server.connect(ctx); err != nil {
		return err
	}
	// A pid means nothing to another server.
	slow = slices.DeleteFunc(slow, func(s *statement) bool { return s.conn.backend.server != w.server.address })
	if len(slow) == 0 {
		return errOtherServer
	}
	slow = slow[:min(len(slow), maxAsked)]
	pids := make([]uint32, len(slow))
	for i, s := range slow {
		pids[i] = s.conn.backend.pid
	}
	all, err := w.server.sessions(ctx, pids)
	if err != nil {
		return err
	}
	now := clock.Now()
	for _, s := range slow {
		// Otherwise the answer may be about the connection's next statement.
		if pid := s.conn.backend.pid; s.conn.running.Load() == s && all[pid] != nil {
			s.saw(now, all[pid].lock(), all.holders(pid, w.server.address, now-s.start))
		}
	}
	w.status(true, all.describe())
	return nil
}

// sighting is a statement's state at one question. It stands for the time since the
// question before, or since the statement's start, and for the time until its end
// if no further question is due by then.
type sighting struct {
	at      clock.Time
	lock    string
	holders []evidence.Holder // none if it was not blocked
}

func (s *statement) saw(now clock.Time, lock string, holders []evidence.Holder) {
	seen, from := &sighting{now, lock, holders}, s.start
	if before := s.seen.Swap(seen); before != nil {
		from = before.at
	}
	// What happened during a pause is unknown.
	s.blocked(seen, evidence.Range{From: max(from, now-askEvery-askTimeout), To: now})
}

func (s *statement) endLockWait() {
	if seen := s.seen.Load(); seen != nil {
		s.blocked(seen, evidence.Range{From: seen.at, To: min(clock.Now(), seen.at+askEvery+2*checkEvery)})
	}
}

func (s *statement) blocked(seen *sighting, during evidence.Range) {
	if len(seen.holders) == 0 {
		return
	}
	holders := slices.Clone(seen.holders)
	for i := range holders {
		holders[i].Longest += during.To - seen.at
	}
	request.From(s).User().Blocked(s.conn.pool.name, seen.lock, during, holders...)
}
