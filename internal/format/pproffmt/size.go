package pproffmt

import (
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tailprof/tailprof/internal/format/input"
)

// checkSize refuses a message with too many records before the parser, which
// has no limits, turns each two bytes of it into a struct of two hundred.
func checkSize(data []byte) error {
	for records := 1; len(data) > 0; records++ {
		_, _, n := protowire.ConsumeField(data)
		if err := protowire.ParseError(n); errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("%w, or is not a pprof file", input.ErrTruncated)
		} else if err != nil {
			return errors.New("not a valid pprof file: it is not a protocol buffer")
		}
		if err := input.CheckRecords(records); err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}
