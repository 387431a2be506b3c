package store

import (
	"fmt"
	"slices"
)

const maxWarnings = 5

// Warnings collects the first few warnings of a query, and counts the rest.
type Warnings struct {
	first []string
	more  int
}

// Add records a warning.
func (w *Warnings) Add(format string, args ...any) {
	if len(w.first) == maxWarnings {
		w.more++
		return
	}
	w.first = append(w.first, fmt.Sprintf(format, args...))
}

// List returns the warnings.
func (w *Warnings) List() []string {
	list := slices.Clone(w.first)
	if w.more > 0 {
		list = append(list, fmt.Sprintf("%d more files could not be read.", w.more))
	}
	return list
}
