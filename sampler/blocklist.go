package sampler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/report"
)

// blocked is what Config.Blocklist took out of a report.
type blocked struct {
	byEntry      map[string]time.Duration
	dropped, all time.Duration
}

// add reports whether the blocklist drops s.
func (b *blocked) add(blocklist []string, s report.Sample) bool {
	b.all += time.Duration(s.Value)
	for _, entry := range blocklist {
		if slices.ContainsFunc(s.Stack, func(f *report.Frame) bool {
			return strings.Contains(f.Func, entry) || strings.Contains(f.Module, entry)
		}) {
			b.byEntry[entry] += time.Duration(s.Value)
			b.dropped += time.Duration(s.Value)
			return true
		}
	}
	return false
}

func (b *blocked) notes() []string {
	if b.dropped == 0 {
		return nil
	}
	entries := slices.SortedFunc(maps.Keys(b.byEntry), func(x, y string) int { return cmp.Or(cmp.Compare(b.byEntry[y], b.byEntry[x]), cmp.Compare(x, y)) })
	for i, entry := range entries {
		entries[i] = fmt.Sprintf("%s by %q", document.Duration(b.byEntry[entry]), entry)
	}
	return []string{fmt.Sprintf("Config.Blocklist removed %s of %s (%.0f%%): %s. To hide a library's frames and keep their time, use native.Config.Blocklist.",
		document.Duration(b.dropped), document.Duration(b.all), 100*float64(b.dropped)/float64(b.all), strings.Join(entries, ", "))}
}
