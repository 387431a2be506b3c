//go:build !unix

package process

import "time"

// processCPU is unknown here, so no stall is ever reported.
func processCPU() time.Duration { return -1 }
