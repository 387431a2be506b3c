package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
)

// tally counts what was done, and keeps the first error of each kind.
type tally struct {
	mu           sync.Mutex
	done, failed map[string]int
	first        []error
}

func newTally() *tally { return &tally{done: map[string]int{}, failed: map[string]int{}} }

func (t *tally) note(what string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.done[what]++; err != nil {
		if t.failed[what]++; t.failed[what] == 1 {
			t.first = append(t.first, fmt.Errorf("%s: %w", what, err))
		}
	}
}

func (t *tally) count(what string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.done[what]
}

// Write takes the profiler's error log, in which any line is a failure.
func (t *tally) Write(line []byte) (int, error) {
	t.note("errors logged", errors.New(string(line)))
	return len(line), nil
}

func (t *tally) err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return errors.Join(t.first...)
}

func (t *tally) write(w io.Writer, figures map[string]float64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fmt.Fprint(w, "\n| Activity | Times | Failed |\n| --- | --- | --- |\n")
	for _, what := range slices.Sorted(maps.Keys(t.done)) {
		fmt.Fprintf(w, "| %s | %d | %d |\n", what, t.done[what], t.failed[what])
	}
	var shown []string
	for _, name := range slices.Sorted(maps.Keys(figures)) {
		if figures[name] != 0 {
			shown = append(shown, fmt.Sprintf("%s %.7g", name, figures[name]))
		}
	}
	fmt.Fprintf(w, "\n/status at the end: %s.\n", strings.Join(shown, ", "))
}
