// Overhead measures what tailprof and its peers cost a server, and how much of a
// slow request each can explain. It prints Markdown.
//
// Runs made one after another differ too much on a shared machine. So each
// measurement is a pair: a bare server and a profiled one, as two processes at the
// same time, under the same open-loop load on loopback. The subject "bare" is the
// control, which shows the method's noise. Run nothing else meanwhile.
//
//	go run ./cmd/overhead                                  # everything, about 25 minutes
//	go run ./cmd/overhead -scenarios incident -subjects tailprof -reps 1 -seconds 10 -idle 10000
//	go run ./cmd/overhead -scenarios slow -subjects tailprof -reps 1 -cpuprofile /tmp/cpu
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

func main() {
	serveIfChild()
	if err := run(os.Args[1:], os.Stdout, os.Stderr); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "overhead:", err)
		os.Exit(1)
	}
}

type options struct {
	scenarios      []scenario
	subjects       []string // nil: each scenario's own
	seconds        int      // 0: each scenario's own
	idle           *int     // nil: each scenario's own
	warmUp         time.Duration
	reps, peerReps int
	profiles       string
	figures        bool
}

func parse(args []string, log io.Writer) (*options, error) {
	o := &options{scenarios: scenarios}
	flags := flag.NewFlagSet("overhead", flag.ContinueOnError)
	flags.SetOutput(log)
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	chosen := choice(flags, "scenarios", names, "all")
	measured := choice(flags, "subjects", slices.Sorted(maps.Keys(subjects)), "tailprof and bare, the peers in fast, fast-10k and explain, and least in fast and long")
	flags.IntVar(&o.seconds, "seconds", 0, "length of the measured window (default 8; 60 in crowd and the incidents, 4 in explain)")
	flags.Func("idle", "this `number` of idle goroutines, in place of each scenario's own", func(text string) error {
		n, err := strconv.ParseUint(text, 10, 20)
		o.idle = new(int(n))
		return err
	})
	flags.DurationVar(&o.warmUp, "warmup", 2*time.Second, "load before the window")
	flags.IntVar(&o.reps, "reps", 5, "pairs for tailprof; crowd, incident-unwrapped and explain run once")
	flags.IntVar(&o.peerReps, "peer-reps", 2, "pairs for each peer and for the control")
	flags.StringVar(&o.profiles, "cpuprofile", "", "write both servers' CPU profiles of each window into this `directory`, for pprof -diff_base")
	flags.BoolVar(&o.figures, "figures", false, "after each pair, log how tailprof's /status changed in the window")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 || o.seconds < 0 || o.warmUp < 0 || o.reps < 1 || o.peerReps < 1 {
		return nil, errors.New("want flags only, times that are not negative, and at least one repetition")
	}
	if o.subjects = *measured; *chosen != nil {
		o.scenarios = slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return !slices.Contains(*chosen, s.name) })
	}
	if o.profiles == "" {
		return o, nil
	}
	if o.subjects == nil || slices.Contains(o.subjects, cpuLabels) {
		return nil, errors.New("a process has one CPU profiler, so -cpuprofile needs -subjects without " + cpuLabels)
	}
	return o, os.MkdirAll(o.profiles, 0o755)
}

// choice defines a flag that is a list of known names.
func choice(flags *flag.FlagSet, name string, known []string, absent string) *[]string {
	var chosen []string
	flags.Func(name, fmt.Sprintf("`list` from %s (default %s)", strings.Join(known, ","), absent), func(list string) error {
		for word := range strings.SplitSeq(strings.ToLower(list), ",") {
			if word = strings.TrimSpace(word); !slices.Contains(known, word) {
				return fmt.Errorf("%q is not one of %s", word, strings.Join(known, ", "))
			}
			chosen = append(chosen, word)
		}
		return nil
	})
	return &chosen
}

func run(args []string, out, log io.Writer) error {
	o, err := parse(args, log)
	if err != nil {
		return err
	}
	var rows []row
	// A failure late in a long run should not lose the rest.
	defer func() { writeTables(out, rows) }()
	for _, s := range o.scenarios {
		if o.seconds > 0 {
			s.seconds = o.seconds
		}
		if o.idle != nil {
			s.idle, s.title = *o.idle, fmt.Sprintf("%s, %d idle goroutines", s.name, *o.idle)
		}
		for _, subject := range o.subjectsOf(s) {
			r := row{scenario: s, subject: subject}
			for rep := range o.repsOf(s, subject) {
				p, err := measure(o, s, subject, rep)
				if err != nil {
					return fmt.Errorf("%s with %s: %w", s.name, subject, err)
				}
				fmt.Fprintf(log, "%s, %s, pair %d: CPU %.3f, p99 %.3f, heap %+.1f MiB\n", s.name, subject, rep+1, p.cpuRatio(), p.p99Ratio(), p.heapHeld())
				if o.figures {
					writeFigures(log, p)
				}
				r.pairs = append(r.pairs, p)
			}
			rows = append(rows, r)
		}
	}
	return nil
}

func (o *options) subjectsOf(s scenario) []string {
	if o.subjects != nil {
		return o.subjects
	}
	return s.subjects
}

func (o *options) repsOf(s scenario, subject string) int {
	switch {
	case s.once:
		return 1
	case subject == ours:
		return o.reps
	}
	return o.peerReps
}
