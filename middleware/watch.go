package middleware

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/tailprof/tailprof/internal/header/profilelink"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/calls"
)

// WatchTransport returns a RoundTripper that records each outgoing request as a
// call of the request in its context, and changes nothing in it. It keeps the
// method, host and port, and never the path, query, user or headers. A call lasts
// until its body is read or closed, and a status of 500 or more counts as an error.
// A nil base means http.DefaultTransport.
func WatchTransport(base http.RoundTripper) http.RoundTripper { return watch(base) }

func watch(base http.RoundTripper) watchedTransport {
	if base == nil {
		base = http.DefaultTransport
	}
	return watchedTransport{base}
}

type watchedTransport struct{ base http.RoundTripper }

var errServer = errors.New("the server failed")

func (w watchedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	caller := request.From(r.Context())
	if caller.Ended() || r.URL == nil {
		return w.base.RoundTrip(r)
	}
	call := caller.User().Calls.BeginStacked(calls.Spec{Kind: calls.HTTP, Target: hostPort(r.URL), What: cmp.Or(r.Method, http.MethodGet)})
	resp, err := w.base.RoundTrip(r)
	if err != nil || resp == nil || !call.Recording() {
		call.End(err)
		return resp, err
	}
	if resp.StatusCode >= http.StatusInternalServerError {
		err = errServer
	}
	link := profilelink.FromServerTiming(resp.Header[profilelink.Header])
	// A writable body is an upgraded connection, whose call is over.
	_, upgraded := resp.Body.(io.Writer)
	if upgraded || resp.Body == nil || resp.Body == http.NoBody || r.Method == http.MethodHead || resp.StatusCode == http.StatusNoContent {
		call.EndLinked(err, link)
	} else {
		call.Answered()
		resp.Body = &watchedBody{resp.Body, call, err, link}
	}
	return resp, nil
}

// CloseIdleConnections lets http.Client's method of that name reach the base.
func (w watchedTransport) CloseIdleConnections() {
	if closer, ok := w.base.(interface{ CloseIdleConnections() }); ok {
		closer.CloseIdleConnections()
	}
}

func hostPort(u *url.URL) string {
	switch {
	case u.Port() != "":
	case u.Scheme == "http":
		return u.Host + ":80"
	case u.Scheme == "https":
		return u.Host + ":443"
	}
	return u.Host
}

// watchedBody ends a call with its response. It changes no field, since Close may
// run during a Read.
type watchedBody struct {
	io.ReadCloser
	call   calls.Call
	status error
	link   string
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF {
		b.call.EndLinked(b.status, b.link)
	} else if err != nil {
		b.call.EndLinked(err, b.link)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.call.EndLinked(b.status, b.link)
	return b.ReadCloser.Close()
}
