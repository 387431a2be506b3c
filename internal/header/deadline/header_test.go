package deadline

import (
	"math/big"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"
)

func epoch() time.Time { return time.Unix(1_700_000_000, 0) }

// The grammars, written from each protocol's specification. Each has a number and
// then a unit, or nanoseconds.
var grammars = map[string]*regexp.Regexp{
	GRPCTimeout:     regexp.MustCompile(`^([0-9]{1,8})([HMSmun])$`),
	ConnectTimeout:  regexp.MustCompile(`^([0-9]{1,10})()$`),
	EnvoyTimeout:    regexp.MustCompile(`^([0-9]+)()$`),
	RequestTimeout:  regexp.MustCompile(`^([0-9]+)[ \t]*([HMSmun]?)$`),
	RequestDeadline: regexp.MustCompile(`^([0-9]+)(?:[ \t]+([0-9]{1,9}))?$`),
}

// reference reads one value by its grammar, with numbers that cannot overflow.
func reference(name, value string) (left time.Duration, found, valid bool) {
	parts := grammars[name].FindStringSubmatch(strings.Trim(value, " \t"))
	if parts == nil || len(value) > maxValueLen {
		return 0, false, false
	}
	n, _ := new(big.Int).SetString(parts[1], 10)
	if name == EnvoyTimeout && n.Sign() == 0 {
		return 0, false, true
	}
	var from time.Duration
	if name == RequestDeadline {
		nanos, _ := new(big.Int).SetString("0"+parts[2], 10)
		n.Mul(n, big.NewInt(1e9)).Add(n, nanos)
		from = time.Duration(epoch().UnixNano())
	} else {
		n.Mul(n, big.NewInt(map[string]int64{"H": 3600e9, "M": 60e9, "S": 1e9, "m": 1e6, "": 1e6, "u": 1e3, "n": 1}[parts[2]]))
	}
	if !n.IsInt64() {
		return longest - from, true, true
	}
	return min(time.Duration(n.Int64()), longest) - from, true, true
}

func FuzzReadFollowsTheGrammars(f *testing.F) {
	for _, seed := range []string{
		"", "0", "1n", "5S", "99999999H", "100000000m", "9999999999", "25000000000 n", "-5", "+5", "1.5S", "5s", "1e3", "1a2", "٣",
		"1700000001 5", "1700000001\t5", "1 1000000000", "9223372036854775807 n", "9223372036 854775808", " 7 ", "1,2", "5\u00a0S",
		strings.Repeat("9", 129),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		for name := range grammars {
			left, found, malformed := Read(http.Header{name: {value}}, epoch)
			if strings.Contains(value, ",") {
				continue // a list, which only has to be survived
			}
			want, wantFound, valid := reference(name, value)
			if found != wantFound || valid != (malformed == 0) || found && left != want {
				t.Errorf("%s: %q gives %v, found %v, %d malformed; want %v, found %v, valid %v", name, value, left, found, malformed, want, wantFound, valid)
			}
		}
	})
}

func FuzzWriteIsValidAndNeverAddsTime(f *testing.F) {
	for _, seed := range []time.Duration{-time.Hour, 0, 1, 1500 * time.Microsecond, 99999999 * time.Millisecond, 1e8 * time.Millisecond, unlimited} {
		f.Add(int64(seed))
	}
	f.Fuzz(func(t *testing.T, nanos int64) {
		r := &http.Request{Header: http.Header{}}
		for name := range grammars {
			r.Header.Set(name, "copied")
		}
		Write(r, time.Duration(nanos))
		most := max(time.Duration(nanos), time.Millisecond)
		for name, values := range r.Header {
			left, found, _ := reference(name, values[0])
			if least := min(most-most/1000-time.Millisecond, 100*24*time.Hour); !found || left <= 0 || left > most || left < least {
				t.Errorf("%v is written as %s: %s", time.Duration(nanos), name, values[0])
			}
		}
	})
}
