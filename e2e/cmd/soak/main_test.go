package main

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/proftest"
)

func TestAFewSeconds(t *testing.T) {
	// In so short a run the heap may still be filling; any other failure stands.
	proftest.Retry(t, func() error {
		err := soak(6*time.Second, t.Output(), io.Discard)
		if err != nil && (!strings.Contains(err.Error(), " grew ") || strings.Contains(err.Error(), "\n")) {
			t.Fatal(err)
		}
		return err
	})
}

func TestALeakOfAnyResourceFails(t *testing.T) {
	for leaking, r := range resources {
		samples := make([][]float64, len(resources))
		for i := range samples {
			samples[i] = make([]float64, 16)
		}
		if err := judge(io.Discard, samples); err != nil {
			t.Fatal(err)
		}
		for n := range samples[leaking] {
			samples[leaking][n] = float64(n) * r.slack / 4
		}
		if err := judge(io.Discard, samples); err == nil || !strings.Contains(err.Error(), r.name) {
			t.Errorf("a leak of %s gave %v", r.name, err)
		}
	}
}
