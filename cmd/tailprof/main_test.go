package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store/disk"
	"github.com/tailprof/tailprof/internal/testutil/formattest"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
	"github.com/tailprof/tailprof/report"
)

var request = formattest.Report()

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// workspace enters a folder with a store "dir" of two requests and a period, and some loose files.
func workspace(t *testing.T) {
	t.Chdir(t.TempDir())
	store, err := disk.Open(disk.Config{Dir: "dir", Instance: request.Instance, Stats: new(stats.Set), Logger: slog.New(slog.DiscardHandler)})
	check(t, err)
	hung := formattest.HostileReport()
	hung.ID, hung.TraceID, hung.Instance = "00000000000000aa", "", request.Instance
	hung.Start, hung.State = hung.Start.Add(time.Hour), report.InProgress
	check(t, store.SaveReport(request))
	check(t, store.SaveReport(hung))
	check(t, store.SavePeriod(formattest.Period()))
	check(t, store.Close())

	saved, err := pproffmt.EncodeReport(request)
	check(t, err)
	dump, err := pproffmt.EncodePeriod(formattest.Period())
	check(t, err)
	for name, data := range map[string]string{
		"request.pb.gz": string(saved), "period.pb.gz": string(dump), "cut.pb.gz": string(saved[:len(saved)-40]),
		"a.folded": "main;read 2\nmain;work 6\n", "b.folded": "main;work 12\nmain;write 4\n", "-odd.folded": "odd 1\n", "empty.folded": "",
		"halves.folded": "main;work 1.5\n", "workers.folded": "main;worker 7 5\n",
	} {
		check(t, os.WriteFile(name, []byte(data), 0o666))
	}
}

func tailprof(line string) (status int, out, errs string) {
	var stdout, stderr strings.Builder
	status = run(context.Background(), strings.Fields(line), streams{in: strings.NewReader("main;work 1\r\n"), out: &stdout, err: &stderr})
	return status, stdout.String(), stderr.String()
}

func succeed(t *testing.T, line string) string {
	t.Helper()
	status, out, errs := tailprof(line)
	if status != 0 {
		t.Fatalf("%s: status %d: %s", line, status, errs)
	}
	return out
}

func TestExactOutput(t *testing.T) {
	workspace(t)
	succeed(t, "convert a.folded -o x_GET.ssdump2.gz")
	for line, want := range map[string]string{
		"convert -to folded a.folded b.folded":         "main;read 2\nmain;work 18\nmain;write 4\n",
		"convert -counts 1 -to folded workers.folded":  "main;worker_7 5\n",
		"diff -to folded a.folded halves.folded":       "main;read 20 0\nmain;work 60 15\n",
		"convert a.folded - --to=FOLDED":               "main;read 2\nmain;work 7\n",
		"convert -to folded -- -odd.folded":            "odd 1\n",
		"convert -to folded x_GET.ssdump2.gz":          "GET;main;read 2\nGET;main;work 6\n",
		"diff -to folded a.folded b.folded":            "main;read 2 0\nmain;work 6 12\nmain;write 0 4\n",
		"diff -to folded x_GET.ssdump2.gz b.folded":    "main;read 2 0\nmain;work 6 12\nmain;write 0 4\n",
		"diff -normalize -to folded a.folded b.folded": "main;read 4 0\nmain;work 12 12\nmain;write 0 4\n",
	} {
		if got := succeed(t, line); got != want {
			t.Errorf("%s: %q", line, got)
		}
	}
	if _, _, errs := tailprof("convert -to folded workers.folded"); !strings.Contains(errs, "read as a comparison") {
		t.Errorf("a format without notes leaves a guess unsaid: %q", errs)
	}
	if data, _ := os.ReadFile("x_GET.ssdump2.gz"); !strings.HasPrefix(string(data), "\x1f\x8b") {
		t.Error("a .gz file is not gzipped")
	}
}

func TestOutputHas(t *testing.T) {
	workspace(t)
	for line, want := range map[string]string{
		"show request.pb.gz":                                      request.Verdict,
		"show dir " + request.ID:                                  request.Verdict,
		"show dir " + strings.ToUpper(request.TraceID):            request.Verdict,
		"show dir 00-" + request.TraceID + "-b7ad6b7169203331-01": request.Verdict,
		"show dir 00000000000000aa":                               "interrupted",
		"show -view all -to folded request.pb.gz":                 "example.com/shop.price;time.Sleep 2700000000\n",
		"show -group /orders/{id} -to folded period.pb.gz":        "/orders/{id};[unobserved] 100000000\n",
		"show a.folded":                                           "8 samples",
		"diff a.folded b.folded":                                  "+6 samples",
		"convert -to svg -width 640 -title Tuesday a.folded":      `width="640"`,
		"convert -to text request.pb.gz request.pb.gz":            "20.4 s",
		"list dir request.pb.gz":                                  "10.2s     done",
		"help":                                                    "tailprof convert",
		"help convert":                                            "-width",
	} {
		if got := succeed(t, line); !strings.Contains(got, want) {
			t.Errorf("%s: no %q in\n%s", line, want, got)
		}
	}
}

