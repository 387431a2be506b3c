package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/tailprof/tailprof/internal/format"
	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/svg"
	"github.com/tailprof/tailprof/report"
)

// output is what the flags of show, diff and convert ask for.
type output struct {
	format   format.Format
	fallback string // the format if no flag names one
	file     string
	view     report.View
	group    *string
	title    string
	width    int
}

func newOutput(flags *flag.FlagSet, fallback string) *output {
	o := &output{fallback: fallback}
	names := strings.Join(format.Names(), ", ")
	flags.Func("to", "the `format` to write: "+names+" (default: by the name of -o"+strings.TrimSuffix(", else "+fallback, ", else ")+")", func(name string) error {
		var ok bool
		if o.format, ok = format.Lookup(name); !ok {
			return errors.New("want one of " + names)
		}
		return nil
	})
	flags.StringVar(&o.file, "o", "-", "the `file` to write, gzipped if its name ends in .gz")
	flags.Func("view", "the `view` of a request: critical, handler or all (default: the file's own)", func(name string) error {
		o.view = report.View(strings.ToLower(name))
		if !slices.Contains([]report.View{report.CriticalView, report.HandlerView, report.AllView}, o.view) {
			return errors.New("want critical, handler or all")
		}
		return nil
	})
	flags.Func("group", "keep only the samples of the group with this `key`", func(key string) error {
		o.group = &key
		return nil
	})
	flags.StringVar(&o.title, "title", "", "the `title` (default: the request's or the file's name)")
	flags.IntVar(&o.width, "width", svg.DefaultWidth, "the width of an SVG, in `pixels`")
	return o
}

// emit reads files, makes one document of them and writes it.
func (o *output) emit(s streams, files []string, combine func(...*document.Document) (*document.Document, error)) error {
	if err := o.check(s, files); err != nil {
		return err
	}
	var docs []*document.Document
	for _, name := range files {
		d, err := s.readFile(name)
		if err != nil {
			return err
		}
		if d = o.narrow(d); len(files) > 1 {
			d.Title = name // for errors and headings: two files may have one base name, or one request name
		}
		docs = append(docs, d)
	}
	if err := s.files.Align(docs); err != nil {
		return err
	}
	d, err := combine(docs...)
	if err != nil {
		return err
	}
	return o.write(s, d)
}

// check settles the format, and finds mistakes before any file is read.
func (o *output) check(s streams, inputs []string) error {
	if o.format.Name == "" {
		var ok bool
		if o.format, ok = format.ForFile(o.file); !ok {
			if o.format, ok = format.Lookup(o.fallback); !ok {
				return usagef("-to is needed: one of %s", strings.Join(format.Names(), ", "))
			}
		}
	}
	if o.width < svg.MinWidth || o.width > svg.MaxWidth {
		return usagef("-width must be from %d to %d", svg.MinWidth, svg.MaxWidth)
	}
	if o.file == "-" {
		if o.format.Binary() && isTerminal(s.out) {
			return usagef("%s is a binary format: give -o FILE, or redirect the output", o.format.Name)
		}
		return nil
	}
	if target, err := os.Stat(o.file); err == nil {
		for _, name := range inputs {
			if info, err := os.Stat(name); err == nil && os.SameFile(info, target) {
				return usagef("-o would overwrite the input %s", name)
			}
		}
	}
	return nil
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

func (o *output) narrow(d *document.Document) *document.Document {
	if d.Report != nil && o.view != "" {
		d.Profile, d.View = d.Report.Profile(o.view), o.view
	}
	if o.group == nil || d.Report != nil && d.Report.Group == *o.group {
		return d
	}
	d.Report = nil
	for _, p := range []*report.Profile{d.Profile, d.Base} {
		if p != nil {
			p.Samples = slices.DeleteFunc(p.Samples, func(s report.Sample) bool { return s.Group != *o.group })
		}
	}
	return d
}

// write touches the output only once all of it is ready.
func (o *output) write(s streams, d *document.Document) error {
	if o.group != nil && len(d.Profile.Samples) == 0 {
		return fmt.Errorf("no sample is in the group %q; 'tailprof show FILE' lists a file's groups", *o.group)
	}
	d.Title, d.Width = cmp.Or(o.title, d.Title), o.width
	var buf bytes.Buffer
	var err error
	if strings.HasSuffix(strings.ToLower(o.file), ".gz") && !strings.HasSuffix(o.format.Ext, ".gz") {
		zw := gzip.NewWriter(&buf)
		err = cmp.Or(o.format.Write(zw, d), zw.Close())
	} else {
		err = o.format.Write(&buf, d)
	}
	if err != nil {
		return err
	}
	if o.file == "-" {
		_, err := buf.WriteTo(s.out)
		return err
	}
	return os.WriteFile(o.file, buf.Bytes(), 0o666)
}
