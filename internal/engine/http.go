package engine

import (
	"net/http"
	"sync/atomic"
)

// Headers lends a request's headers to Config.GroupBy until the handler returns.
// The request's context reaches it, and the host may keep that for long.
type Headers struct {
	get atomic.Pointer[func(string) string]
}

// Lend makes get the source of the headers.
func (h *Headers) Lend(get func(name string) string) { h.get.Store(&get) }

// Return lets go of it.
func (h *Headers) Return() { h.get.Store(nil) }

// Get returns a header's value, or "" after Return.
func (h *Headers) Get(name string) string {
	if get := h.get.Load(); get != nil {
		return (*get)(name)
	}
	return ""
}

// KnownMethod bounds the methods, which clients can make up.
func KnownMethod(method string) string {
	switch method {
	// Constants compare faster than text that came from the connection.
	case http.MethodGet, "":
		return http.MethodGet
	case http.MethodPost:
		return http.MethodPost
	case http.MethodHead, http.MethodPut, http.MethodPatch, http.MethodDelete,
		http.MethodConnect, http.MethodOptions, http.MethodTrace, "QUERY":
		return method
	}
	return "OTHER"
}
