package middleware

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/felixge/httpsnoop"

	"github.com/tailprof/tailprof/internal/snapshot"
)

// watch returns the server's writer with hooks for the status and for the
// opening of a stream.
func (x *exchange) watch() http.ResponseWriter {
	return httpsnoop.Wrap(x.writer, httpsnoop.Hooks{
		WriteHeader: func(next httpsnoop.WriteHeaderFunc) httpsnoop.WriteHeaderFunc {
			return func(code int) {
				next(code)
				if code >= 200 || code == http.StatusSwitchingProtocols {
					x.request.SetStatus(statusText(code), false)
				}
			}
		},
		Write: func(next httpsnoop.WriteFunc) httpsnoop.WriteFunc {
			return func(b []byte) (int, error) {
				x.wrote()
				return next(b)
			}
		},
		WriteString: func(next httpsnoop.WriteStringFunc) httpsnoop.WriteStringFunc {
			return func(s string) (int, error) {
				x.wrote()
				return next(s)
			}
		},
		ReadFrom: func(next httpsnoop.ReadFromFunc) httpsnoop.ReadFromFunc {
			return func(src io.Reader) (int64, error) {
				n, err := next(src)
				if n > 0 {
					x.wrote()
				}
				return n, err
			}
		},
		Flush: func(next httpsnoop.FlushFunc) httpsnoop.FlushFunc {
			return func() {
				x.flushing()
				next()
			}
		},
		FlushError: func(next httpsnoop.FlushErrorFunc) httpsnoop.FlushErrorFunc {
			return func() error {
				x.flushing()
				return next()
			}
		},
		Hijack: func(next httpsnoop.HijackFunc) httpsnoop.HijackFunc {
			return func() (net.Conn, *bufio.ReadWriter, error) {
				conn, buffers, err := next()
				if err == nil {
					x.request.SetStatus("hijacked", false)
					x.streamOpened()
				}
				return conn, buffers, err
			}
		},
	})
}

func statusText(code int) string {
	if code == http.StatusOK {
		return "200" // with no allocation
	}
	return strconv.Itoa(code)
}

func (x *exchange) wrote() { x.request.SetStatus("200", false) }

func (x *exchange) flushing() {
	if x.request.Ended() {
		return
	}
	x.wrote()
	mediaType, _, _ := strings.Cut(x.writer.Header().Get("Content-Type"), ";")
	if strings.EqualFold(strings.TrimSpace(mediaType), "text/event-stream") {
		x.streamOpened()
	}
}

// streamOpened judges the request by the time up to now.
func (x *exchange) streamOpened() {
	if snapshot.GoroutineID() == x.request.Goroutine() {
		x.takeRoute()
	}
	x.engine.End(x.request)
}
