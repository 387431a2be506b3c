// Package when reads times and durations as people type them.
package when

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/safe"
)

const maxLength = 100

var (
	number    = pattern(`^(\d+)(\.\d+)?$`)
	yearLast  = pattern(`^\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}\b`)
	namedZone = pattern(`:\d\d(?:\.\d+)? ([A-Z]{3,5})$`)
	// An offset after a time of day. One without a sign lost its '+' to a query string.
	offset = pattern(`(:\d\d(?:[.,]\d+)?|T\d{6})(?: *(?:UTC|GMT)? *([-+])| +)(\d\d):?(\d\d)?(?: [A-Z]{2,5})?$`)
	utc    = pattern(`(\d) ?(?:Z|UTC|GMT)$`)
)

var (
	dates = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102",
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2 2006", "Jan 2, 2006", "January 2, 2006", "Mon, 2 Jan 2006",
	}
	clocks = []string{"", "T15:04:05", " 15:04:05", "T15:04", " 15:04", "T150405"}
)

// Parse reads an instant: RFC 3339 and its common spellings, a date, Unix
// seconds (or, by their length, milli-, micro- or nanoseconds), "now", or a
// duration before now such as "15m", "2d ago" or "now-1h". A date, and a time
// without a zone, are in UTC.
func Parse(text string, now time.Time) (time.Time, error) {
	t, err := parse(strings.ToUpper(strings.Join(strings.Fields(text), " ")), now)
	if err != nil {
		return time.Time{}, fmt.Errorf("%s %w", quote(text), err)
	}
	return t, nil
}

var errNotATime = errors.New("is not a time; write one like 2026-01-31T15:04:05Z, 2026-01-31, Unix seconds, or 15m for 15 minutes ago")

func parse(s string, now time.Time) (time.Time, error) {
	if len(s) > maxLength {
		return time.Time{}, errNotATime
	}
	if s == "NOW" {
		return now, nil
	}
	if t, ok := calendar(s); ok {
		return t, nil
	}
	if m := number().FindStringSubmatch(s); m != nil {
		return unix(m[1], m[2])
	}
	ago := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(strings.TrimPrefix(s, "NOW")), "-"), " AGO")
	if d, err := Duration(ago); err == nil && (!strings.HasPrefix(s, "NOW") || strings.Contains(s, "-")) {
		return now.Add(-d), nil
	}
	if yearLast().MatchString(s) {
		return time.Time{}, errors.New("is ambiguous, since either the day or the month may come first; write it as year-month-day")
	}
	if m := namedZone().FindStringSubmatch(s); m != nil && m[1] != "UTC" && m[1] != "GMT" {
		return time.Time{}, fmt.Errorf("is ambiguous, since zones share abbreviations; replace %s with an offset such as +01:00", m[1])
	}
	return time.Time{}, errNotATime
}

func calendar(s string) (time.Time, bool) {
	zone := "+00:00"
	if m := offset().FindStringSubmatch(s); m != nil {
		sign, minutes := "+", "00"
		if m[2] != "" {
			sign = m[2]
		}
		if m[4] != "" {
			minutes = m[4]
		}
		s, zone = strings.TrimSuffix(s, m[0])+m[1], sign+m[3]+":"+minutes
	} else {
		s = utc().ReplaceAllString(s, "$1")
	}
	for _, date := range dates {
		for _, clock := range clocks {
			if t, err := time.Parse(date+clock+" -07:00", s+" "+zone); err == nil {
				// Eight digits before that are Unix seconds, not a date.
				return t, date != "20060102" || t.Year() >= 1970 && t.Year() < 2100
			}
		}
	}
	return time.Time{}, false
}

func unix(whole, fraction string) (time.Time, error) {
	n, err := strconv.ParseInt(whole, 10, 64)
	switch digits := len(whole); {
	case err != nil:
	case n != 0 && digits < 9:
		return time.Time{}, fmt.Errorf("is ambiguous, since it has no unit; write %[1]sm for %[1]s minutes ago, or a time like 2026-01-31T15:04:05Z", whole)
	case digits <= 11:
		part, _ := time.ParseDuration("0" + fraction + "s") // the pattern admits only numbers
		return time.Unix(n, int64(part)).UTC(), nil
	case digits == 13:
		return time.UnixMilli(n).UTC(), nil
	case digits == 16:
		return time.UnixMicro(n).UTC(), nil
	case digits == 19:
		return time.Unix(0, n).UTC(), nil
	}
	return time.Time{}, errors.New("is ambiguous, since Unix seconds have 10 digits and milliseconds 13; write it like 2026-01-31T15:04:05Z")
}

func quote(text string) string { return strconv.Quote(safe.Clip(text, maxLength)) }
