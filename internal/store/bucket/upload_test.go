package bucket

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/disk"
	"github.com/tailprof/tailprof/internal/store/memory"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
	"github.com/tailprof/tailprof/report"
	"github.com/tailprof/tailprof/sink"
)

var unavailable = failWith(http.StatusServiceUnavailable, "ServiceUnavailable", "")

func startOnDisk(t *testing.T, c disk.Config) (*disk.Store, replica) {
	c.Stats, c.Logger = new(stats.Set), new(storetest.Log).Logger()
	local, err := disk.Open(c)
	storetest.Must(t, err)
	t.Cleanup(func() { storetest.Must(t, local.Close()) })
	return local, start(t, local, c.Stats)
}

func startInMemory(t *testing.T, reports ...*report.Report) replica {
	set := new(stats.Set)
	local := memory.New(1<<20, set)
	storetest.Save(t, local, reports...)
	return start(t, local, set)
}

func (r replica) awaitEmptySpool(t *testing.T) {
	t.Helper()
	storetest.Eventually(t, "the spool to empty", func() bool { return storetest.Figure(t, r.set, "upload_backlog") == 0 })
}

func TestAfterAnOutageEachCaptureHasArrivedOnceOrIsCounted(t *testing.T) {
	const saved = 80
	fake := startFake(t)
	fake.setFault(unavailable)
	local, r := startOnDisk(t, disk.Config{Dir: t.TempDir(), MaxBytes: 60 << 10})
	for n := range saved {
		storetest.Save(t, local, storetest.Report(n))
	}
	storetest.Eventually(t, "the outage to be told", func() bool { return r.log.Has("cannot upload to the bucket") })
	fake.setFault(nil)
	r.awaitEmptySpool(t)

	inBucket := storetest.All(t, r, store.Query{})
	for _, kept := range storetest.All(t, local, store.Query{}) {
		if !slices.ContainsFunc(inBucket, func(s report.Summary) bool { return s.ID == kept.ID }) {
			t.Errorf("%s is on disk, and has not arrived", kept.ID)
		}
	}
	// One that was evicted while on its way both arrives and counts as dropped.
	arrived, dropped := len(inBucket), storetest.Figure(t, r.set, "dropped_uploads")
	if dropped == 0 || arrived+dropped < saved || arrived+dropped > saved+parallelUploads {
		t.Errorf("%d arrived and %d were dropped, of %d", arrived, dropped, saved)
	}
	tables := len(fake.keys(countsFolder))
	fake.locked(func() {
		if fake.puts != 3*arrived+tables {
			t.Errorf("%d writes for %d captures", fake.puts, arrived)
		}
	})
	if !r.status().On || !r.log.Has("can upload to the bucket again") || strings.Count(r.log.String(), "cannot upload") != 1 {
		t.Errorf("status %+v, with the log\n%s", r.status(), r.log)
	}
}

func TestUploadsResumeAfterARestart(t *testing.T) {
	fake, dir := startFake(t), t.TempDir()
	local, r := startOnDisk(t, disk.Config{Dir: dir, Instance: storetest.Instance})
	storetest.Save(t, local, storetest.Report(3, storetest.Running), storetest.Report(1))
	r.awaitEmptySpool(t)
	if keys := fake.keys(requestsFolder); len(keys) != 1 {
		t.Errorf("while one request runs, the bucket has %q", keys)
	}

	// The object of request 2 arrives, and its markers do not.
	fake.setFault(func(w http.ResponseWriter, r *http.Request) bool {
		return !strings.Contains(r.URL.Path, requestKey(storetest.ID(2))) && unavailable(w, r)
	})
	storetest.Save(t, local, storetest.Report(2))
	storetest.Must(t, local.SavePeriod(storetest.Period("a", 0, "g")))
	r.sink.Stop(t.Context())
	storetest.Must(t, local.Close())

	fake.setFault(nil)
	_, r = startOnDisk(t, disk.Config{Dir: dir, Instance: "next"})
	storetest.Eventually(t, "the rest to arrive", func() bool { return len(fake.keys("")) == 3*3+1 })
	r.sink.Stop(t.Context())
	all := storetest.All(t, r, store.Query{})
	loaded, err := r.Load(t.Context(), all[0])
	if sent := storetest.Figure(t, r.set, "uploaded"); sent != 3 || len(all) != 3 || all[0].State != report.Interrupted || err != nil || loaded.State != report.Interrupted {
		t.Errorf("sent %d after the restart, and lists %+v (%v)", sent, all, err)
	}
}

func TestStopUploadsWhatIsStillRunning(t *testing.T) {
	startFake(t)
	r := startInMemory(t, storetest.Report(1, storetest.Running))
	r.sink.Stop(t.Context())
	if all := storetest.All(t, r, store.Query{}); len(all) != 1 || all[0].State != report.Interrupted {
		t.Errorf("got %+v", all)
	}
}

