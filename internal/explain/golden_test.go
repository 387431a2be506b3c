package explain_test

import (
	"flag"
	"os"
	"reflect"
	"testing"

	"github.com/tailprof/tailprof/internal/explain"
	"github.com/tailprof/tailprof/internal/testutil/reporttest"
	"github.com/tailprof/tailprof/report"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func load(t testing.TB, name string) *recording {
	t.Helper()
	r, err := reporttest.Load[recording]("testdata/" + name + ".json.gz")
	if err != nil {
		t.Fatal(err)
	}
	return r
}

var loaded = map[string]*recording{}

// shared is load for a test that changes nothing.
func shared(t testing.TB, name string) *recording {
	if loaded[name] == nil {
		loaded[name] = load(t, name)
	}
	return loaded[name]
}

func build(t testing.TB, r *recording) *report.Report {
	t.Helper()
	rep := explain.Build(&r.Observation)
	if err := reporttest.Check(rep); err != nil {
		t.Fatal(err)
	}
	return rep
}

func TestRecordedRequestsGiveTheirGoldenReports(t *testing.T) {
	for _, sc := range scenes {
		t.Run(sc.name, func(t *testing.T) {
			r := shared(t, sc.name)
			rep := build(t, r)
			if !reflect.DeepEqual(r, load(t, sc.name)) || !reflect.DeepEqual(rep, build(t, r)) {
				t.Error("Build changed its input, or gave another report the second time")
			}
			got, golden := reporttest.Outline(rep), "testdata/"+sc.name+".txt"
			if *update {
				if err := os.WriteFile(golden, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if want, err := os.ReadFile(golden); err != nil || got != string(want) {
				t.Errorf("got\n%s\nwant\n%s%v", got, want, err)
			}
		})
	}
}
