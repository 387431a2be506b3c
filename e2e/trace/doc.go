// Package trace checks tailprof against Go's own reader of execution traces. It is
// here so that the root module does not require golang.org/x/exp.
package trace
