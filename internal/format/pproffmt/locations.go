package pproffmt

import (
	"github.com/google/pprof/profile"

	"github.com/tailprof/tailprof/report"
)

// locations fills a profile's tables of mappings, functions and locations.
type locations struct {
	p         *profile.Profile
	functions map[[2]string]*profile.Function
	modules   map[[2]string]*profile.Mapping
	byPointer map[*report.Frame]*callSite
	byValue   map[report.Frame]*callSite
}

// callSite is a frame together with the frames inlined into it so far: what
// pprof calls a location.
type callSite struct {
	inlined  map[report.Frame]*callSite
	location *profile.Location // nil until a stack needs it
}

func newLocations(p *profile.Profile, frames int) *locations {
	// pprof takes the first mapping for the program, and looks for the binary
	// unless that is marked as named already.
	p.Mapping = []*profile.Mapping{{ID: 1, HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true}}
	return &locations{
		p:         p,
		functions: make(map[[2]string]*profile.Function, frames),
		modules:   map[[2]string]*profile.Mapping{{}: p.Mapping[0]},
		byPointer: make(map[*report.Frame]*callSite, frames),
		byValue:   make(map[report.Frame]*callSite, frames),
	}
}

// of returns the locations of a stack, innermost first.
func (l *locations) of(stack report.Stack) []*profile.Location {
	found := make([]*profile.Location, 0, len(stack))
	for end := len(stack); end > 0; {
		start := end - 1
		for start > 0 && inlinedInto(stack[start], stack[start-1]) {
			start--
		}
		found = append(found, l.location(stack[start:end]))
		end = start
	}
	return found
}

func inlinedInto(f, caller *report.Frame) bool {
	return f.Inlined && f.Func != "" && caller.Func != "" && f.Module == caller.Module
}

func (l *locations) location(frames report.Stack) *profile.Location {
	outer := frames[0]
	site := l.byPointer[outer]
	if site == nil {
		site = siteIn(l.byValue, outer)
		l.byPointer[outer] = site
	}
	for _, f := range frames[1:] {
		if site.inlined == nil {
			site.inlined = map[report.Frame]*callSite{}
		}
		site = siteIn(site.inlined, f)
	}
	if site.location == nil {
		loc := &profile.Location{ID: uint64(len(l.p.Location) + 1), Mapping: l.module(outer), Address: outer.Offset}
		for i := len(frames) - 1; i >= 0 && outer.Func != ""; i-- {
			loc.Line = append(loc.Line, profile.Line{Function: l.function(frames[i]), Line: int64(frames[i].Line)})
		}
		l.p.Location = append(l.p.Location, loc)
		site.location = loc
	}
	return site.location
}

func siteIn(sites map[report.Frame]*callSite, f *report.Frame) *callSite {
	site := sites[*f]
	if site == nil {
		site = &callSite{}
		sites[*f] = site
	}
	return site
}

func (l *locations) function(f *report.Frame) *profile.Function {
	key := [2]string{f.Func, f.File}
	fn := l.functions[key]
	if fn == nil {
		// A system name equal to the name would make pprof "demangle" it, and
		// cut out whatever stands in brackets.
		fn = &profile.Function{ID: uint64(len(l.p.Function) + 1), Name: f.Func, Filename: f.File}
		l.p.Function = append(l.p.Function, fn)
		l.functions[key] = fn
	}
	return fn
}

const (
	pageSize = 1 << 12
	// moduleSpacing keeps the made-up address ranges of modules apart.
	moduleSpacing = 1 << 40
)

// module returns the mapping of f, and widens it to hold f. Until placeModules,
// a native mapping's Offset and Limit are its lowest and highest file offsets.
func (l *locations) module(f *report.Frame) *profile.Mapping {
	key := [2]string{f.Module, f.BuildID}
	m := l.modules[key]
	if m == nil {
		m = &profile.Mapping{ID: uint64(len(l.p.Mapping) + 1), File: f.Module, BuildID: f.BuildID, Offset: f.Offset, HasFunctions: true}
		l.p.Mapping = append(l.p.Mapping, m)
		l.modules[key] = m
	}
	if m.ID > 1 {
		m.Offset, m.Limit = min(m.Offset, f.Offset), max(m.Limit, f.Offset)
		m.HasFunctions = m.HasFunctions && f.Func != ""
	}
	return m
}

// placeModules turns file offsets into addresses. Each mapping starts at the
// page of its lowest offset, not at 0, because pprof finds the ELF segment of
// an address by the mapping's offset.
func (l *locations) placeModules() {
	for _, m := range l.p.Mapping[1:] {
		m.Offset &^= pageSize - 1
		m.Start = m.ID*moduleSpacing + m.Offset
		m.Limit = m.ID*moduleSpacing + (m.Limit | (pageSize - 1)) + 1
	}
	for _, loc := range l.p.Location {
		loc.Address += loc.Mapping.Start - loc.Mapping.Offset
	}
}
