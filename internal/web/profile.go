package web

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/tailprof/tailprof/internal/format"
	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/jsonfmt"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/ui"
	"github.com/tailprof/tailprof/report"
)

// svgPolicy lets a standalone SVG style itself, and no more.
const svgPolicy = "default-src 'none'; style-src 'unsafe-inline'; sandbox"

// output is how a profile was asked for.
type output struct {
	format format.Format // zero for the page
	view   report.View
	width  int
	title  string
}

func (x *exchange) output() output {
	p := x.params
	out := output{
		view:  report.View(p.choice("view", string(report.CriticalView), string(report.HandlerView), string(report.AllView))),
		width: p.number("width", 0, 200, 20000),
		title: safe.Clip(p.text("title"), 200),
	}
	if x.format != "" {
		var ok bool
		if out.format, ok = format.Lookup(x.format); !ok {
			p.reject("format", "want one of "+strings.Join(format.Names(), ", "))
		}
	}
	return out
}

var unsafeInFileName = pattern(`[^A-Za-z0-9]+`)

// profile answers with a profile. name goes into a download's file name, and
// extend adds what the route knows to the JSON.
func (x *exchange) profile(out output, name string, page *ui.Profile, extend func(jsonfmt.Body) any) error {
	d := page.Document
	d.Width, d.App = out.width, x.app
	if out.title != "" {
		d.Title = out.title
	}
	header := x.w.Header()
	disposition := "attachment"
	switch x.format {
	case "":
		page.Formats = format.Names()
		return x.page(http.StatusOK, page)
	case "html":
		header.Set("Content-Security-Policy", ui.StandalonePolicy()+ui.NoFraming)
		disposition = "inline"
	case "svg":
		header.Set("Content-Security-Policy", svgPolicy)
		disposition = "inline"
	case "text", "folded", "json":
		disposition = "inline"
	}
	name = strings.Trim(unsafeInFileName().ReplaceAllString(safe.Clip(name, 60), "-"), "-")
	header.Set("Content-Disposition", disposition+`; filename="tailprof-`+name+out.format.Ext+`"`)
	if x.format == "json" {
		return x.json(http.StatusOK, extend(jsonfmt.Of(d)))
	}
	err := x.render(http.StatusOK, out.format.ContentType, func(w io.Writer) error { return out.format.Write(w, d) })
	if errors.Is(err, document.ErrComparison) {
		return badParam("format", x.format, err.Error())
	}
	return err
}
