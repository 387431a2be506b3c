package pgxprof

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tailprof/tailprof/internal/request/calls"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/request/sqltext"
	"github.com/tailprof/tailprof/report"
)

// session is a row of chainQuery.
type session struct {
	PID         uint32
	Blockers    []uint32
	WaitEvent   string
	Application string
	State       string
	Query       string  // with its literals
	Seconds     float64 // since its transaction began
}

// sessions is one answer, by pid.
type sessions map[uint32]*session

// hiddenQuery is what the server gives for a session of another role.
const hiddenQuery = "<insufficient privilege>"

// maxHeads caps the holders of one lock, as when many share it.
const maxHeads = 8

// lock names what a blocked session waits for.
func (s *session) lock() string {
	switch s.WaitEvent {
	case "transactionid", "tuple":
		return "a row lock"
	case "relation":
		return "a table lock"
	case "advisory":
		return "an advisory lock"
	}
	return "a lock"
}

// heads returns the sessions that block pid, directly or not, and are not blocked
// themselves. Where the chain is a circle, it returns the direct blockers.
func (all sessions) heads(pid uint32) (heads []*session, deadlock bool) {
	queue, visited := []uint32{pid}, map[uint32]bool{pid: true}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, next := range all[queue[0]].Blockers {
			s := all[next]
			switch deadlock = deadlock || next == pid; {
			case s == nil || visited[next]:
			case len(s.Blockers) == 0:
				heads = append(heads, s)
			default:
				queue = append(queue, next)
			}
			visited[next] = true
		}
	}
	if len(heads) > 0 || !deadlock {
		return heads, false
	}
	for _, next := range all[pid].Blockers {
		if s := all[next]; s != nil {
			heads = append(heads, s)
		}
	}
	return heads, true
}

// holders describes the heads of pid's chain, the oldest transaction first.
// pid's statement has run for the time waited.
func (all sessions) holders(pid uint32, server string, waited time.Duration) (holders []evidence.Holder) {
	heads, deadlock := all.heads(pid)
	slices.SortStableFunc(heads, func(a, b *session) int { return cmp.Compare(b.Seconds, a.Seconds) })
	for _, s := range heads[:min(len(heads), maxHeads)] {
		// A lock lasts no longer than its transaction, but an advisory one can stay
		// with a connection that has gone back to its pool.
		lockAge := s.age()
		if all[pid].WaitEvent == "advisory" {
			lockAge = max(lockAge, waited)
		}
		h := s.holder(server, lockAge)
		h.Deadlock = deadlock
		holders = append(holders, h)
	}
	return holders
}

// holder names one of our requests only if it has had the connection for about as
// long as the lock has been there.
func (s *session) holder(server string, lockAge time.Duration) evidence.Holder {
	if c, ok := backends.Load(backend{server, s.PID}); ok {
		if h, ok := c.(*conn).holder(); ok && h.Longest+checkEvery >= lockAge {
			return h
		}
	}
	if s.PID == 0 {
		return evidence.Holder{Name: "a prepared transaction", Session: "see pg_prepared_xacts", Units: 1}
	}
	h := evidence.Holder{Name: cmp.Or(s.Application, "another session"), Session: fmt.Sprint("pid ", s.PID), Units: 1, Longest: s.age()}
	if s.State != "" {
		h.Session += ", " + s.State
	}
	if s.Query != "" && s.Query != hiddenQuery {
		h.Call = &report.Call{Kind: calls.SQL, What: sqltext.Scrub(s.Query, sqltext.PostgreSQL)}
	}
	return h
}

func (s *session) age() time.Duration { return time.Duration(s.Seconds * float64(time.Second)) }

// describe is the status of a watch that got this answer.
func (all sessions) describe() string {
	for _, s := range all {
		if s.Query == hiddenQuery {
			return "the server answers, but shows other roles' statements only to members of pg_read_all_stats"
		}
	}
	return "the server answered the last question"
}
