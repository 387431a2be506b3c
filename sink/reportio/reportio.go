// Package reportio reads the files that tailprof saves, and writes a report in
// any of tailprof's formats.
package reportio

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tailprof/tailprof/internal/format"
	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/report"
)

// Read returns the report in the .pb.gz file of one request: one from a profiler's
// directory or bucket, a download, or a sink's Capture.Pprof. Any other file is an
// error, as is one that decompresses to more than 32 MiB.
func Read(file io.Reader) (*report.Report, error) {
	r, err := pproffmt.ReadReport(file)
	if err != nil {
		return nil, fmt.Errorf("reportio: %w", err)
	}
	return r, nil
}

// Write writes r, by its [report.CriticalView], in one of the formats "pprof",
// "folded", "svg", "html", "text", "json", "d3", "ssdump2", "ssdump3", "speedscope"
// and "perfetto". [Read] reads "pprof" back, whole.
func Write(w io.Writer, r *report.Report, formatName string) error {
	f, ok := format.Lookup(formatName)
	switch {
	case !ok:
		return fmt.Errorf("reportio: there is no format %q; want one of %s", formatName, strings.Join(format.Names(), ", "))
	case r == nil:
		return errors.New("reportio: the report is nil")
	}
	return f.Write(w, document.OfReport(r, report.CriticalView))
}
