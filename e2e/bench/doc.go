// Package bench measures what tailprof's middleware and otelhttp add to one fast request.
//
//	go test -run '^$' -bench . -count 5 ./bench
package bench
