// Package e2etest tests the timeline through tailprof's public API.
package e2etest
