package fleet

import (
	"errors"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/disk"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
)

var loopbackURL = regexp.MustCompile(`(http://127\.0\.0\.1:\d+)\D`)

// program is a process that serves /profiles.
type program struct {
	site
	*exec.Cmd
}

func build(t *testing.T, packages ...string) (dir string) {
	dir = t.TempDir()
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"build", "-o", dir}, packages...)...)
	cmd.Dir = filepath.Join("..", "..")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return dir
}

func run(t *testing.T, path string, args ...string) program {
	out := new(storetest.Log)
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Stdout, cmd.Stderr = out, out
	storetest.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's context has killed it
		if t.Failed() {
			t.Logf("%s printed:\n%s", cmd, out)
		}
	})
	storetest.Eventually(t, path+" to print its URL", func() bool { return loopbackURL.MatchString(out.String()) })
	return program{site(loopbackURL.FindStringSubmatch(out.String())[1]), cmd}
}

func (p program) sendSlowRequest(t *testing.T, traceID string) {
	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, string(p.site)+"/sleep", nil)
	storetest.Must(t, err)
	r.Header.Set("traceparent", "00-"+traceID+"-00f067aa0ba902b7-01")
	response, err := http.DefaultClient.Do(r)
	storetest.Must(t, err)
	storetest.Must(t, response.Body.Close())
}

// inDirectory returns the slow requests of a group and their time, by a replica's own files.
func inDirectory(t *testing.T, dir, group string) (requests, nanoseconds int64) {
	files, err := disk.OpenReadOnly(dir, nil)
	storetest.Must(t, err)
	sum, err := files.Groups(t.Context(), store.Filter{Group: &group})
	storetest.Must(t, err)
	for _, g := range sum.Groups {
		requests, nanoseconds = requests+g.SlowRequests, nanoseconds+g.All().Total()
	}
	return requests, nanoseconds
}

func TestThreeReplicas(t *testing.T) {
	g := useBucket(t)
	bin := build(t, "./examples/demo", "./cmd/tailprof")
	t.Setenv("TAILPROF_TIMELINE", "off") // so that captures do not wait for it
	var (
		replicas [3]program
		dirs     [3]string
	)
	for i, period := range []string{"2s", "1h", "2s"} { // the second writes its period only when it closes
		dirs[i] = t.TempDir()
		replicas[i] = run(t, filepath.Join(bin, "demo"), "-addr", "127.0.0.1:0", "-dir", dirs[i], "-traffic=false", "-s3", g.url, "-period", period)
	}
	killed, closed, survivor := replicas[0], replicas[1], replicas[2]
	for trace, replica := range []program{killed, closed, closed, survivor} {
		replica.sendSlowRequest(t, storetest.TraceID(trace))
	}
	var all list
	storetest.Eventually(t, "one replica to list all requests as done", func() bool {
		all = getJSON[list](t, survivor.site, "/?format=json")
		return len(all.Requests) == 4 && !slices.ContainsFunc(all.Requests, func(r request) bool { return r.State != "done" })
	})
	group := all.Requests[0].Group

	storetest.Must(t, closed.Process.Signal(syscall.SIGTERM))
	storetest.Must(t, closed.Wait())
	var sum int64
	for i, sent := range []int64{1, 2, 1} {
		var requests, nanoseconds int64
		storetest.Eventually(t, "a replica's period", func() bool {
			requests, nanoseconds = inDirectory(t, dirs[i], group)
			return requests == sent
		})
		sum += nanoseconds
	}
	for _, replica := range []program{killed, survivor} {
		storetest.Eventually(t, "a replica's uploads", func() bool { return replica.status(t).Figures["upload_backlog"] == 0 })
	}
	storetest.Must(t, killed.Process.Kill())
	_ = killed.Wait() // it was killed
	storetest.Must(t, errors.Join(os.RemoveAll(dirs[0]), os.RemoveAll(dirs[1])))

	laptop := run(t, filepath.Join(bin, "tailprof"), "serve", "-addr", "127.0.0.1:0", g.url)
	for name, s := range map[string]site{"the survivor": survivor.site, "tailprof serve": laptop.site} {
		g.calls.Store(0)
		found := getJSON[request](t, s, "/requests/"+storetest.TraceID(0)+"?format=json")
		t.Logf("%s took %d calls to find %+v", name, g.calls.Load(), found)
		if found.ID != all.Requests[3].ID || found.State != "done" || g.calls.Load() > 3 {
			t.Errorf("%s should have found %s, in 3 calls", name, all.Requests[3].ID)
		}
		if _, stacks := s.get(t, "/requests/"+storetest.TraceID(0)+"?format=folded"); !strings.Contains(stacks, "time.Sleep") {
			t.Errorf("%s shows the stacks %s", name, stacks)
		}
		if own := getJSON[list](t, s, "/?format=json&instance="+url.QueryEscape(found.Instance)); len(own.Requests) != 1 {
			t.Errorf("%s lists for the killed instance %+v", name, own)
		}
		merged := getJSON[struct{ Total int64 }](t, s, "/groups?format=json&set=all&key="+url.QueryEscape(group))
		if merged.Total != sum || sum == 0 {
			t.Errorf("%s merges the group to %d ns; the three directories held %d", name, merged.Total, sum)
		}
	}
}
