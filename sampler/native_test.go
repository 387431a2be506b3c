package sampler_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/native/nativetest"
	"github.com/tailprof/tailprof/internal/snapshot"
	"github.com/tailprof/tailprof/sampler"
	"github.com/tailprof/tailprof/sampler/native"
)

func TestMain(m *testing.M) { nativetest.Main(m) }

func TestOnCPUInC(t *testing.T) {
	lib := nativetest.Load(t, "work.c")
	var computed time.Duration
	work := func(context.Context, *sampler.Guard) {
		lib.Call("doze", 100_000)
		began := time.Now()
		lib.Call("compute", 300_000)
		computed = time.Since(began)
	}
	if r := do(t, sampler.Config{OnCPU: true}, work); timeIn(r, "runtime.cgocall") > 0 || !strings.Contains(r.String(), "in cgo calls is left out") {
		t.Errorf("without native stacks:\n%v", r)
	}
	if !snapshot.Fast() {
		t.Skip("native stacks need the fast snapshot path")
	}
	retry(t, func() error {
		r := do(t, sampler.Config{OnCPU: true, Native: native.New(native.Config{})}, work)
		if dozed := timeIn(r, "doze"); dozed > 0 {
			return fmt.Errorf("%v of waiting in\n%v", dozed, r)
		}
		return near(r, "compute", computed)
	})
}