func TestIncidentsAndTheirRequests(t *testing.T) {
	const dir = "../../testdata/v1-incident"
	var list struct {
		Incidents []struct {
			ID, Culprit     string
			Requests, Saved int
		}
	}
	check(t, json.Unmarshal([]byte(succeed(t, "incidents -json "+dir)), &list))
	if len(list.Incidents) != 1 || list.Incidents[0].Requests != 100 || list.Incidents[0].Saved != 3 {
		t.Fatalf("got %+v", list)
	}
	id := list.Incidents[0].ID
	for line, want := range map[string][]string{
		"incidents " + dir: {id, "GET /export", "shop.writeCSV"},
		"list -route /cart -incident " + id + " " + dir:         {"0000000000000003", "held by GET /export"},
		"show ../../testdata/v1 " + dir + " " + storetest.ID(2): {"shop.writeCSV"},
	} {
		got := succeed(t, line)
		for _, part := range want {
			if !strings.Contains(got, part) {
				t.Errorf("%s: no %q in\n%s", line, part, got)
			}
		}
	}
	if got := succeed(t, "incidents -service other "+dir); strings.Contains(got, id) {
		t.Errorf("another service's: %s", got)
	}
	if status, _, errs := tailprof("list -incident 5 " + dir); status != 1 || !strings.Contains(errs, "no such incident") {
		t.Errorf("status %d: %s", status, errs)
	}
}

func TestHeapProfilesAreInKiBAndMiB(t *testing.T) {
	function := &profile.Function{ID: 1, Name: "main.grow"}
	location := &profile.Location{ID: 1, Line: []profile.Line{{Function: function}}}
	heap := &profile.Profile{
		SampleType: []*profile.ValueType{{Type: "inuse_space", Unit: "bytes"}}, Function: []*profile.Function{function},
		Location: []*profile.Location{location}, Sample: []*profile.Sample{{Location: []*profile.Location{location}, Value: []int64{3 << 20}}},
	}
	var file bytes.Buffer
	check(t, heap.Write(&file))
	t.Chdir(t.TempDir())
	check(t, os.WriteFile("heap.pb.gz", file.Bytes(), 0o666))
	for _, format := range []string{"text", "svg"} {
		if got := succeed(t, "show heap.pb.gz -to "+format); !regexp.MustCompile(`3(\.0)? MiB`).MatchString(got) {
			t.Errorf("%s: %.2000s", format, got)
		}
	}
}

