// Package ui is the pages of /profiles: their templates, styles and scripts.
package ui

import (
	"embed"
	"html/template"
	"io"
	"maps"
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

// scope is the filters that follow the reader from one page to another.
var scope = []string{"from", "to", "service", "instance", "build"}

// Link returns the URL of a path below the mount point, with this page's scope
// and the given names and values.
func (c *Chrome) Link(path string, pairs ...string) string {
	query := url.Values{}
	for _, name := range scope {
		if v := c.Query.Get(name); v != "" {
			query.Set(name, v)
		}
	}
	return c.url(path, query, pairs)
}

// Here returns this page's URL with the given names and values, from its first row.
func (c *Chrome) Here(pairs ...string) string {
	return c.url(c.Path, c.without("cursor"), pairs)
}

// Without returns this page's URL less some parameters.
func (c *Chrome) Without(names ...string) string {
	return c.url(c.Path, c.without(append(names, "cursor")...), nil)
}

func (c *Chrome) without(names ...string) url.Values {
	query := url.Values{}
	maps.Copy(query, c.Query)
	for _, name := range names {
		query.Del(name)
	}
	return query
}

func (c *Chrome) url(path string, query url.Values, pairs []string) string {
	for i := 0; i+1 < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	maps.DeleteFunc(query, func(name string, _ []string) bool { return !isSet(query, name) })
	if len(query) == 0 {
		return c.Base + path
	}
	return c.Base + path + "?" + query.Encode()
}

// isSet reports whether a parameter means anything. Only a group's key can be empty.
func isSet(query url.Values, name string) bool {
	return query.Get(name) != "" || query.Has(name) && (name == "group" || name == "key")
}

// Param is a parameter of the page's URL.
type Param struct{ Name, Value string }

// Params returns those of the named parameters that are set.
func (c *Chrome) Params(names ...string) []Param {
	var set []Param
	for _, name := range names {
		if isSet(c.Query, name) {
			set = append(set, Param{name, c.Query.Get(name)})
		}
	}
	return set
}
