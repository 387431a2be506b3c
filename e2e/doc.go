// Package e2e holds the tests and benchmarks that need heavy dependencies.
package e2e
