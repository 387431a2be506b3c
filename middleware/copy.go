package middleware

import (
	"io"
	"net/http"
)

// A handler gets a copy of the request, since that is the only way to give it a
// context. This file makes up for what the server and others do with the original.

// handBack gives the original request what a handler would have left on it. Outer
// middleware reads the pattern, and the server removes the form's temp files.
// Only changed fields are written, since others may be reading the request.
func handBack(outer, inner *http.Request) {
	if inner.Pattern != outer.Pattern {
		outer.Pattern = inner.Pattern
	}
	if inner.MultipartForm != outer.MultipartForm {
		outer.MultipartForm = inner.MultipartForm
	}
	if outer.Form == nil && inner.Form != nil {
		outer.Form = inner.Form
	}
	if outer.PostForm == nil && inner.PostForm != nil {
		outer.PostForm = inner.PostForm
	}
}

// shareTrailers lets the copy have trailers that the client did not declare. The
// server adds them to the original when the body ends; declared ones share a map.
func shareTrailers(outer, inner *http.Request) {
	if len(outer.TransferEncoding) > 0 && outer.Trailer == nil && outer.Body != nil {
		inner.Body = &chunkedBody{outer.Body, outer, inner}
	}
}

type chunkedBody struct {
	io.ReadCloser
	outer, inner *http.Request
}

func (b *chunkedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF && b.outer.Trailer != nil && b.inner.Trailer == nil {
		b.inner.Trailer = b.outer.Trailer
	}
	return n, err
}
