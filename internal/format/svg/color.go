package svg

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

const grey = "#d9d9d9"

// packageColor gives each package, class or native module a colour of its own,
// the same in every picture: warm ones, and green ones for native code.
func packageColor(f *report.Frame) string {
	if f == nil || strings.HasPrefix(f.Func, "[") {
		return grey
	}
	pkg, _ := stack.Split(f.Func)
	_, class, _ := strings.Cut(f.Func, "@")
	h := crc32.ChecksumIEEE([]byte(cmp.Or(f.Module, class, pkg, f.Func)))
	a, b := int(h&0xff), int(h>>8&0xff)
	if f.Module != "" {
		return rgb(130+a*60/255, 215, 140+b*60/255)
	}
	return rgb(250, 150+a*80/255, 90+b*60/255)
}

func changeColor(change, largest int64) string {
	if change == 0 {
		return grey
	}
	pale := 230 - int(120*float64(max(change, -change))/float64(largest))
	if change > 0 {
		return rgb(255, pale, pale)
	}
	return rgb(pale, (pale+230)/2, 255)
}

func rgb(r, g, b int) string { return fmt.Sprintf("#%02x%02x%02x", r, g, b) }
