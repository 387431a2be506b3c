package report

import "time"

// Call is a request's like uses of something outside the process: statements,
// commands or outgoing requests. Its texts are untrusted.
type Call struct {
	Kind   string // "sql", "http", "grpc", "redis", or the application's own
	Target string // such as a host and port, or a database's name
	What   string // such as a statement without its literals

	Count, Errors  int
	Total, Longest time.Duration // parallel calls all count, so Total can exceed the request's duration

	// Spans are the calls one by one, in order of their start. Past a cap they
	// are fewer than Count.
	Spans []CallSpan
	// Profile is where the callee says that its own profile of a call is.
	Profile string
}

// CallSpan is the time of one call.
type CallSpan struct {
	Start, End time.Duration
	Goroutine  uint64 // that began it
}
