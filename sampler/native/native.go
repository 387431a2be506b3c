// Package native shows what C, C++ and Rust code was doing in a slow request.
//
//	prof, err := tailprof.New(tailprof.Config{Native: native.New(native.Config{})})
//
// With that, the native frames of a request's cgo calls appear under its Go
// stack. A thread that native code started appears once it is attached, with
// [AttachThread] from Go or with a [Handle] from C.
//
// It works on Linux amd64. Elsewhere it builds and does nothing, and the
// profiler's status page says what is missing.
package native

import (
	"context"
	"fmt"
	"slices"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/nativehook"
	"github.com/tailprof/tailprof/internal/sampler/native"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/sampler"
)

// Config configures native stacks. Its zero value shows every frame.
type Config struct {
	// Blocklist names libraries whose frames are hidden, such as "libc",
	// "libgcc", "pthread" and "vdso". Their time goes to their callers.
	//
	// An entry is the beginning of a file's name up to the end of a word, in
	// either case, with or without "lib": "libc" hides libc.so.6 but not
	// libcrypto.so.3.
	Blocklist []string
}

// New returns the value for the Native field of a profiler's or a guard's
// configuration. It installs nothing: a signal handler is in place only from
// the start of the first of those until the close of the last.
func New(config Config) *sampler.Native {
	blocklist := slices.Clone(config.Blocklist)
	n := new(sampler.Native)
	nativehook.Install(n, func(set *stats.Set) nativehook.Source { return native.Open(set, blocklist) })
	return n
}

// AttachThread counts a thread of this process, by the id that gettid gives it,
// as working for the request in ctx. That lasts until detach is called, the
// request ends or the thread exits. A request takes at most 64 threads at once.
//
// It fails if the process has no such thread, and does nothing if ctx belongs
// to no running request. Detach is never nil; any goroutine may call it, and
// more than once.
func AttachThread(ctx context.Context, id int) (detach func(), err error) {
	return attach(request.From(ctx), id)
}

func attach(req *request.Request, id int) (detach func(), err error) {
	if req.Ended() {
		return func() {}, nil
	}
	thread, err := native.Attach(id)
	if err != nil {
		return func() {}, fmt.Errorf("tailprof: attach thread: %w", err)
	}
	remove := req.AttachThread(thread)
	return func() {
		thread.End()
		remove()
	}, nil
}
