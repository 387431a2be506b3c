package traceparent_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tailprof/tailprof/internal/header/traceparent"
)

const (
	traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	spanID  = "00f067aa0ba902b7"
	ids     = "-" + traceID + "-" + spanID + "-"
)

var cases = map[string]bool{
	"00" + ids + "01":                  true,
	"00" + ids + "00":                  true, // not sampled
	"00" + ids + "03":                  true, // a random trace id
	"00" + ids + "09":                  true, // flags that are not defined yet
	strings.ToUpper("00" + ids + "01"): true,
	" \t00" + ids + "01 ":              true,
	"cc" + ids + "01-what-comes-next":  true, // a later version

	"":                                false,
	"ff" + ids + "01":                 false,
	"00" + ids + "01-more":            false,
	"00" + ids + "1":                  false,
	"00" + ids + "0g":                 false,
	"00-" + traceID:                   false,
	"00" + ids[:30] + ids[31:] + "01": false,
	"00-" + strings.Repeat("0", 32) + "-" + spanID + "-01": false,
	"00-" + traceID + "-0000000000000000-01":               false,
}

func TestParseFollowsTraceContext(t *testing.T) {
	for value, valid := range cases {
		got := traceparent.Parse(traceparent.First([]string{value, "ignored"}))
		if got.IsValid() != valid || valid && (got.TraceID().String() != traceID || got.SpanID().String() != spanID) {
			t.Errorf("%q gives %s and %s; want valid: %v", value, got.TraceID(), got.SpanID(), valid)
		}
	}
	if traceparent.Parse(traceparent.First(nil)).IsValid() {
		t.Error("no header gives a span")
	}
}

func FuzzParseInventsNoIDs(f *testing.F) {
	for value := range cases {
		f.Add(value)
	}
	grammar := regexp.MustCompile(`(?s)^[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}(-.*)?$`)
	f.Fuzz(func(t *testing.T, value string) {
		got := traceparent.Parse(value)
		parts := grammar.FindStringSubmatch(strings.ToLower(strings.TrimSpace(value)))
		if got.IsValid() && (parts == nil || parts[1] != got.TraceID().String() || parts[2] != got.SpanID().String()) {
			t.Errorf("%q gives %s and %s", value, got.TraceID(), got.SpanID())
		}
	})
}
