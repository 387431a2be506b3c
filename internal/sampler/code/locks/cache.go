package locks

import (
	"sync"

	"github.com/tailprof/tailprof/internal/sampler/code"
	"github.com/tailprof/tailprof/internal/sampler/code/flow"
	"github.com/tailprof/tailprof/internal/sampler/code/x86"
)

const (
	maxDepth        = 3        // of the calls whose effects count
	maxFunctionSize = 32 << 10 // bytes of code; larger functions are taken to use no lock
	maxEntries      = 1 << 15  // in the cache, which then starts anew
	// maxWork is the bytes of code that one question may have analyzed, at about a
	// microsecond each, besides the functions that it has begun. Then it goes
	// unanswered, and the next carries on from there.
	maxWork    = 6 << 10
	lookupWork = 10 // the work of naming a function
)

// cache keeps what is known of the program's code, which never changes.
type cache struct {
	mu        sync.Mutex
	functions map[uintptr]*function // by entry
	points    map[uintptr]point     // by PC
	calls     map[uintptr]*call     // by return address
	work      int
	current   activation // here so that it is not allocated
}

var program cache

func (c *cache) begin() *cache {
	c.mu.Lock()
	if c.work = 0; c.points == nil || len(c.functions)+len(c.points)+len(c.calls) > maxEntries {
		c.functions, c.points, c.calls = map[uintptr]*function{}, map[uintptr]point{}, map[uintptr]*call{}
	}
	return c
}

func (c *cache) end() {
	c.current.frames = nil
	c.mu.Unlock()
}

func (c *cache) overworked() bool { return c.work > maxWork }

// function is one function of the program. Its zero value is none.
type function struct {
	code.Func // End is set by size
	pkg       string
	standard  bool
	lockLike  bool // by its name
	role      role
	primitive primitive

	outline   *outline
	summaries map[scope]*summary
	sites     []siteFrom
	analyzed  bool // sites is set
}

var noFunction = &function{role: plumbing}

func (c *cache) functionAt(pc uintptr) *function {
	if f := c.functions[pc]; f != nil {
		return f
	}
	entry := code.EntryOf(pc)
	if entry == 0 {
		return noFunction
	}
	f := c.functions[entry]
	if f == nil {
		c.work += lookupWork
		whole := code.Func{Entry: entry}
		name := whole.Name()
		f = &function{Func: whole, pkg: packageOf(name), standard: whole.IsStandard(), lockLike: isLockLike(name), role: roleOf(name), primitive: primitives[name]}
		c.functions[entry] = f
	}
	return f
}

func (f *function) size() int {
	if f.End == 0 {
		f.Func, _ = code.FuncAt(f.Entry)
	}
	return int(f.End - f.Entry)
}

func (f *function) readable() bool {
	return f.Entry != 0 && f.size() <= maxFunctionSize && !f.IsAssembly()
}

func (c *cache) graphOf(f *function) *flow.Graph {
	if !f.readable() {
		return nil
	}
	c.work += f.size()
	return flow.Analyze(f.Entry, f.Text())
}

// point is what is known of one address in the code.
type point struct {
	*function
	*site        // nil if there is nothing to say
	read    bool // site is set
	inlined bool // the call before it was made by an inlined function
}

// pointAt may leave the site out, which takes reading the function.
func (c *cache) pointAt(pc uintptr) point {
	p, ok := c.points[pc]
	if !ok {
		p = point{function: c.functionAt(pc), inlined: len(code.NamesAt(pc-1)) > 1}
		c.points[pc] = p
	}
	return p
}

func (c *cache) pointWithSite(pc uintptr) point {
	p := c.pointAt(pc)
	if !p.read {
		p.site = siteAt(c.sitesOf(p.function), pc)
		p.read = p.analyzed
		c.points[pc] = p
	}
	return p
}

// call has the recipes for some values, while a function stands in one call.
type call struct {
	callee   uintptr                 // 0 if the call is indirect
	passed   [x86.NumRegs]flow.Value // to the callee
	received flow.Value              // the function's own first argument
}

func (c *cache) callAt(returnPC uintptr) *call {
	found := c.calls[returnPC]
	if found != nil {
		return found
	}
	found = &call{received: firstArgument}
	c.calls[returnPC] = found
	g := c.graphOf(c.functionAt(returnPC))
	if g == nil {
		return found
	}
	for _, b := range g.Blocks {
		if len(b.Code) == 0 || returnPC <= b.Code[0].PC || returnPC > b.Code[len(b.Code)-1].Next() {
			continue
		}
		g.Walk(b, func(in *flow.Inst, s *flow.State) {
			if in.IsCall() && in.Next() == returnPC {
				found.callee, found.received = in.Callee.Entry, s.Recipe(g.Blocks[0].Out.Regs[x86.AX])
				for r, v := range s.Regs {
					found.passed[r] = s.Recipe(v)
				}
			}
		})
	}
	return found
}
