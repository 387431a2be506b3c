package sampler_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/testutil/nativetest"
	"github.com/tailprof/tailprof/sampler"
	"github.com/tailprof/tailprof/sampler/native"
)

func TestMain(m *testing.M) { nativetest.Main(m) }

// Retried, since its subject is real time: how exact the time in C is.
func TestTimeInC(t *testing.T) {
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
	if !label.Fast() {
		t.Skip("native stacks need the fast snapshot path")
	}
	retry(t, func() error {
		r := do(t, sampler.Config{Blocklist: []string{"doze"}, Native: native.New(native.Config{})}, work)
		return cmp.Or(near(r, "compute", computed), near(r, "doze", 0))
	})
	retry(t, func() error {
		// On a busy machine the thread also waits for a CPU, which is left out.
		r := do(t, sampler.Config{OnCPU: true, Native: native.New(native.Config{})}, work)
		if got := timeIn(r, "compute"); got == 0 || got > computed*9/8 {
			return fmt.Errorf("%v of computing in %v:\n%v", got, computed, r)
		}
		return near(r, "doze", 0)
	})
}
