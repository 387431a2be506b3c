// Package input puts limits on what the readers take in.
package input

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
)

// The limits of one file.
const (
	MaxBytes   = 128 << 20 // after decompression
	MaxRecords = 2_000_000 // lines, tree nodes, or pprof samples, locations and functions
	MaxDepth   = 10_000    // frames in one stack
	MaxFrames  = 32 << 20  // frames in all stacks together
)

// GzipMagic begins every gzip stream.
const GzipMagic = "\x1f\x8b"

// Errors that the readers share.
var (
	ErrTruncated = errors.New("the file is truncated")
	ErrTooLarge  = errors.New("the file is too large")
)

// ReadAll returns the contents of r, decompressed if they are gzipped.
func ReadAll(r io.Reader) ([]byte, error) {
	buffered := bufio.NewReader(r)
	r = buffered
	magic, err := buffered.Peek(len(GzipMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if strings.HasPrefix(string(magic), GzipMagic) {
		if r, err = gzip.NewReader(io.LimitReader(buffered, 2*MaxBytes)); err != nil {
			return nil, explain(err)
		}
	}
	data, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return nil, explain(err)
	}
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("%w: it holds more than %d MiB, uncompressed", ErrTooLarge, MaxBytes>>20)
	}
	return data, nil
}

func explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: its gzip stream ends early", ErrTruncated)
	}
	return err
}

// CheckRecords returns an error if a file with n records is past the limit.
func CheckRecords(n int) error {
	if n > MaxRecords {
		return fmt.Errorf("%w: it has more than %d records", ErrTooLarge, MaxRecords)
	}
	return nil
}

// Tally counts the samples of a file, which in most formats share their frames
// and so can stand for far more than the file's size suggests.
type Tally struct {
	frames int
	total  int64
}

// Add counts a sample, and returns an error if that passes a limit.
func (t *Tally) Add(depth int, value int64) error {
	if value < 0 {
		value = -value
	}
	t.frames += depth
	switch {
	case depth > MaxDepth:
		return fmt.Errorf("%w: a stack is more than %d frames deep", ErrTooLarge, MaxDepth)
	case t.frames > MaxFrames:
		return fmt.Errorf("%w: its stacks have more than %d frames in all", ErrTooLarge, MaxFrames)
	case value < 0 || value > math.MaxInt64-t.total:
		return errors.New("the values add up to more than 64 bits can hold")
	}
	t.total += value
	return nil
}
