// Package grouping decides which requests belong together. A group has a folder
// of slow requests, an aggregate of them, and an aggregate of all its requests.
package grouping

// Request is what a [Func] may look at.
type Request struct {
	// Name is "GET /orders/{id}" for HTTP, the full method for gRPC, and the
	// given name for a job. With no route it is "GET (no route)".
	Name string
	// Method is the HTTP method ("OTHER" for an unknown one), "gRPC" or "job".
	Method string
	// Route is the router's pattern without its method, or empty.
	Route string
	// Path is the URL's path. The client chooses it, so it makes a poor key.
	Path string
	// Header returns the first value of an HTTP header or of gRPC metadata.
	// It is never nil.
	Header func(name string) string
}

// Func returns the key of a request's group. Any text is safe as a key. It is
// cut at 200 bytes, and keys past Config.MaxGroups go to the group "(overflow)".
//
// It runs on the request's goroutine: at the start for a provisional group, in
// case the request hangs, and again at the end. If it panics, the panic is
// logged and counted and the request is grouped by route.
type Func func(Request) string

// ByRoute groups by method and route, such as "GET /orders/{id}".
func ByRoute(r Request) string { return r.Name }

// ByMethod groups by method alone, such as "GET".
func ByMethod(r Request) string { return r.Method }
