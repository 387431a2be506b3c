package fleet

import (
	"context"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
	"github.com/tailprof/tailprof/sink"
	"github.com/tailprof/tailprof/sink/s3"
)

type incident struct {
	ID              string
	Requests, Saved int
	Groups          []struct{ Key string }
}

func TestAStormIsOneIncidentAfterARestartAndOnAnotherReplica(t *testing.T) {
	const outliers = 3000
	g := useBucket(t)
	start := func(dir string, withBucket bool) (*tailprof.Profiler, site) {
		config := tailprof.Config{Dir: dir, MaxDiskBytes: 1 << 20, SLA: 200 * time.Millisecond, Logger: new(storetest.Log).Logger()}
		if withBucket {
			bucket, err := s3.New(s3.Config{URL: g.url})
			storetest.Must(t, err)
			config.Sinks = []sink.Sink{bucket}
		}
		p, err := tailprof.New(config)
		storetest.Must(t, err)
		server := httptest.NewServer(p.Handler())
		t.Cleanup(func() {
			server.Close()
			_ = p.Close()
		})
		return p, site(server.URL)
	}
	largest := func(s site) (found incident) {
		for _, in := range getJSON[struct{ Incidents []incident }](t, s, "/incidents?format=json").Incidents {
			if in.Requests > found.Requests {
				found = in
			}
		}
		return found
	}
	isWhole := func(in incident) bool {
		return in.Requests >= outliers*95/100 && in.Requests <= outliers*105/100 && len(in.Groups) == 2
	}

	dir := t.TempDir()
	first, firstSite := start(dir, false)
	var jobs sync.WaitGroup
	release := make(chan struct{})
	for n := range outliers {
		jobs.Go(func() {
			_ = first.Do(t.Context(), []string{"cart", "orders"}[n%2], func(context.Context) error {
				<-release
				return nil
			})
		})
	}
	storetest.Eventually(t, "the hung jobs to be an incident", func() bool { return isWhole(largest(firstSite)) })
	id := largest(firstSite).ID
	close(release)
	jobs.Wait()
	_ = first.Close() // what it has no time to save, it counts

	_, restarted := start(dir, true)
	if in := largest(restarted); !isWhole(in) || in.Saved == 0 || in.Saved > 200 {
		t.Errorf("after the restart: %+v", in)
	}
	storetest.Eventually(t, "the uploads", func() bool { return restarted.status(t).Figures["upload_backlog"] == 0 })
	_, other := start(t.TempDir(), true)
	for name, s := range map[string]site{"the restarted": restarted, "another": other} {
		if in := getJSON[incident](t, s, "/incidents/"+id+"?format=json"); !isWhole(in) {
			t.Errorf("on %s replica: %+v", name, in)
		} else {
			t.Logf("on %s replica: %+v", name, in)
		}
	}
}
