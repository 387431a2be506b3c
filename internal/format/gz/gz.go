// Package gz writes gzip files cheaply.
package gz

import (
	"bytes"
	"compress/gzip"
	"io"
	"sync"
)

// StoredOverhead is what [Stored] adds to data of under 64 KiB.
const StoredOverhead = 28

// A compressor is about a megabyte, which costs more to make than to use. The
// collector takes them back between bursts.
var fast, none = pool(gzip.BestSpeed), pool(gzip.NoCompression)

func pool(level int) *sync.Pool {
	return &sync.Pool{New: func() any {
		zw, _ := gzip.NewWriterLevel(nil, level) // fails only for a bad level
		return zw
	}}
}

// Write compresses to w what fill writes. Extra is the header's extra field, or nil.
func Write(w io.Writer, extra []byte, fill func(io.Writer) error) error {
	zw := fast.Get().(*gzip.Writer)
	defer fast.Put(zw)
	zw.Reset(w)
	zw.Extra = extra
	if err := fill(zw); err != nil {
		return err
	}
	return zw.Close()
}

// Stored returns a gzip file that holds data uncompressed.
func Stored(data []byte) []byte {
	file := bytes.NewBuffer(make([]byte, 0, len(data)+StoredOverhead))
	zw := none.Get().(*gzip.Writer)
	defer none.Put(zw)
	zw.Reset(file)
	_, _ = zw.Write(data) // a buffer takes everything
	_ = zw.Close()
	return file.Bytes()
}
