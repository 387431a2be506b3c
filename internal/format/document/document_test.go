package document_test

import (
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/report"
)

func TestShortName(t *testing.T) {
	for name, want := range map[string]string{
		"net/http.(*conn).serve":                    "http.(*conn).serve",
		"github.com/go-chi/chi/v5.(*Mux).routeHTTP": "chi/v5.(*Mux).routeHTTP",
		"example.com/a.Map[example.com/b.T]":        "a.Map[example.com/b.T]",
		"operator/(int)":                            "operator/(int)",
		"v2.F":                                      "v2.F",
	} {
		if got := document.ShortName(&report.Frame{Func: name}); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestDurationHasThreeFigures(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0 s", 999: "999 ns", 1234: "1.23 µs", 999_600: "1 ms", -8_915_000: "-8.91 ms",
		999_600_000: "1 s", 99_960_000_000: "100 s", 5 * time.Hour: "18000 s",
	} {
		if got := document.Duration(d); got != want {
			t.Errorf("%v: got %s, want %s", d, got, want)
		}
	}
}
