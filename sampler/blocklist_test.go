package sampler_test

import (
	"context"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/sampler"
)

func libcheck(context.Context) {}

func TestAReportSaysWhatItsBlocklistRemoved(t *testing.T) {
	in := func(f any, d time.Duration) sampler.RawSample {
		return sampler.RawSample{PCs: []uintptr{reflect.ValueOf(f).Pointer() + 1}, Count: 1, Time: d}
	}
	g := start(t, sampler.Config{Blocklist: []string{"libc", "vdso"}})
	u := g.Unresolved()
	u.Samples = []sampler.RawSample{in(libcheck, 4*time.Second), in(bystander, time.Second)}
	r := u.Resolve()
	if len(r.Samples) != 1 || !strings.Contains(r.String(), `removed 4 s of 5 s (80%): 4 s by "libc"`) {
		t.Error(r)
	}
	if u.Samples = u.Samples[1:]; strings.Contains(u.Resolve().String(), "Blocklist") {
		t.Error("a blocklist that removed nothing has a note")
	}
}
