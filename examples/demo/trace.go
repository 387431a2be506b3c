package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
)

// startTrace gives a request without a trace one, as a gateway or otelhttp would.
func startTrace(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Traceparent") == "" {
			r = r.Clone(r.Context())
			r.Header.Set("Traceparent", newTraceparent())
		}
		next.ServeHTTP(w, r)
	})
}

func newTraceparent() string {
	return fmt.Sprintf("00-%016x%016x-%016x-01", rand.Uint64(), rand.Uint64(), rand.Uint64())
}
