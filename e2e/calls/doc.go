// Package calls tests the wrappers with a real driver and OpenTelemetry's libraries.
// It needs SQLite's headers:
//
//	go test -tags libsqlite3 ./calls
package calls
