package pproffmt

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/tailprof/tailprof/internal/format/input"
)

// ErrNewer is returned for a file in a later version of the format.
var ErrNewer = errors.New("the file was written by a newer tailprof")

var (
	errDamaged  = errors.New("the file is damaged")
	errNoReport = errors.New("not the profile of one request saved by tailprof")
	errNoPeriod = errors.New("not a periodic dump saved by tailprof")
)

// maxStoredBytes is the most that a file in a store may decompress to. It is far
// above what tailprof writes, and bounds what a damaged one costs the host.
const maxStoredBytes = 32 << 20

// commentPrefix begins the comment that holds the envelope. pprof does not show
// comments that begin with '#'.
const commentPrefix = "#tailprof "

// The layout of a gzip header with an extra field (RFC 1952, section 2.3).
const (
	gzipFlagsAt    = 3
	gzipExtraFlag  = 1 << 2
	gzipSubfieldAt = 12
	subfieldID     = "TP"
	subfieldHeader = len(subfieldID) + 2
)

// writeWith writes the profile with body in a comment and, if it fits, head in
// the gzip header, where it can be read without decompressing anything.
func (b *builder) writeWith(w io.Writer, body, head envelope) error {
	body.Version, head.Version = version, version
	bodyJSON, err := json.Marshal(body)
	if err != nil {
		return err
	}
	b.p.Comments = append(b.p.Comments, commentPrefix+string(bodyJSON))
	headJSON, err := json.Marshal(head)
	if err != nil {
		return err
	}
	if subfieldHeader+len(headJSON) > math.MaxUint16 {
		return b.write(w, nil)
	}
	return b.write(w, append(binary.LittleEndian.AppendUint16([]byte(subfieldID), uint16(len(headJSON))), headJSON...))
}

// readHead returns the envelope in the gzip header or, failing that, the one in
// the comment. It reads the header itself, since a gzip.Reader costs ten times
// as much to set up.
func readHead(r io.Reader) (*envelope, error) {
	header := make([]byte, gzipSubfieldAt+subfieldHeader)
	n, err := io.ReadFull(r, header)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	}
	subfield := header[gzipSubfieldAt:]
	if err != nil || !bytes.HasPrefix(header, []byte(input.GzipMagic)) ||
		header[gzipFlagsAt]&gzipExtraFlag == 0 || !bytes.HasPrefix(subfield, []byte(subfieldID)) {
		return readEnvelope(io.MultiReader(bytes.NewReader(header[:n]), r))
	}
	head := make([]byte, binary.LittleEndian.Uint16(subfield[len(subfieldID):]))
	if _, err := io.ReadFull(r, head); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("%w: it ends in its gzip header", input.ErrTruncated)
	} else if err != nil {
		return nil, err
	}
	return parseEnvelope(head)
}

func readEnvelope(r io.Reader) (*envelope, error) {
	data, err := input.ReadUpTo(r, maxStoredBytes)
	if err != nil {
		return nil, err
	}
	p, err := parse(data)
	if err != nil {
		return nil, err
	}
	return envelopeOf(p)
}

// envelopeOf returns an empty envelope for a profile of another origin, and for
// one that pprof merged from several of ours.
func envelopeOf(p *profile.Profile) (*envelope, error) {
	var found []string
	for _, comment := range p.Comments {
		if text, ok := strings.CutPrefix(comment, commentPrefix); ok {
			found = append(found, text)
		}
	}
	if len(found) != 1 {
		return &envelope{}, nil
	}
	data := []byte(found[0])
	// Each object or array takes tens of bytes of memory for two of input.
	if err := input.CheckRecords(bytes.Count(data, []byte("{")) + bytes.Count(data, []byte("["))); err != nil {
		return nil, err
	}
	return parseEnvelope(data)
}

func parseEnvelope(data []byte) (*envelope, error) {
	var e envelope
	err := json.Unmarshal(data, &e)
	// The version is read even where other fields have changed their types.
	if e.Version > version {
		return nil, fmt.Errorf("%w: its format is version %d, and this release reads up to %d; upgrade, or open it with go tool pprof", ErrNewer, e.Version, version)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	if e.Version < 1 {
		return nil, fmt.Errorf("%w: it has no format version", errDamaged)
	}
	return &e, nil
}
