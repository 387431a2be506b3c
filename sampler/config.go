package sampler

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tailprof/tailprof/report"
)

const (
	defaultFrequency = 100
	maxFrequency     = 10_000
	defaultMaxCPU    = 0.1
	defaultMaxStacks = 10_000
)

// Config says what a guard samples. The zero value takes wall-clock samples of
// every goroutine 100 times a second.
type Config struct {
	// Frequency is the snapshots to take a second: 100 by default, and at most
	// 10,000. Fewer are taken where MaxCPU demands it or no CPU is free; each is
	// weighted by the time that really passed.
	Frequency int

	// OnCPU keeps only goroutines that are running. If more of them are ready
	// to run than GOMAXPROCS allows, they share the time. A call into C counts
	// only with Native set, since it may as well be waiting.
	OnCPU bool

	// Blocklist drops each sample that has one of these strings in the function
	// name, or the native library's path, of any of its frames, and a report's notes
	// say how much that was. A list of libraries to hide, such as pprof-rs's "libc",
	// "libgcc", "pthread" and "vdso", belongs in native.Config.Blocklist instead.
	Blocklist []string

	// Rewrite, if set, may change each sample of a report before equal ones are
	// merged: rename or remove frames, set a Group, or set Value to 0 to drop
	// it. The frames are copies. It runs on the goroutine that asks for the report.
	Rewrite func(*report.Sample)

	// Native continues the stacks of cgo calls into C.
	Native *Native

	// MaxCPU is the CPU time that sampling may take, in CPUs: 0.1 by default.
	// It holds over some seconds, not for each moment.
	MaxCPU float64

	// MaxStacks is a hard limit on the distinct stacks kept, of at most about
	// 1 KiB each without native frames: 10,000 by default. The time of further
	// ones is kept, under the frame "[other stacks]".
	MaxStacks int
}

// settled returns c with its defaults, or the first invalid field.
func (c Config) settled() (Config, error) {
	switch {
	case c.Frequency < 0 || c.Frequency > maxFrequency:
		return c, fmt.Errorf("sampler: Config.Frequency is %d; it must be from 1 to %d, or 0 for the default", c.Frequency, maxFrequency)
	case !(c.MaxCPU >= 0): // or NaN
		return c, fmt.Errorf("sampler: Config.MaxCPU is %v; it must be above 0, or 0 for the default", c.MaxCPU)
	case c.MaxStacks < 0:
		return c, fmt.Errorf("sampler: Config.MaxStacks is %d; it must be above 0, or 0 for the default", c.MaxStacks)
	case slices.Contains(c.Blocklist, ""):
		return c, errors.New("sampler: Config.Blocklist has an empty string, which would drop every sample")
	}
	c.Frequency = cmp.Or(c.Frequency, defaultFrequency)
	c.MaxCPU = min(cmp.Or(c.MaxCPU, defaultMaxCPU), 1) // one goroutine samples
	c.MaxStacks = cmp.Or(c.MaxStacks, defaultMaxStacks)
	c.Blocklist = slices.Clone(c.Blocklist)
	return c, nil
}
