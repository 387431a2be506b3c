// Package format is the list of profile formats. Each has a codec in a package
// below it.
package format

import (
	"io"
	"strings"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/folded"
	"github.com/tailprof/tailprof/internal/format/htmlfmt"
	"github.com/tailprof/tailprof/internal/format/jsonfmt"
	"github.com/tailprof/tailprof/internal/format/perfetto"
	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/format/speedscope"
	"github.com/tailprof/tailprof/internal/format/ssdump"
	"github.com/tailprof/tailprof/internal/format/svg"
	"github.com/tailprof/tailprof/internal/format/textfmt"
)

// Format is one way to write a profile.
type Format struct {
	Name        string
	ContentType string
	Ext         string // how a file's name ends, from the dot

	// Write returns an error that wraps document.ErrComparison, and writes
	// nothing, if the document has a Base and the format cannot hold one.
	Write func(io.Writer, *document.Document) error
}

// Binary reports whether the format is something other than text.
func (f Format) Binary() bool { return f.ContentType == binary }

const (
	plainText = "text/plain; charset=utf-8"
	jsonText  = "application/json"
	binary    = "application/octet-stream"
)

var formats = []Format{
	{"pprof", binary, ".pb.gz", pproffmt.Write},
	{"folded", plainText, ".folded", folded.Write},
	{"svg", "image/svg+xml", ".svg", svg.Write},
	{"html", "text/html; charset=utf-8", ".html", htmlfmt.Write},
	{"text", plainText, ".txt", textfmt.Write},
	{"json", jsonText, ".json", jsonfmt.Write},
	{"d3", jsonText, ".d3.json", ssdump.WriteD3},
	{"ssdump2", binary, ".ssdump2", ssdump.Write2},
	{"ssdump3", binary, ".ssdump3", ssdump.Write3},
	{"speedscope", jsonText, ".speedscope.json", speedscope.Write},
	{"perfetto", jsonText, ".perfetto.json", perfetto.Write},
}

// Lookup returns the format with a name, in any letter case.
func Lookup(name string) (Format, bool) {
	for _, f := range formats {
		if strings.EqualFold(f.Name, strings.TrimSpace(name)) {
			return f, true
		}
	}
	return Format{}, false
}

// ForFile returns the format whose Ext is the longest to end a file's name,
// whether or not ".gz" follows.
func ForFile(name string) (Format, bool) {
	name = strings.TrimSuffix(strings.ToLower(name), ".gz")
	if strings.HasSuffix(name, ".pprof") {
		return Lookup("pprof")
	}
	var best Format
	for _, f := range formats {
		if strings.HasSuffix(name, strings.TrimSuffix(f.Ext, ".gz")) && len(f.Ext) > len(best.Ext) {
			best = f
		}
	}
	return best, best.Ext != ""
}

// Names returns the names of all formats.
func Names() []string {
	names := make([]string, len(formats))
	for i, f := range formats {
		names[i] = f.Name
	}
	return names
}
