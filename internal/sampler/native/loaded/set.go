// Package loaded knows which library is at which address. It never asks the
// dynamic linker, whose lock a stuck thread may hold.
package loaded

import (
	"os"
	"runtime"
	"slices"
	"sort"
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/sampler/native/names"
	"github.com/tailprof/tailprof/internal/sampler/native/unwind"
)

// A stack with a bad address asks for the maps again at every sample. They are
// read at most a twentieth of the time, but always after maxRest.
const restFactor, maxRest = 20, 100 * time.Millisecond

// Set is the code of this process. It is not safe for concurrent use.
type Set struct {
	Memory unwind.Memory
	// Unloads counts the modules that were found to be gone.
	Unloads int

	modules   []*module // by address
	round     int
	restUntil clock.Time
}

// Recheck makes the set look again, at its next use of each module, whether
// dlclose has removed it.
func (s *Set) Recheck() { s.round++ }

// Find implements [unwind.Code].
func (s *Set) Find(pc uint64) (*unwind.Table, bool) {
	m := s.known(pc)
	if m == nil && s.refresh() {
		m = s.known(pc)
	}
	if m == nil {
		return nil, false
	}
	if m.tableAt != 0 {
		m.table, _ = unwind.NewTable(s.Memory, m.tableAt)
		m.tableAt = 0
	}
	return m.table, true
}

// Foreign implements [unwind.Code].
func (*Set) Foreign(pc uint64) bool { return runtime.FuncForPC(uintptr(pc)) != nil }

// Locate returns the module of an address that Find found, or nil, and its
// offset in the module's file.
func (s *Set) Locate(pc uint64) (*names.Identity, uint64) {
	m := s.known(pc)
	if m == nil {
		return nil, 0
	}
	return &m.Identity, pc - m.start + m.offset
}

func (s *Set) known(pc uint64) *module {
	i := sort.Search(len(s.modules), func(i int) bool { return s.modules[i].end > pc })
	if i == len(s.modules) || pc < s.modules[i].start {
		return nil
	}
	m := s.modules[i]
	if m.checked != s.round && !m.stillLoaded(s.Memory) {
		s.modules = slices.Delete(s.modules, i, i+1)
		s.Unloads++
		return nil
	}
	m.checked = s.round
	return m
}

func (s *Set) refresh() bool {
	start := clock.Now()
	if start < s.restUntil {
		return false
	}
	text, _ := os.ReadFile("/proc/self/maps")
	old := map[mapping]*module{}
	for _, m := range s.modules {
		old[m.mapping] = m
	}
	s.modules = nil
	for _, mapping := range parseMaps(string(text)) {
		m := old[mapping]
		if m == nil || m.Signature == "" {
			m = &module{mapping: mapping, checked: s.round}
			if !m.readHeaders(s.Memory) {
				continue
			}
		}
		s.modules = append(s.modules, m)
	}
	end := clock.Now()
	s.restUntil = end + min(restFactor*(end-start), maxRest)
	return true
}
