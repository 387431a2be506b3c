package logtext

import (
	"cmp"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"

	"github.com/tailprof/tailprof/internal/safe"
)

const (
	maxDepth = 16
	// A value with more elements than this is not asked to describe itself.
	maxElements = 4 * Limit
)

// show returns the start of what fmt's %v would, which has no way to stop.
func show(value slog.Value) string {
	if value.Kind() != slog.KindAny {
		return safe.Clip(value.String(), Limit)
	}
	var p printer
	p.value(reflect.ValueOf(value.Any()), 0)
	return safe.Clip(p.String(), Limit)
}

// printer ends by filling up: every value but an empty string adds a byte, and so
// does the gap before the next.
type printer struct{ strings.Builder }

func (p *printer) full() bool { return p.Len() > Limit }

func (p *printer) text(s string) { p.WriteString(s[:min(len(s), Limit+1)]) }

func (p *printer) value(v reflect.Value, depth int) {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	switch {
	case p.full():
	case !v.IsValid():
		p.text("<nil>")
	case depth > maxDepth:
		p.text("…")
	case !v.CanInterface() || !describesItself(v.Type()):
		p.structure(v, depth)
	case large(v):
		// Not its fields either, which the method may be there to hide.
		p.text("<large " + v.Type().String() + ">")
	default:
		p.text(describe(v.Interface()))
	}
}

func (p *printer) structure(v reflect.Value, depth int) {
	switch v.Kind() {
	case reflect.String:
		p.text(v.String())
	case reflect.Slice, reflect.Array:
		p.list("[", v.Len(), "]", func(i int) { p.value(v.Index(i), depth+1) })
	case reflect.Struct:
		p.list("{", v.NumField(), "}", func(i int) { p.value(v.Field(i), depth+1) })
	case reflect.Map:
		entries := firstEntries(v, min(v.Len(), (Limit-p.Len())/4+1))
		p.list("map[", len(entries), "]", func(i int) {
			p.value(entries[i].key, depth+1)
			p.text(":")
			p.value(entries[i].value, depth+1)
		})
		if len(entries) < v.Len() {
			p.text("…")
		}
	case reflect.Pointer:
		// As in fmt, only the outermost is followed: what lies further may be under a lock.
		if kind := v.Elem().Kind(); depth == 0 && slices.Contains([]reflect.Kind{reflect.Array, reflect.Slice, reflect.Struct, reflect.Map}, kind) {
			p.text("&")
			p.value(v.Elem(), depth+1)
		} else {
			fmt.Fprint(p, v.UnsafePointer())
		}
	default:
		fmt.Fprint(p, v)
	}
}

func (p *printer) list(open string, n int, closing string, element func(int)) {
	p.text(open)
	for i := 0; i < n && !p.full(); i++ {
		if i > 0 {
			p.text(" ")
		}
		element(i)
	}
	p.text(closing)
}

type entry struct{ key, value reflect.Value }

// firstEntries returns n entries of a map, sorted if the keys are strings or integers.
func firstEntries(m reflect.Value, n int) (entries []entry) {
	for iter := m.MapRange(); len(entries) < n && iter.Next(); {
		entries = append(entries, entry{iter.Key(), iter.Value()})
	}
	slices.SortFunc(entries, func(a, b entry) int {
		switch {
		case a.key.CanInt():
			return cmp.Compare(a.key.Int(), b.key.Int())
		case a.key.CanUint():
			return cmp.Compare(a.key.Uint(), b.key.Uint())
		case a.key.Kind() == reflect.String:
			start := func(s string) string { return s[:min(len(s), Limit)] }
			return cmp.Compare(start(a.key.String()), start(b.key.String()))
		}
		return 0
	})
	return entries
}

func describesItself(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[fmt.Formatter]()) || t.Implements(reflect.TypeFor[error]()) || t.Implements(reflect.TypeFor[fmt.Stringer]())
}

// describe calls the value's own method. Unlike fmt, it does not copy the result.
func describe(value any) (text string) {
	err := safe.Call(func() error {
		switch value := value.(type) {
		case fmt.Formatter:
			text = fmt.Sprint(value)
		case error:
			text = value.Error()
		case fmt.Stringer:
			text = value.String()
		}
		return nil
	})
	if v := reflect.ValueOf(value); err != nil && v.Kind() == reflect.Pointer && v.IsNil() {
		return "<nil>"
	} else if err != nil {
		return "<" + err.Error() + ">"
	}
	return text
}

// large reports whether v, or a field of it, is a long list, as in a bytes.Buffer,
// a big.Int or the result of errors.Join. It reads nothing that is beside a lock.
func large(v reflect.Value) bool {
	long := func(v reflect.Value) bool {
		return (v.Kind() == reflect.Slice || v.Kind() == reflect.Array || v.Kind() == reflect.Map) && v.Len() > maxElements
	}
	if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
		return long(v)
	}
	for i := range v.NumField() {
		t := v.Field(i).Type()
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if t.PkgPath() == "sync" {
			return false
		}
	}
	for i := range v.NumField() {
		if long(v.Field(i)) {
			return true
		}
	}
	return false
}
