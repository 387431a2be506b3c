package when

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

const day = 24 * time.Hour

var units = []struct {
	length    time.Duration
	spellings string
}{
	{time.Nanosecond, " ns "},
	{time.Microsecond, " us µs μs "},
	{time.Millisecond, " ms msec millisecond milliseconds "},
	{time.Second, " s sec secs second seconds "},
	{time.Minute, " m min mins minute minutes "},
	{time.Hour, " h hr hrs hour hours "},
	{day, " d day days "},
	{7 * day, " w week weeks "},
}

var term = pattern(`^(\d+\.?\d*|\.\d+)\s*(\pL*)\s*`)

// pattern compiles at first use, so that importing the library costs nothing.
func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// Duration reads a length of time such as "250ms", "1.5 s", "1h30m" or "2 days",
// in any letter case. Only zero may go without a unit, and none is negative.
func Duration(text string) (time.Duration, error) {
	rest := strings.ToLower(strings.TrimSpace(text))
	if rest == "0" {
		return 0, nil
	}
	var total float64
	for first := true; first || rest != ""; first = false {
		m := term().FindStringSubmatch(rest)
		if m == nil || len(text) > maxLength || strings.Contains(rest, ",") {
			return 0, fmt.Errorf("%s is not a duration; write one like 250ms, 1.5s, 15m or 2d", quote(text))
		}
		unit, ok := unitOf(m[2])
		if !ok {
			return 0, fmt.Errorf("%s needs a unit after %s: one of ms, s, m, h, d or w", quote(text), m[1])
		}
		n, _ := strconv.ParseFloat(m[1], 64) // the pattern admits only numbers
		total += n * float64(unit)
		rest = rest[len(m[0]):]
	}
	if total >= math.MaxInt64 {
		return 0, fmt.Errorf("%s is longer than 292 years", quote(text))
	}
	return time.Duration(math.Round(total)), nil
}

func unitOf(spelling string) (time.Duration, bool) {
	for _, u := range units {
		if strings.Contains(u.spellings, " "+spelling+" ") {
			return u.length, true
		}
	}
	return 0, false
}
