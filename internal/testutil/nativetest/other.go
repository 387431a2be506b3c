//go:build !(linux && amd64 && cgo)

package nativetest

import "errors"

// Supported is false, so Build skips the test before the rest is reached.
const Supported = false

func Open(string) (*Library, error)            { return nil, errors.ErrUnsupported }
func (*Library) Close()                        {}
func (*Library) Call(string, int64) int64      { return 0 }
func (*Library) CallBack(string, func()) int64 { return 0 }
