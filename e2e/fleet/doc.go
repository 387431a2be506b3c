// Package fleet tests object storage against a real SeaweedFS, which it starts
// on loopback. The program weed must be on PATH.
package fleet
