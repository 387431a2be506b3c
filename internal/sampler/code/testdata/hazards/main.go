// This program prints its hazard, if any. Build tags choose what else it links.
package main

import (
	"fmt"

	"github.com/tailprof/tailprof/internal/sampler/code"
)

var uses []func()

func main() {
	for _, use := range uses {
		use()
	}
	reason, overridable := code.RecorderHazard()
	fmt.Printf("overridable=%v reason=%q\n", overridable, reason)
}
