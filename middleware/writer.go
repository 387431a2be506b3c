package middleware

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/felixge/httpsnoop"

	"github.com/tailprof/tailprof/internal/header/profilelink"
	"github.com/tailprof/tailprof/internal/label"
)

// The optional interfaces that all of net/http's writers have.
type (
	errorFlusher  interface{ FlushError() error }
	closeNotifier interface{ CloseNotify() <-chan bool }
	serverWriter  interface {
		http.Flusher
		errorFlusher
		closeNotifier
		io.StringWriter
		SetReadDeadline(time.Time) error
		SetWriteDeadline(time.Time) error
		EnableFullDuplex() error
	}
)

// The sets of them that its HTTP/1 and HTTP/2 writers have, and the mixtures that neither has.
type (
	http1Writer interface {
		serverWriter
		http.Hijacker
		io.ReaderFrom
	}
	http2Writer interface {
		serverWriter
		http.Pusher
	}
	pushingHijacker interface {
		http.Pusher
		http.Hijacker
	}
	pushingReader interface {
		http.Pusher
		io.ReaderFrom
	}
)

// watch returns a writer with the same optional interfaces as the server's, that
// notes the status and the opening of a stream. httpsnoop covers every set of
// interfaces, but takes some twenty allocations, so the two sets that net/http
// has get types of their own.
func (x *exchange) watch() http.ResponseWriter {
	w := (*watcher)(x)
	// One switch is one look-up, where each assertion would be another.
	switch x.writer.(type) {
	case pushingHijacker, pushingReader:
	case http1Writer:
		return http1Watcher{w}
	case http2Writer:
		return http2Watcher{w}
	}
	return w.snoop()
}

func (w *watcher) snoop() http.ResponseWriter {
	return httpsnoop.Wrap(w.writer, httpsnoop.Hooks{
		WriteHeader: func(httpsnoop.WriteHeaderFunc) httpsnoop.WriteHeaderFunc { return w.WriteHeader },
		Write:       func(httpsnoop.WriteFunc) httpsnoop.WriteFunc { return w.Write },
		WriteString: func(httpsnoop.WriteStringFunc) httpsnoop.WriteStringFunc { return w.WriteString },
		Flush:       func(httpsnoop.FlushFunc) httpsnoop.FlushFunc { return w.Flush },
		FlushError:  func(httpsnoop.FlushErrorFunc) httpsnoop.FlushErrorFunc { return w.FlushError },
		ReadFrom:    func(httpsnoop.ReadFromFunc) httpsnoop.ReadFromFunc { return http1Watcher{w}.ReadFrom },
		Hijack:      func(httpsnoop.HijackFunc) httpsnoop.HijackFunc { return http1Watcher{w}.Hijack },
	})
}

// A watcher's methods are reachable only where the server's writer has them too.
type (
	watcher      exchange
	http1Watcher struct{ *watcher }
	http2Watcher struct{ *watcher }
)

func (w *watcher) Unwrap() http.ResponseWriter { return w.writer }
func (w *watcher) Header() http.Header         { return w.writer.Header() }
func (w *watcher) CloseNotify() <-chan bool    { return w.writer.(closeNotifier).CloseNotify() }
func (w *watcher) EnableFullDuplex() error     { return w.writer.(serverWriter).EnableFullDuplex() }

func (w *watcher) SetReadDeadline(t time.Time) error {
	return w.writer.(serverWriter).SetReadDeadline(t)
}

func (w *watcher) SetWriteDeadline(t time.Time) error {
	return w.writer.(serverWriter).SetWriteDeadline(t)
}

func (w http2Watcher) Push(target string, opts *http.PushOptions) error {
	return w.writer.(http.Pusher).Push(target, opts)
}

func (w *watcher) WriteHeader(code int) {
	if code < http.StatusOK && code != http.StatusSwitchingProtocols {
		w.writer.WriteHeader(code)
		return
	}
	first := w.beforeHeader()
	w.writer.WriteHeader(code)
	if first && code != http.StatusOK { // the default
		w.request.SetStatus(strconv.Itoa(code), false)
	}
}

func (w *watcher) Write(b []byte) (int, error) {
	w.beforeHeader()
	return w.writer.Write(b)
}

func (w *watcher) WriteString(s string) (int, error) {
	w.beforeHeader()
	return w.writer.(io.StringWriter).WriteString(s)
}

func (w http1Watcher) ReadFrom(src io.Reader) (int64, error) {
	first := w.beforeHeader()
	n, err := w.writer.(io.ReaderFrom).ReadFrom(src)
	if first && n == 0 { // which writes no header after all
		w.response.Store(noHeader)
	}
	return n, err
}

func (w *watcher) Flush() {
	w.noteFlush()
	w.writer.(http.Flusher).Flush()
}

func (w *watcher) FlushError() error {
	w.noteFlush()
	return w.writer.(errorFlusher).FlushError()
}

func (w http1Watcher) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := w.writer.(http.Hijacker).Hijack()
	if err == nil {
		if w.response.CompareAndSwap(noHeader, plainResponse) {
			w.request.SetStatus("hijacked", false)
		}
		w.streamOpened()
	}
	return conn, buffers, err
}

// beforeHeader reports whether the header is about to be written. That is the last
// moment to touch it: afterwards another goroutine may be setting trailers.
func (w *watcher) beforeHeader() bool {
	if w.response.Load() != noHeader || !w.response.CompareAndSwap(noHeader, plainResponse) {
		return false
	}
	(*exchange)(w).sendLink()
	if types := w.writer.Header()["Content-Type"]; len(types) > 0 {
		mediaType, _, _ := strings.Cut(types[0], ";")
		if strings.EqualFold(strings.TrimSpace(mediaType), "text/event-stream") {
			w.response.Store(eventStream)
		}
	}
	return true
}

// sendLink tells a trusted caller where the profile will be, if there will be one.
func (x *exchange) sendLink() {
	if !x.linked {
		return
	}
	if link := x.handler.engine.LinkIfSlow(x.request); link != "" {
		x.linked = false
		x.writer.Header().Add(profilelink.Header, profilelink.ServerTiming(link))
	}
}

func (w *watcher) noteFlush() {
	w.beforeHeader()
	if w.response.Load() == eventStream && !w.request.Ended() {
		w.streamOpened()
	}
}

// streamOpened judges the request by the time up to now.
func (w *watcher) streamOpened() {
	if label.GoroutineID() == w.request.Goroutine() {
		(*exchange)(w).takeRoute()
	}
	w.handler.engine.End(w.request)
}
