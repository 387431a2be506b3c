// Command tailprof reads what the tailprof library saved, and profiles from
// other tools. Run it without arguments for its usage; docs/cli.md has the rest.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/tailprof/tailprof/internal/format"
	"github.com/tailprof/tailprof/internal/format/document"
)

func main() {
	os.Exit(run(context.Background(), os.Args[1:], streams{in: os.Stdin, out: os.Stdout, err: os.Stderr}))
}

type streams struct {
	in       io.Reader
	out, err io.Writer
	files    *format.Reader
}

func (s streams) warn(text string) {
	fmt.Fprintln(s.err, "tailprof: warning:", document.Printable(text))
}

func (s streams) warnAll(warnings []string) {
	for _, text := range warnings {
		s.warn(text)
	}
}

type command struct {
	name, operands, summary string
	least, most             int // operands; 0 for no most
	// prepare declares the command's flags, and returns what runs once they are set.
	prepare func(*flag.FlagSet) action
}

type action func(ctx context.Context, operands []string, s streams) error

var commands = []command{
	{"serve", "DIR|FILE|s3://BUCKET/PREFIX...", "browse saved requests and profiles, read-only", 1, 0, serveCommand},
	{"list", "DIR|FILE|s3://BUCKET/PREFIX...", "list saved slow requests, newest first", 1, 0, listCommand},
	{"incidents", "DIR|FILE|s3://BUCKET/PREFIX...", "list incidents and their culprits, newest first", 1, 0, incidentsCommand},
	{"show", "FILE | DIR|s3://BUCKET/PREFIX... ID", "print a profile; ID is a request id or a trace id", 1, 0, showCommand},
	{"diff", "A B", "show how profile B differs from profile A", 2, 2, diffCommand},
	{"convert", "-to FORMAT FILE...", "merge profiles and write them in another format", 1, 0, convertCommand},
}

// usageError is a mistake on the command line, as opposed to one in a file.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// run returns the exit status: 1 for a failure, and 2 for a wrong command line.
func run(ctx context.Context, args []string, s streams) int {
	if len(args) == 0 {
		usage(s.err)
		return 2
	}
	name := strings.ToLower(args[0])
	if help := strings.TrimLeft(name, "-"); help == "help" || help == "h" {
		if len(args) > 1 {
			return run(ctx, []string{args[1], "-h"}, s)
		}
		usage(s.out)
		return 0
	}
	for _, c := range commands {
		if c.name == name {
			return c.run(ctx, args[1:], s)
		}
	}
	fmt.Fprintf(s.err, "tailprof: there is no command %q\n\n", args[0])
	usage(s.err)
	return 2
}

func (c command) run(ctx context.Context, args []string, s streams) int {
	flags := flag.NewFlagSet(c.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	s.files = &format.Reader{Warn: s.warn}
	act := c.prepare(flags)
	if c.name != "list" && c.name != "incidents" {
		flags.Func("counts", "the `number` of counts on each line of folded stacks: 1, or 2 for a comparison (default: 2 if every line ends in two numbers)", func(text string) error {
			if s.files.FoldedCounts = slices.Index([]string{"1", "2"}, text) + 1; s.files.FoldedCounts == 0 {
				return errors.New("want 1 or 2")
			}
			return nil
		})
	}
	operands, err := parse(flags, args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprintf(s.out, "Usage: tailprof %s [flags] %s\n\nIt will %s.\n\n", c.name, c.operands, c.summary)
		flags.SetOutput(s.out)
		flags.PrintDefaults()
		return 0
	case err != nil:
		err = usageError{err}
	case len(operands) < c.least || c.most > 0 && len(operands) > c.most:
		err = usagef("%s takes %s", c.name, c.operands)
	default:
		err = act(ctx, operands, s)
	}
	if err == nil {
		return 0
	}
	fmt.Fprintln(s.err, "tailprof:", document.Printable(err.Error()))
	if errors.As(err, new(usageError)) {
		fmt.Fprintf(s.err, "Run 'tailprof %s -h' for its usage.\n", c.name)
		return 2
	}
	return 1
}

// parse also takes flags that come after operands, up to a "--".
func parse(flags *flag.FlagSet, args []string) (operands []string, err error) {
	for {
		if err := flags.Parse(args); err != nil {
			return nil, err
		}
		rest := flags.Args()
		if used := len(args) - len(rest); len(rest) == 0 || used > 0 && args[used-1] == "--" {
			return append(operands, rest...), nil
		}
		operands, args = append(operands, rest[0]), rest[1:]
	}
}

func usage(w io.Writer) {
	fmt.Fprint(w, "tailprof reads the profiles of slow requests.\n\nUsage:\n")
	for _, c := range commands {
		fmt.Fprintf(w, "  tailprof %s %s\n      %s\n", c.name, c.operands, c.summary)
	}
	fmt.Fprintf(w, `
A FILE is pprof, ssdump2, ssdump3 or folded stacks, gzipped or not; - is standard input.
A FORMAT is one of %s.
Run 'tailprof COMMAND -h' for a command's flags.
`, strings.Join(format.Names(), ", "))
}
