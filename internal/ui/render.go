// Package ui is the pages of /profiles: their templates, styles and scripts.
package ui

import (
	"embed"
	"html/template"
	"io"
	"net/url"
	"sync"
	"time"
)

//go:embed templates styles scripts
var files embed.FS

// Page is the part of a page between its header and its end.
type Page interface {
	// heading returns the page's template, its title, and the tab it belongs to.
	heading() (template, title, tab string)
}

// Chrome is what surrounds a page, and where the page is.
type Chrome struct {
	Base  string // relative URL of the mount point, ending in a slash
	Path  string // of this page, below Base
	Query url.Values
	Now   time.Time
	// AtMount is set where the page's URL may be the mount point's own.
	AtMount bool

	Ignores  []string           // the filters that do not apply to this page
	Mistakes map[string]Mistake // by parameter; Query lacks these

	Service            string
	HasLive, HasStatus bool

	// Standalone pages carry their assets, and link to no other page.
	Standalone bool
}

// view is a template's dot.
type view struct {
	*Chrome
	Title, Tab string
	Page       any
	// ShowInstances makes rows say where their requests ran.
	ShowInstances bool
}

// The host program pays for parsing only once somebody opens a page.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(templateFuncs()).ParseFS(files, "templates/*.html"))
})

// Render writes a whole page.
func Render(w io.Writer, c Chrome, p Page) error {
	name, title, tab := p.heading()
	return templates().ExecuteTemplate(w, name, view{Chrome: &c, Title: title, Tab: tab, Page: p})
}

// Context says what a standalone profile is of.
func (v view) Context() string {
	if p, ok := v.Page.(*Profile); ok {
		return p.Context()
	}
	return ""
}

// With returns the dot for a nested template.
func (v view) With(part any) view {
	v.Page = part
	return v
}

// Among returns the dot for rows of requests from this fleet.
func (v view) Among(f Fleet) view {
	v.ShowInstances = len(f.Services) > 1 || len(f.Instances) > 1
	return v
}
