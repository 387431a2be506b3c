// Package input puts limits on what the readers take in.
package input

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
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

// trusted is how much is decompressed into memory before the whole is known to fit.
const trusted = 1 << 20

// ReadAll returns the contents of r, decompressed if they are gzipped, up to MaxBytes.
func ReadAll(r io.Reader) ([]byte, error) { return ReadUpTo(r, MaxBytes) }

// ReadUpTo is ReadAll with another limit. A small file that decompresses to more
// is refused without taking that memory.
func ReadUpTo(r io.Reader, limit int64) ([]byte, error) {
	tooLarge := fmt.Errorf("%w: it holds more than %d MiB, uncompressed", ErrTooLarge, limit>>20)
	if f, ok := r.(fs.File); ok {
		if info, err := f.Stat(); err == nil && info.Size() > limit {
			return nil, tooLarge
		}
	}
	buffered := bufio.NewReader(io.LimitReader(r, limit+1))
	magic, err := buffered.Peek(len(GzipMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if string(magic) != GzipMagic {
		data, err := io.ReadAll(buffered)
		if int64(len(data)) > limit {
			return nil, tooLarge
		}
		return data, err
	}

	var compressed bytes.Buffer
	unzipped, err := gzip.NewReader(io.TeeReader(buffered, &compressed))
	if err != nil {
		return nil, explain(err)
	}
	start, err := io.ReadAll(io.LimitReader(unzipped, trusted))
	if err != nil || len(start) < trusted {
		return start, explain(err)
	}
	// Measure the rest, and only then decompress it again to keep it.
	rest, err := io.Copy(io.Discard, io.LimitReader(unzipped, limit))
	if trusted+rest > limit || int64(compressed.Len()) > limit {
		return nil, tooLarge
	} else if err != nil {
		return nil, explain(err)
	}
	data := make([]byte, trusted+rest)
	if err = unzipped.Reset(&compressed); err == nil {
		_, err = io.ReadFull(unzipped, data)
	}
	return data, err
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
