package document

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// FrameName returns what to call a frame, even one of stripped native code.
func FrameName(f *report.Frame) string {
	switch {
	case f.Func != "":
		return f.Func
	case f.Module != "":
		return fmt.Sprintf("%s+%#x", path.Base(f.Module), f.Offset)
	case f.Offset != 0:
		return fmt.Sprintf("%#x", f.Offset)
	}
	return "[unknown]"
}

// Printable returns s as one line of valid UTF-8 that cannot steer a terminal:
// line ends, escapes and direction marks are spelled out as in Go source.
func Printable(s string) string {
	s = strings.ToValidUTF8(s, "\uFFFD")
	if !strings.ContainsFunc(s, unprintable) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if unprintable(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func unprintable(r rune) bool { return !unicode.IsGraphic(r) }

// Amount returns a value in words, such as "8.92 s" or "131 samples".
func Amount(v int64, unit report.Unit) string {
	switch {
	case unit == report.Nanoseconds:
		return Duration(time.Duration(v))
	case v == 1 || v == -1:
		return fmt.Sprintf("%d sample", v)
	}
	return fmt.Sprintf("%d samples", v)
}

// Amount returns one of d's values in words, in the unit of its Measure.
func (d *Document) Amount(v int64) string {
	switch m := d.Measure; {
	case m.Type == "" || d.Profile.Unit == report.Nanoseconds:
		return Amount(v, d.Profile.Unit)
	case m.Unit == "count":
		return strconv.FormatInt(v, 10)
	case m.Unit == "bytes":
		return byteSize(v)
	}
	return fmt.Sprintf("%d %s", v, d.Measure.Unit)
}

// byteSize writes three figures, as scripts/words.js does.
func byteSize(v int64) string {
	size, units := float64(v), []string{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	for math.Abs(size) >= 1024 {
		size, units = size/1024, units[1:]
	}
	if math.Abs(size) >= 100 {
		return fmt.Sprintf("%.0f %s", size, units[0])
	}
	return fmt.Sprintf("%.3g %s", size, units[0])
}

// Duration returns d to three figures, or to the second if it is longer.
func Duration(d time.Duration) string {
	scale, unit := time.Second, "s"
	switch size := d.Abs(); {
	case size == 0:
	case size < time.Microsecond:
		scale, unit = time.Nanosecond, "ns"
	case size < 999_500*time.Nanosecond:
		scale, unit = time.Microsecond, "µs"
	case size < 999_500*time.Microsecond:
		scale, unit = time.Millisecond, "ms"
	case size >= 100*time.Second:
		return fmt.Sprintf("%.0f s", d.Seconds())
	}
	return fmt.Sprintf("%.3g %s", float64(d)/float64(scale), unit)
}

// Percent returns part as a share of whole, such as "87.3%".
func Percent(part, whole int64) string {
	if whole == 0 {
		return "0.0%"
	}
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(whole))
}

// Place returns a frame's file and line, or failing those its module.
func Place(f *report.Frame) string {
	switch {
	case f.File == "":
		return f.Module
	case f.Line == 0:
		return f.File
	}
	return f.File + ":" + strconv.Itoa(f.Line)
}

// LaneName returns what to call a lane, with its id if the name lacks it.
func LaneName(lane report.Lane) string {
	name, id := cmp.Or(lane.Name, string(lane.Role)), strconv.FormatUint(lane.ID, 10)
	switch {
	case lane.ID == 0 || strings.HasSuffix(name, " "+id):
		return name
	case lane.Role == report.Thread:
		return name + " (thread " + id + ")"
	}
	return name + " (goroutine " + id + ")"
}

// ShortName returns a frame's name without the folders of its package's path.
func ShortName(f *report.Frame) string { return stack.Short(FrameName(f)) }
