package pproffmt

import (
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tailprof/tailprof/internal/format/input"
)

// The fields of profile.proto whose messages hold lists of messages.
const sampleField, locationField = 2, 4

// maxParts bounds the labels, lines and other fields of all samples and locations.
const maxParts = 5 * input.MaxRecords

// checkSize refuses a message with too many records before the parser, which
// has no limits, turns each two bytes of it into a struct of two hundred.
func checkSize(data []byte) error {
	records, parts, packed := 0, 0, 0
	return eachField(data, func(number protowire.Number, body []byte) error {
		records++
		if err := input.CheckRecords(records); err != nil || number != sampleField && number != locationField {
			return err
		}
		return eachField(body, func(field protowire.Number, list []byte) error {
			if number == sampleField && field <= 2 { // its locations and values
				packed += countVarints(list)
			}
			if parts++; parts > maxParts || packed > input.MaxFrames {
				return fmt.Errorf("%w: its samples have too many frames or labels", input.ErrTooLarge)
			}
			return nil
		})
	})
}

// eachField calls visit for each field, with its body if it has a length.
func eachField(data []byte, visit func(protowire.Number, []byte) error) error {
	for len(data) > 0 {
		number, kind, n := protowire.ConsumeField(data)
		if err := protowire.ParseError(n); errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("%w, or is not a pprof file", input.ErrTruncated)
		} else if err != nil {
			return errors.New("not a valid pprof file: it is not a protocol buffer")
		}
		var body []byte
		if kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(data)
			body, _ = protowire.ConsumeBytes(data[tag:])
		}
		if err := visit(number, body); err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}

func countVarints(packed []byte) (n int) {
	for _, b := range packed {
		if b < 0x80 {
			n++
		}
	}
	return n
}
