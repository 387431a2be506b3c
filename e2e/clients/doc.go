// Package clients puts pgxprof and redisprof beside the newest pgx and go-redis, and
// beside their OpenTelemetry wrappers.
//
// Those two modules require the oldest versions that work. From here their own
// tests run with the newest:
//
//	go test . github.com/tailprof/tailprof/middleware/{pgxprof,redisprof}
//
// The benchmarks give the time of a call with its hold, in a fast request:
//
//	go test -run '^$' -bench . -count 6
package clients

import (
	// For the tests of pgxprof.
	_ "github.com/jackc/pgx/v5/stdlib"
)