func TestList(t *testing.T) {
	workspace(t)
	for flags, want := range map[string]string{
		"":                       "[00000000000000aa interrupted 00f067aa0ba902b7 done]",
		"-limit 0 request.pb.gz": "[00000000000000aa interrupted 00f067aa0ba902b7 done]",
		"-limit 1":               "[00000000000000aa interrupted]",
		"-group /orders/{id}":    "[00f067aa0ba902b7 done]",
		"-to 2026-01-31T16:00":   "[00f067aa0ba902b7 done]",
		"-from 2026-02-01":       "[]",
		"-search " + strings.ToUpper(request.TraceID): "[00f067aa0ba902b7 done]",
		"-search trace_id=" + request.TraceID:         "[00f067aa0ba902b7 done]",
		"-min 11s -search " + request.ID:              "[]",
		"-min 11s":                                    "[]",
	} {
		var list struct{ Requests []struct{ ID, State string } }
		check(t, json.Unmarshal([]byte(succeed(t, "list -json dir "+flags)), &list))
		if got := strings.NewReplacer("{", "", "}", "").Replace(fmt.Sprint(list.Requests)); got != want {
			t.Errorf("%s: %s", flags, got)
		}
	}
	if out := succeed(t, "list dir"); strings.Count(out, "\n") != 3 || strings.Contains(out, "\x1b") {
		t.Errorf("a hostile name broke the table:\n%s", out)
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	workspace(t)
	for _, c := range []struct {
		line   string
		status int
		want   string
	}{
		{"", 2, "Usage"},
		{"frobnicate", 2, `no command "frobnicate"`},
		{"diff a.folded", 2, "diff takes A B"},
		{"convert a.folded", 2, "-to is needed"},
		{"convert -to png a.folded", 2, "want one of pprof"},
		{"convert -to svg -width 3 a.folded", 2, "-width must be"},
		{"convert a.folded -o a.folded", 2, "would overwrite"},
		{"list -from 01/02/2026 dir", 2, "ambiguous"},
		{"show a.folded b.folded", 2, "not a request id"},
		{"convert -to folded empty.folded", 0, "warning: empty.folded holds no samples"},
		{"show missing", 1, "missing"},
		{"list missing", 1, "missing"},
		{"serve cut.pb.gz", 1, "cut.pb.gz: the file is truncated"},
		{"show dir", 1, "tailprof list dir"},
		{"show dir 0123456789abcdef", 1, "no request with the id"},
		{"show -group nope period.pb.gz", 1, `group "nope"`},
		{"convert a.folded cut.pb.gz -o b.folded", 1, "cut.pb.gz: the file is truncated"},
		{"convert -to folded a.folded request.pb.gz", 1, "a.folded holds counts of samples and request.pb.gz holds wall-clock time"},
		{"diff -to ssdump2 a.folded a.folded -o b.folded", 1, "cannot hold a comparison"},
	} {
		if status, out, errs := tailprof(c.line); status != c.status || out != "" || !strings.Contains(errs, c.want) {
			t.Errorf("%s: status %d, output %q, error %q; want %d, %q", c.line, status, out, errs, c.status, c.want)
		}
	}
	if data, _ := os.ReadFile("b.folded"); string(data) != "main;work 12\nmain;write 4\n" {
		t.Errorf("a failed command changed its output file to %q", data)
	}
}

// serve returns a func that gets a path below the link that the command prints.
func serve(t *testing.T, operands ...string) func(path, secret string) string {
	ctx, cancel := context.WithCancel(context.Background())
	r, w := io.Pipe()
	status := make(chan int)
	go func() {
		code := run(ctx, append([]string{"serve"}, operands...), streams{out: w, err: t.Output()})
		w.Close()
		status <- code
	}()
	t.Cleanup(func() {
		cancel()
		if code := <-status; code != 0 {
			t.Errorf("serve ended with status %d", code)
		}
	})
	line, err := bufio.NewReader(r).ReadString('\n')
	check(t, err)
	link := strings.TrimSpace(strings.TrimPrefix(line, "Serving on "))
	if !strings.HasPrefix(link, "http://127.0.0.1:") {
		t.Fatalf("not on loopback: %q", line)
	}
	return func(path, secret string) string {
		req, err := http.NewRequest(http.MethodGet, link+path, nil)
		check(t, err)
		req.Header.Set("Authorization", "Bearer "+secret)
		resp, err := http.DefaultClient.Do(req)
		check(t, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		check(t, err)
		return resp.Status + "\n" + string(body)
	}
}

func TestServeLeavesADirectoryUntouched(t *testing.T) {
	workspace(t)
	listing := func() map[string]time.Time {
		files := map[string]time.Time{}
		check(t, filepath.Walk("dir", func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				files[path] = info.ModTime()
			}
			return err
		}))
		return files
	}
	before := listing()
	get := serve(t, "dir")
	for path, want := range map[string]string{"": "interrupted", "requests/" + request.TraceID: request.Verdict, "groups": "901"} {
		if got := get(path, ""); !strings.Contains(got, want) {
			t.Errorf("/%s: no %q in\n%s", path, want, got)
		}
	}
	if after := listing(); !maps.Equal(before, after) {
		t.Errorf("the directory changed from %v to %v", before, after)
	}
}

func TestServeFiles(t *testing.T) {
	workspace(t)
	get := serve(t, "a.folded", "request.pb.gz", "period.pb.gz")
	for path, want := range map[string]string{
		"": "a.folded", "files/1?format=folded": "main;work 6", "files/2?format=html": "200 OK",
		"requests/" + request.ID: request.Verdict, "groups": "901",
	} {
		if got := get(path, ""); !strings.Contains(got, want) {
			t.Errorf("/%s: no %q in\n%.500s", path, want, got)
		}
	}
}

func TestServeWithASecret(t *testing.T) {
	workspace(t)
	t.Setenv(secretVariable, "open sesame")
	get := serve(t, "dir")
	if wrong, right := get("", "guess"), get("", "open sesame"); !strings.HasPrefix(wrong, "403") || !strings.HasPrefix(right, "200") {
		t.Errorf("with a wrong secret %.30q, with the right one %.30q", wrong, right)
	}
}
