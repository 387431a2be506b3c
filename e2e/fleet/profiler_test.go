package fleet

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
	"github.com/tailprof/tailprof/sink"
	"github.com/tailprof/tailprof/sink/s3"
)

// site is the address of a server of /profiles.
type site string

func (s site) get(t *testing.T, path string) (status int, body string) {
	t.Helper()
	response, err := http.Get(string(s) + "/profiles" + path)
	storetest.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	storetest.Must(t, err)
	return response.StatusCode, string(text)
}

func getJSON[T any](t *testing.T, s site, path string) (value T) {
	t.Helper()
	status, body := s.get(t, path)
	if err := json.Unmarshal([]byte(body), &value); err != nil || status != http.StatusOK {
		t.Fatalf("%s: %d %s", path, status, body)
	}
	return value
}

type request struct {
	ID, Group, State, Verdict, Instance string
	TraceID                             string `json:"trace_id"`
}

type list struct {
	Requests []request
	Warnings []string
}

type status struct {
	Figures map[string]float64
	Sources map[string]struct {
		On  bool
		Why string
	}
}

func (s site) status(t *testing.T) status { return getJSON[status](t, s, "/status?format=json") }

// service is a profiler in this process, with a bucket.
type service struct {
	site
	*tailprof.Profiler
	log *storetest.Log
}

func startService(t *testing.T, url string, maxDiskBytes int64) service {
	bucket, err := s3.New(s3.Config{URL: url})
	storetest.Must(t, err)
	s := service{log: new(storetest.Log)}
	s.Profiler, err = tailprof.New(tailprof.Config{
		Dir: t.TempDir(), MaxDiskBytes: maxDiskBytes, SLA: 10 * time.Millisecond, CPUBudget: 1, Timeline: tailprof.TimelineOff,
		Sinks: []sink.Sink{bucket}, Logger: s.log.Logger(),
	})
	storetest.Must(t, err)
	t.Cleanup(func() { storetest.Must(t, s.Close()) })
	server := httptest.NewServer(s.Handler())
	t.Cleanup(server.Close)
	s.site = site(server.URL)
	return s
}

// runSlowJobs returns when the jobs are saved.
func (s service) runSlowJobs(t *testing.T, n int) {
	for range n {
		storetest.Must(t, s.Do(t.Context(), "job", func(context.Context) error {
			time.Sleep(10 * time.Millisecond)
			return nil
		}))
	}
	storetest.Eventually(t, "the jobs to be saved", func() bool { return s.status(t).Figures["captured"] == float64(n) })
}

func TestOutage(t *testing.T) {
	const jobs = 40
	for name, maxDiskBytes := range map[string]int64{"within the spool's cap": 0, "past it": 40 << 10} {
		t.Run(name, func(t *testing.T) {
			g := useBucket(t)
			g.goDown()
			s := startService(t, g.url, maxDiskBytes)
			s.runSlowJobs(t, jobs)
			spooled := getJSON[list](t, s.site, "/?format=json")
			if len(spooled.Requests) == 0 || len(spooled.Warnings) != 1 || !strings.Contains(spooled.Warnings[0], "s3://"+bucketName) {
				t.Errorf("during the outage, the list is %+v", spooled)
			}

			g.recover()
			storetest.Eventually(t, "the spool to empty", func() bool { return s.status(t).Figures["upload_backlog"] == 0 })
			arrived, dropped := g.objects(t, "requests/"), int(s.status(t).Figures["dropped_uploads"])
			if arrived != len(spooled.Requests) || arrived+dropped != jobs || (dropped > 0) != (maxDiskBytes > 0) {
				t.Errorf("of %d captures, %d were spooled, %d arrived and %d were dropped", jobs, len(spooled.Requests), arrived, dropped)
			}
			// A job has no trace id, so it is one object and one marker.
			if markers := g.objects(t, "by-time/"); markers != arrived || g.puts.Load() != int64(2*arrived+g.objects(t, "counts/")) {
				t.Errorf("%d markers and %d writes for %d captures", markers, g.puts.Load(), arrived)
			}
			if after := getJSON[list](t, s.site, "/?format=json"); len(after.Requests) != arrived || len(after.Warnings) > 0 || !s.status(t).Sources["s3"].On {
				t.Errorf("afterwards, the list is %+v and the status %+v", after, s.status(t).Sources)
			}
		})
	}
}

func TestFailuresAreExplained(t *testing.T) {
	for want, cause := range map[string]func(*testing.T, *gateway){
		"credentials were rejected": func(t *testing.T, _ *gateway) { t.Setenv("AWS_SECRET_ACCESS_KEY", secretKey+"-wrong") },
		"check the access key":      func(t *testing.T, _ *gateway) { t.Setenv("AWS_ACCESS_KEY_ID", accessKey+"WRONG") },
		"does not exist":            func(_ *testing.T, g *gateway) { g.url = "s3://missing/prod" },
		"throttling":                func(_ *testing.T, g *gateway) { g.throttle() },
	} {
		t.Run(want, func(t *testing.T) {
			g := useBucket(t)
			cause(t, g)
			s := startService(t, g.url, 0)
			s.runSlowJobs(t, 1)
			storetest.Eventually(t, "the log to tell", func() bool { return s.log.Has("cannot upload") && s.log.Has("cannot list") })
			_, statusPage := s.get(t, "/status")
			_, listPage := s.get(t, "/?format=html")
			if !s.log.Has(want) || !strings.Contains(statusPage, want) {
				t.Errorf("the log:\n%s\nthe status:\n%s", s.log, statusPage)
			}
			if shown := s.log.String() + statusPage + listPage; strings.Contains(shown, accessKey) || strings.Contains(shown, secretKey) {
				t.Errorf("a credential shows in %s", shown)
			}
		})
	}
}
