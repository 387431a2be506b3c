package when_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/web/when"
)

var now = time.Date(2026, 1, 31, 15, 19, 5, 0, time.UTC)

func TestSpellingsOfOneInstant(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2026-01-31T15:04:05Z": {
			"2026-01-31T15:04:05Z", "2026-01-31t15:04:05z", " 2026-01-31 15:04:05\n", "2026-01-31T15:04:05", "2026/1/31 15:04:05",
			"2026-01-31T17:04:05+02:00", "2026-01-31T17:04:05 02:00", "2026-01-31T17:04:05+0200", "2026-01-31T17:04:05+02",
			"2026-01-31T09:34:05-05:30", "2026-01-31 16:04:05 +0100 CET", "2026-01-31 15:04:05 UTC", "2026-01-31 16:04:05 UTC+01:00",
			"20260131T150405Z", "Sat, 31 Jan 2026 15:04:05 GMT", "31 jan 2026 15:04:05", "Jan 31, 2026 15:04:05",
			"1769871845", "1769871845000", "1769871845000000", "1769871845000000000",
			"15m", "15M", "-15m", "15m ago", "15 minutes ago", "now-15m", "now - 15m", "0.25h", "900s",
		},
		"2026-01-31T15:04:05.25Z": {"2026-01-31T15:04:05.250Z", "2026-01-31 15:04:05,25", "2026-01-31T16:04:05.25 01:00", "1769871845.25"},
		"2026-01-31T15:04:00Z":    {"2026-01-31T15:04", "2026-01-31 15:04", "2026-01-31T16:04 01:00", "2026-01-31T15:04Z"},
		"2026-01-31T00:00:00Z":    {"2026-01-31", "2026/01/31", "20260131", "31 January 2026"},
		"2026-01-29T15:19:05Z":    {"2d", "1d24h"},
		"2026-01-31T15:19:05Z":    {"now", "NOW"},
		"1970-01-01T00:00:00Z":    {"0"},
	} {
		for _, text := range spellings {
			if got, err := when.Parse(text, now); err != nil || got.UTC().Format(time.RFC3339Nano) != want {
				t.Errorf("Parse(%q) = %v, %v; want %s", text, got, err, want)
			}
		}
	}
}

func TestBadTimesGetAMessage(t *testing.T) {
	for want, texts := range map[string][]string{
		"day or the month": {"01/02/2026", "1.2.26", "01-02-2026 10:00"},
		"replace CST":      {"2026-01-31 15:04:05 CST"},
		"it has no unit":   {"5", "1.5", "900", "2026", "86400"},
		"seconds have 10":  {"176987184500", "20260131150405", "99999999999999999999"},
		"write one like":   {"", "yesterday", "2026-02-30", "2026-01-31T25:00:00Z", "15:04", "now+1h", "now 1h", "15x", strings.Repeat("1", 5000)},
	} {
		for _, text := range texts {
			if got, err := when.Parse(text, now); !strings.Contains(fmt.Sprint(err), want) || len(err.Error()) > 300 {
				t.Errorf("Parse(%.30q) = %v, %v; want %q", text, got, err, want)
			}
		}
	}
}

func TestDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "250ms": 250 * time.Millisecond, "250 MS": 250 * time.Millisecond, "1.5s": 1500 * time.Millisecond, ".5s": 500 * time.Millisecond,
		"1h30m": 90 * time.Minute, "1 hour 30 min": 90 * time.Minute, "2d": 48 * time.Hour, "1w": 168 * time.Hour, "7µs": 7000, "7ΜS": 7000,
	} {
		if got, err := when.Duration(text); err != nil || got != want {
			t.Errorf("Duration(%q) = %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"500": "needs a unit after 500", "2 months": "needs a unit", "": "not a duration", "-1s": "not a duration", "fast": "not a duration",
		"1,5s": "not a duration", "99999w": "292 years",
	} {
		if _, err := when.Duration(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("Duration(%q): got %v, want %q", text, err, want)
		}
	}
}

// FuzzParse checks agreement with the standard library wherever that has an answer.
func FuzzParse(f *testing.F) {
	for _, text := range []string{"2026-01-31T17:04:05.5+02:00", "1h30m", "1769871845.25", "now-2d"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := when.Parse(text, now)
		if want, wrong := time.Parse(time.RFC3339, text); wrong == nil && len(text) <= 100 && (err != nil || !got.Equal(want)) {
			t.Errorf("Parse(%q) = %v, %v; want %v", text, got, err, want)
		}
		d, err := when.Duration(text)
		if want, wrong := time.ParseDuration(text); d < 0 || wrong == nil && err == nil && (d-want).Abs() > time.Microsecond+want/1e9 {
			t.Errorf("Duration(%q) = %v; want %v", text, d, want)
		}
	})
}
