//go:build !cgo

package probe

import (
	"errors"

	"github.com/tailprof/tailprof/internal/sampler/native/gothread"
)

var errNoCgo = errors.New("the program was built without cgo")

// Handler and Probe are never made without cgo.
type (
	Handler struct {
		Signal int
		Passed error
	}
	Probe struct{}
)

func Install([]int, func(uint64) string) (*Handler, error) { return nil, errNoCgo }
func (*Handler) Check() error                              { return errNoCgo }
func (*Handler) Close()                                    {}
func (*Handler) NewProbe(int) (*Probe, error)              { return nil, errNoCgo }
func (*Probe) Waiting() bool                               { return false }
func (*Probe) Arm([]gothread.Pin) bool                     { return false }
func (*Probe) Take() (Capture, bool)                       { return Capture{}, false }
func (*Probe) Close()                                      {}
