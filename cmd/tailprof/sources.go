package main

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"os"
	"strings"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/bucket"
	"github.com/tailprof/tailprof/internal/store/disk"
	"github.com/tailprof/tailprof/internal/store/memory"
)

func isBucket(name string) bool { return strings.HasPrefix(strings.ToLower(name), "s3://") }

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

func (s streams) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(s.err, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

func (s streams) readFile(name string) (*document.Document, error) {
	if name == "-" {
		return s.files.Read("standard input", s.in)
	}
	if isBucket(name) || isDir(name) {
		return nil, fmt.Errorf("%s is not a file; 'tailprof list %[1]s' lists its requests, and 'tailprof show %[1]s ID' prints one", name)
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	d, err := s.files.Read(name, f)
	if err == nil && len(d.Profile.Samples) == 0 && d.Base == nil {
		s.warn(name + " holds no samples")
	}
	return d, err
}

// open returns one reader of all directories, buckets and saved requests, and
// the files that are something other than one request.
func (s streams) open(ctx context.Context, names []string) (store.Reader, []*document.Document, error) {
	var (
		readers []store.Reader
		others  []*document.Document
		files   store.Store
	)
	for _, name := range names {
		var (
			r   store.Reader
			err error
		)
		switch {
		case isBucket(name):
			r, err = bucket.OpenURL(ctx, name)
		case isDir(name):
			r, err = disk.OpenReadOnly(name, s.logger())
		default:
			if files == nil {
				files = memory.New(math.MaxInt64, nil) // whatever the user named, none is evicted
				r = files
			}
			others, err = s.addFile(name, files, others)
		}
		if err != nil {
			return nil, nil, err
		}
		if r != nil {
			readers = append(readers, r)
		}
	}
	if len(readers) == 1 {
		return readers[0], others, nil
	}
	return store.Union(readers...), others, nil
}

func (s streams) addFile(name string, files store.Store, others []*document.Document) ([]*document.Document, error) {
	d, err := s.readFile(name)
	if err != nil {
		return nil, err
	}
	if d.Report != nil {
		err = files.SaveReport(d.Report)
	} else if others = append(others, d); d.Period != nil {
		err = files.SavePeriod(d.Period)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return others, nil
}