func TestStopOutlastsThrottling(t *testing.T) {
	var calls atomic.Int64
	startFake(t).setFault(func(w http.ResponseWriter, r *http.Request) bool {
		// Bursts that the last capture, too, can outlast: each of closingAttempts makes two calls.
		return calls.Add(1)%20 >= 15 && failWith(http.StatusServiceUnavailable, "SlowDown", "")(w, r)
	})
	var reports []*report.Report
	for n := range 60 {
		reports = append(reports, storetest.Report(n))
	}
	r := startInMemory(t, reports...)
	r.sink.Stop(t.Context())
	if left := storetest.Figure(t, r.set, "upload_backlog"); left > 0 {
		t.Errorf("%d were left behind", left)
	}
}

func TestAHangingServerDelaysNeitherSavesNorStop(t *testing.T) {
	fake := startFake(t)
	uploading := make(chan struct{}, 99)
	fake.setFault(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPut {
			uploading <- struct{}{}
		}
		<-r.Context().Done()
		return true
	})
	began := time.Now()
	local, r := startOnDisk(t, disk.Config{Dir: t.TempDir()})
	storetest.Save(t, local, storetest.Report(1))
	<-uploading
	storetest.Save(t, local, storetest.Report(2))
	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	r.sink.Stop(brief)
	if time.Since(began) >= callTimeout {
		t.Error("waited for the server")
	}
}

func TestFilesThatCannotBeUploadedDoNotHoldUpOthers(t *testing.T) {
	fake, dir := startFake(t), t.TempDir()
	local, err := disk.Open(disk.Config{Dir: dir})
	storetest.Must(t, err)
	storetest.Save(t, local, storetest.Report(1), storetest.Report(2), storetest.Report(3, storetest.InGroup("torn")))
	storetest.Must(t, local.Close())
	torn, _ := filepath.Glob(filepath.Join(dir, "torn", "*.pb.gz"))
	storetest.Must(t, os.Truncate(torn[0], 20))
	fake.setFault(func(w http.ResponseWriter, r *http.Request) bool {
		return strings.Contains(r.URL.Path, storetest.ID(2)) && failWith(http.StatusBadRequest, "EntityTooLarge", "")(w, r)
	})
	_, r := startOnDisk(t, disk.Config{Dir: dir})
	r.sink.Stop(t.Context())
	if all := storetest.All(t, r, store.Query{}); len(all) != 1 || storetest.Figure(t, r.set, "dropped_unfit_uploads") != 2 || !r.log.Has("giving up") {
		t.Errorf("got %+v, with the log\n%s", all, r.log)
	}
}

func TestFailuresAreExplainedWithoutCredentials(t *testing.T) {
	quoting := "you sent " + testKey + " and " + testSecret
	for want, fault := range map[string]func(http.ResponseWriter, *http.Request) bool{
		"credentials were rejected": failWith(http.StatusForbidden, "SignatureDoesNotMatch", quoting),
		"lack s3:PutObject":         failWith(http.StatusForbidden, "AccessDenied", quoting),
		"does not exist: create it": failWith(http.StatusNotFound, "NoSuchBucket", quoting),
		"throttling":                failWith(http.StatusServiceUnavailable, "SlowDown", quoting),
		"correct AWS_REGION":        failWith(http.StatusMovedPermanently, "PermanentRedirect", quoting),
		"cannot be reached":         func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) },
	} {
		t.Run(want, func(t *testing.T) {
			startFake(t).setFault(fault)
			r := startInMemory(t, storetest.Report(1))
			storetest.Eventually(t, "the log to tell", func() bool { return r.log.Has("cannot upload") && r.log.Has("cannot list") })
			_, openErr := OpenURL(t.Context(), testURL)
			if status := r.status(); status.On || !strings.Contains(status.Why, want) || !r.log.Has(want) || openErr == nil {
				t.Errorf("status %+v, with the log\n%s", status, r.log)
			}
			if told := fmt.Sprint(r.status(), r.log, openErr); strings.Contains(told, testKey) || strings.Contains(told, testSecret) {
				t.Errorf("a credential shows in %s", told)
			}
		})
	}
}

func TestOneBucketForEachProfiler(t *testing.T) {
	startFake(t)
	local := memory.New(1<<20, nil)
	start(t, local, new(stats.Set))
	if second := start(t, local, new(stats.Set)); !second.log.Has("one bucket only") {
		t.Errorf("the log has %s", second.log)
	}
}

func TestSaveUploadsWithoutASpool(t *testing.T) {
	fake := startFake(t)
	s, err := New(Config{URL: testURL})
	storetest.Must(t, err)
	file, err := pproffmt.EncodeReport(storetest.Report(1))
	storetest.Must(t, err)
	storetest.Must(t, s.Save(t.Context(), sink.Capture{Pprof: file}))
	if keys := fake.keys(""); len(keys) != 3 {
		t.Errorf("the bucket has %q", keys)
	}
}
