package ui

import (
	"maps"
	"net/url"
	"slices"
)

// filters follow the reader from one page to another, in this order.
var filters = []string{"q", "incident", "group", "route", "from", "to", "min", "service", "instance", "build"}

// Link returns the URL of a path below the mount point, with this page's filters
// and the given names and values.
func (c *Chrome) Link(path string, pairs ...string) string {
	query := url.Values{}
	for _, p := range c.Params(filters...) {
		query.Set(p.Name, p.Value)
	}
	return c.url(path, query, pairs)
}

// RequestLink returns the URL of a request's page.
func (c *Chrome) RequestLink(id string) string { return c.Link("requests/" + url.PathEscape(id)) }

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

// Filters returns the filters that are set, but for the named ones.
func (c *Chrome) Filters(except ...string) []Param {
	return slices.DeleteFunc(c.Params(filters...), func(p Param) bool { return slices.Contains(except, p.Name) })
}

// Kept returns the parameters that the form of filters has no field for.
func (c *Chrome) Kept() []Param {
	return slices.DeleteFunc(c.Params(slices.Sorted(maps.Keys(c.Query))...), func(p Param) bool {
		return p.Name == "cursor" || slices.ContainsFunc(c.Fields(), func(f Field) bool { return f.Name == p.Name })
	})
}

// Applies reports whether a filter narrows this page. The others only pass through it.
func (c *Chrome) Applies(name string) bool { return !slices.Contains(c.Ignores, name) }

// Mistake is a filter that could not be read, and so was left out.
type Mistake struct{ Typed, Why string }

// Field is an input of the form of filters.
type Field struct{ Name, Label, Hint, Value, Mistake string }

// Fields returns the inputs of the form of filters.
func (c *Chrome) Fields() []Field {
	fields := slices.DeleteFunc([]Field{
		{Name: "from", Label: "From", Hint: "15m, a date, or RFC 3339"},
		{Name: "to", Label: "To", Hint: "now"},
		{Name: "min", Label: "Slower than", Hint: "2s"},
		{Name: "route", Label: "Route", Hint: "any"},
		{Name: "service", Label: "Service", Hint: "any"},
		{Name: "instance", Label: "Instance", Hint: "any"},
		{Name: "build", Label: "Build", Hint: "any"},
	}, func(f Field) bool { return !c.Applies(f.Name) })
	for i, f := range fields {
		fields[i].Value = c.Query.Get(f.Name)
		if m, ok := c.Mistakes[f.Name]; ok {
			fields[i].Value, fields[i].Mistake = m.Typed, m.Why
		}
	}
	return fields
}
