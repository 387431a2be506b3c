// Package htmlfmt writes a profile as one HTML file that needs no server.
package htmlfmt

import (
	"io"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/ui"
)

// Write writes d's page, with its styles, scripts and data inside it.
func Write(w io.Writer, d *document.Document) error {
	return ui.Render(w, ui.Chrome{Standalone: true}, &ui.Profile{Document: d})
}
