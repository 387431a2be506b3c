// Incidents plays incidents against a service that times itself, and prints how
// often tailprof's verdicts were right, wrong and silent, as a Markdown table.
//
//	go run ./cmd/incidents [-scenes regexp] [-for 15s] [-idle 10000] [-timeline=false] [-v]
//
// Each scene has a service process of its own, with two CPUs and the default
// budget. The load and the backends stay in this process, on loopback. A victim
// is a slow request that lost two thirds of its time to the planted fault, by the
// service's own clock. The command fails if a scene has too few of them.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/tailprof/tailprof/e2e/cmd/incidents/scene"
)

type options struct {
	scenes   string
	length   time.Duration
	idle     int
	timeline bool
	verbose  bool
}

func main() {
	serveIfAsked()
	var o options
	flag.StringVar(&o.scenes, "scenes", "", "play only the scenes whose names match this `regexp`")
	flag.DurationVar(&o.length, "for", 15*time.Second, "how long each incident lasts; at least 3s")
	flag.IntVar(&o.idle, "idle", 0, "idle `goroutines` in the service, such as 10000")
	flag.BoolVar(&o.timeline, "timeline", true, "let the recorder run, as by default")
	flag.BoolVar(&o.verbose, "v", false, "show an example verdict of each mark")
	list := flag.Bool("list", false, "list the scenes")
	flag.Parse()
	if *list {
		for _, sc := range scene.All {
			fmt.Printf("%-15s %s\n", sc.Name, sc.Title)
		}
	} else if err := run(os.Stdout, o); err != nil {
		fmt.Fprintln(os.Stderr, "incidents:", err)
		os.Exit(1)
	}
}

func run(out io.Writer, o options) error {
	chosen, err := regexp.Compile(o.scenes)
	if err != nil {
		return fmt.Errorf("-scenes: %w", err)
	}
	scenes := slices.DeleteFunc(slices.Clone(scene.All), func(sc scene.Scene) bool { return !chosen.MatchString(sc.Name) })
	if len(scenes) == 0 {
		return fmt.Errorf("no scene matches %q; -list shows them", o.scenes)
	}
	if o.length < 3*time.Second {
		return errors.New("-for must be at least 3s")
	}
	var all []row
	var failures []error
	printHeader(out)
	for _, sc := range scenes {
		rows, err := play(sc, o)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", sc.Name, err))
		}
		for _, r := range rows {
			r.print(out)
		}
		all = append(all, rows...)
	}
	if o.verbose {
		for _, r := range all {
			r.printExamples(out)
		}
	}
	return errors.Join(failures...)
}
