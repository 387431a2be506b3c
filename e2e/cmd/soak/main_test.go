package main

import (
	"io"
	"strings"
	"testing"
	"time"
)

func TestAFewSeconds(t *testing.T) {
	if err := soak(8*time.Second, t.Output(), io.Discard); err != nil {
		t.Fatal(err)
	}
}

func TestALeakOfAnyResourceFails(t *testing.T) {
	for leaking, r := range resources {
		samples := make(readings, len(resources))
		for i := range samples {
			samples[i] = make([]float64, 16)
		}
		if err := judge(io.Discard, samples, nil); err != nil {
			t.Fatal(err)
		}
		for n := range samples[leaking] {
			samples[leaking][n] = float64(n) * r.slack / 4
		}
		if err := judge(io.Discard, samples, nil); err == nil || !strings.Contains(err.Error(), r.name+" grew") {
			t.Errorf("a leak of %s gave %v", r.name, err)
		}
	}
}
