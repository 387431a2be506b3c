package sampler

import (
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/sampler/snapshot"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// tick takes one snapshot, which stands for weight.
func (g *Guard) tick(sieve *sieve, weight, unobserved time.Duration) {
	var (
		seen       []RawSample
		calls      []nativehook.Call
		callers    []int // indexes into seen
		running    int64
		unknownInC int64 // goroutines that may be computing or waiting there
	)
	err := snapshot.Take(g.marker, func(goroutine snapshot.Goroutine) {
		kind := sieve.kindOf(goroutine.PCs)
		if kind.ours {
			return
		}
		if kind.state == report.Running {
			running += int64(goroutine.Count)
		}
		if kind.blocked || g.token != 0 && goroutine.Token != g.token || g.config.OnCPU && kind.state == report.Blocked {
			return
		}
		if kind.inC {
			unknownInC += int64(goroutine.Count)
		}
		if kind.inC && g.native != nil {
			calls, callers = append(calls, nativehook.Call{Labels: goroutine.Labels, PCs: goroutine.PCs}), append(callers, len(seen))
		}
		seen = append(seen, RawSample{PCs: goroutine.PCs, State: kind.state, Count: int64(goroutine.Count)})
	})
	if len(calls) > 0 {
		g.native.Sample(calls, nil)
	}
	for i, call := range calls {
		s := &seen[callers[i]]
		s.native = call.Stack
		if call.State != "" {
			s.State = call.State
			unknownInC -= s.Count
		}
		if s.State == report.Running {
			running += s.Count
		}
	}

	each := weight
	if procs := int64(runtime.GOMAXPROCS(0)); g.config.OnCPU && running > procs {
		each = time.Duration(int64(weight) * procs / running)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	t := &g.tally
	if t.unobserved += unobserved; err != nil {
		t.unobserved, t.failure = t.unobserved+weight, err
		return
	}
	t.ticks++
	if g.config.OnCPU {
		t.unseenInC += weight * time.Duration(unknownInC)
	}
	for _, s := range seen {
		if !g.config.OnCPU || s.State == report.Running || s.State == report.GC {
			s.Time = each * time.Duration(s.Count)
			t.add(s)
		}
	}
}

// sieve remembers what it found out about each Go stack, since most goroutines
// are where they were in the last snapshot. Only the sampling goroutine uses it.
type sieve struct {
	blocklist []string
	limit     int
	kinds     map[string]stackKind
	key       []byte
}

type stackKind struct {
	state   report.State
	inC     bool
	blocked bool // by the blocklist
	ours    bool // a guard's own goroutine
}

func newSieve(c Config) *sieve {
	return &sieve{blocklist: c.Blocklist, limit: c.MaxStacks, kinds: map[string]stackKind{}}
}

func (s *sieve) kindOf(pcs []uintptr) stackKind {
	s.key = appendPCs(s.key[:0], pcs)
	kind, ok := s.kinds[string(s.key)]
	if ok {
		return kind
	}
	frames := stack.Frames(pcs)
	kind = stackKind{
		state:   stack.State(frames),
		inC:     frames[len(frames)-1].Func == "runtime.cgocall",
		blocked: blocks(s.blocklist, frames),
		ours:    slices.ContainsFunc(frames, func(f *report.Frame) bool { return strings.HasPrefix(f.Func, samplingGoroutine) }),
	}
	if len(s.kinds) >= s.limit {
		clear(s.kinds)
	}
	s.kinds[string(s.key)] = kind
	return kind
}

const samplingGoroutine = "github.com/tailprof/tailprof/sampler.(*Guard).run"

func blocks(blocklist []string, frames report.Stack) bool {
	return slices.ContainsFunc(blocklist, func(part string) bool {
		return slices.ContainsFunc(frames, func(f *report.Frame) bool {
			return strings.Contains(f.Func, part) || strings.Contains(f.Module, part)
		})
	})
}
