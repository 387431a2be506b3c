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
	w.writer.WriteHeader(code)
	if code == http.StatusOK {
		w.hasStatus = true
	} else if code > 200 || code == http.StatusSwitchingProtocols {
		w.noteStatus(strconv.Itoa(code))
	}
}

func (w *watcher) Write(b []byte) (int, error) {
	w.hasStatus = true
	return w.writer.Write(b)
}

func (w *watcher) WriteString(s string) (int, error) {
	w.hasStatus = true
	return w.writer.(io.StringWriter).WriteString(s)
}

func (w http1Watcher) ReadFrom(src io.Reader) (int64, error) {
	n, err := w.writer.(io.ReaderFrom).ReadFrom(src)
	if n > 0 {
		w.hasStatus = true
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
		w.noteStatus("hijacked")
		w.streamOpened()
	}
	return conn, buffers, err
}

// noteStatus records the first status, which is the one that the client gets.
// For 200, the default, setting hasStatus is enough.
func (w *watcher) noteStatus(status string) {
	if !w.hasStatus {
		w.request.SetStatus(status, false)
	}
	w.hasStatus = true
}

func (w *watcher) noteFlush() {
	if w.request.Ended() {
		return
	}
	w.hasStatus = true
	mediaType, _, _ := strings.Cut(w.writer.Header().Get("Content-Type"), ";")
	if strings.EqualFold(strings.TrimSpace(mediaType), "text/event-stream") {
		w.streamOpened()
	}
}

// streamOpened judges the request by the time up to now.
func (w *watcher) streamOpened() {
	if label.GoroutineID() == w.request.Goroutine() {
		(*exchange)(w).takeRoute()
	}
	w.engine.End(w.request)
}
