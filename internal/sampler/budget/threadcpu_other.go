//go:build !linux && !darwin

package budget

import (
	"time"

	"github.com/tailprof/tailprof/internal/request/clock"
)

// Without a fine thread clock, wall time is an upper bound.
func threadCPU() time.Duration { return clock.Now() }
