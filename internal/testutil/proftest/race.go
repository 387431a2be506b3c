//go:build race

package proftest

// Race reports whether the race detector is on, which makes everything dearer.
const Race = true
