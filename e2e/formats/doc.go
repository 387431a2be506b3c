// Package formats checks tailprof's output against other projects' own definitions.
package formats
