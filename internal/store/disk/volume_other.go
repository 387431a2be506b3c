//go:build !linux && !darwin

package disk

import "math"

// volumeSize is unknown here.
func volumeSize(string) int64 { return math.MaxInt64 }
