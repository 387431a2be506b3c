// Package proc asks Linux about this process's own memory and threads, in ways
// that neither fault nor disturb a thread. It is empty on other platforms.
package proc
