// Package deadline reads and writes the HTTP headers by which callers say how
// long they will wait.
package deadline

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// The headers, in canonical form.
const (
	GRPCTimeout     = "Grpc-Timeout"
	ConnectTimeout  = "Connect-Timeout-Ms"
	EnvoyTimeout    = "X-Envoy-Expected-Rq-Timeout-Ms"
	RequestTimeout  = "Request-Timeout"
	RequestDeadline = "Request-Deadline"
)

const (
	unlimited = time.Duration(math.MaxInt64)
	longest   = unlimited - 1 // what an enormous value saturates to
	// Bounds on the work that one request can cause.
	maxValues   = 8
	maxValueLen = 128
)

// Read returns the shortest time that any header leaves, which is not positive
// if it has run out. It ignores and counts malformed values, and those past its bounds.
func Read(h http.Header, now func() time.Time) (left time.Duration, found bool, malformed int) {
	left = unlimited
	read := func(name string, parse func(string) (time.Duration, bool)) (valid bool) {
		values := h[name]
		malformed += max(len(values)-maxValues, 0)
		for _, line := range values[:min(len(values), maxValues)] {
			if len(line) > maxValueLen {
				malformed++
				continue
			}
			// A proxy may join repeated headers with commas.
			for value := range strings.SplitSeq(line, ",") {
				if d, ok := parse(trimSpace(value)); ok {
					left, found, valid = min(left, d), found || d != unlimited, true
				} else {
					malformed++
				}
			}
		}
		return valid
	}
	read(GRPCTimeout, parseGRPC)
	read(ConnectTimeout, parseConnect)
	read(EnvoyTimeout, parseEnvoy)
	// spf4j sends both, and lets the deadline win.
	if !read(RequestDeadline, func(text string) (time.Duration, bool) { return parseDeadline(text, now()) }) {
		read(RequestTimeout, parseTimeout)
	}
	return left, found, malformed
}

// trimSpace trims what HTTP counts as white space.
func trimSpace(text string) string { return strings.Trim(text, " \t") }

// The case matters: M is minutes and m is milliseconds.
var units = map[byte]time.Duration{
	'H': time.Hour, 'M': time.Minute, 'S': time.Second, 'm': time.Millisecond, 'u': time.Microsecond, 'n': time.Nanosecond,
}

// scale reads at most maxDigits digits as a number of units. It saturates.
func scale(digits string, maxDigits int, unit time.Duration) (time.Duration, bool) {
	if digits == "" || len(digits) > maxDigits || strings.Trim(digits, "0123456789") != "" {
		return 0, false
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || time.Duration(n) > longest/unit {
		return longest, true
	}
	return time.Duration(n) * unit, true
}

func parseGRPC(text string) (time.Duration, bool) {
	if text == "" || units[text[len(text)-1]] == 0 {
		return 0, false
	}
	return scale(text[:len(text)-1], 8, units[text[len(text)-1]])
}

func parseConnect(text string) (time.Duration, bool) { return scale(text, 10, time.Millisecond) }

// Envoy reads 0 as no limit, and sends 1 when the time is used up.
func parseEnvoy(text string) (time.Duration, bool) {
	d, ok := scale(text, maxValueLen, time.Millisecond)
	if ok && d == 0 {
		return unlimited, true
	}
	return d, ok
}

func parseTimeout(text string) (time.Duration, bool) {
	unit := time.Millisecond
	if n := len(text); n > 0 && units[text[n-1]] != 0 {
		text, unit = trimSpace(text[:n-1]), units[text[n-1]]
	}
	return scale(text, maxValueLen, unit)
}

// parseDeadline reads "<epoch seconds>[ <nanoseconds>]".
func parseDeadline(text string, now time.Time) (time.Duration, bool) {
	seconds, nanos, hasNanos := strings.Cut(strings.ReplaceAll(text, "\t", " "), " ")
	at, ok := scale(seconds, maxValueLen, time.Second)
	if hasNanos && ok {
		var fraction time.Duration
		fraction, ok = scale(trimSpace(nanos), 9, time.Nanosecond)
		at += min(fraction, longest-at)
	}
	return at - time.Duration(now.UnixNano()), ok
}

// Write sets the header that the request's protocol uses for the time left, and
// lowers or removes any that were copied from an incoming request.
func Write(r *http.Request, left time.Duration) {
	h := r.Header
	millis := int64(max(left/time.Millisecond, 1)) // 0 is invalid, or means no limit
	set := func(name string, wanted bool, text string) {
		if wanted || len(h[name]) > 0 {
			h[name] = []string{text}
		}
	}
	grpcText := strconv.FormatInt(millis, 10) + "m"
	if millis > 99999999 {
		grpcText = strconv.FormatInt(min(millis/1000, 99999999), 10) + "S"
	}
	contentType := strings.ToLower(h.Get("Content-Type"))
	connect := h.Get("Connect-Protocol-Version") != "" || strings.HasPrefix(contentType, "application/connect+")
	if r.Method == http.MethodGet && r.URL != nil && r.URL.Query().Get("connect") == "v1" {
		connect = true
	}
	set(GRPCTimeout, strings.HasPrefix(contentType, "application/grpc"), grpcText)
	set(ConnectTimeout, connect, strconv.FormatInt(min(millis, 9999999999), 10))
	set(EnvoyTimeout, false, strconv.FormatInt(millis, 10))
	set(RequestTimeout, true, strconv.FormatInt(millis, 10))
	delete(h, RequestDeadline)
}
