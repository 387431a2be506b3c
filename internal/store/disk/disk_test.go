package disk

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/format"
	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
	"github.com/tailprof/tailprof/report"
)

// fixture is a store with what it tells the outside.
type fixture struct {
	*Store
	set *stats.Set
	log *storetest.Log
}

func open(t testing.TB, c Config) fixture {
	t.Helper()
	f := fixture{set: new(stats.Set), log: new(storetest.Log)}
	if c.Dir == "" {
		c.Dir = filepath.Join(t.TempDir(), "profiles")
	}
	c.Instance, c.Stats, c.Logger = cmp.Or(c.Instance, storetest.Instance), f.set, f.log.Logger()
	var err error
	f.Store, err = Open(c)
	storetest.Must(t, err)
	t.Cleanup(func() { storetest.Must(t, f.Close()) })
	<-f.indexed
	return f
}

func (f fixture) reopen(t testing.TB) fixture {
	t.Helper()
	storetest.Must(t, f.Close())
	return open(t, Config{Dir: f.dir, MaxBytes: f.maxBytes, Instance: "next"})
}

// files returns the paths below dir, outside the state folder.
func files(t testing.TB, dir string) (paths []string) {
	t.Helper()
	storetest.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && !strings.HasPrefix(path, stateFolder) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func wantListed(t testing.TB, r store.Reader, want ...int) {
	t.Helper()
	if got := storetest.Numbers(storetest.All(t, r, store.Query{})); !slices.Equal(got, want) {
		t.Errorf("listed %v, want %v", got, want)
	}
}

func pathOf(dir string, r *report.Report) string {
	e := captureEntry(r.Summary)
	return filepath.Join(dir, e.path())
}

func TestContract(t *testing.T) {
	storetest.TestStore(t, func(t *testing.T, maxBytes int64) store.Store { return open(t, Config{MaxBytes: maxBytes}).Store })
}

func TestTheDirectoryIsTheTruth(t *testing.T) {
	for name, read := range map[string]func(*testing.T, fixture) store.Reader{
		"restarted": func(t *testing.T, f fixture) store.Reader { return f.reopen(t) },
		"without a journal": func(t *testing.T, f fixture) store.Reader {
			storetest.Must(t, os.RemoveAll(filepath.Join(f.dir, stateFolder)))
			return f.reopen(t)
		},
		"with half a journal": func(t *testing.T, f fixture) store.Reader {
			storetest.Must(t, os.Truncate(f.journal.path, f.journal.offset/2))
			return f.reopen(t)
		},
		"read-only": func(t *testing.T, f fixture) store.Reader {
			r, err := OpenReadOnly(f.dir, f.logger)
			storetest.Must(t, err)
			return r
		},
	} {
		t.Run(name, func(t *testing.T) {
			storetest.TestReader(t, func(t *testing.T, reports []*report.Report, periods []*period.Period) store.Reader {
				f := open(t, Config{})
				storetest.Save(t, f, reports...)
				for _, p := range periods {
					storetest.Must(t, f.SavePeriod(p))
				}
				return read(t, f)
			})
		})
	}
}

func TestLayout(t *testing.T) {
	f := open(t, Config{})
	storetest.Save(t, f, storetest.Report(1, storetest.Running), storetest.Report(1, storetest.InGroup("GET")))
	storetest.Must(t, f.SavePeriod(storetest.Period("a", 0, "x", "y")))
	totals := map[string]int64{ // in ssdump, a count stands for 10 ms
		"GET/20260301T120001.000000000Z_0000000000000001.pb.gz":               int64(time.Second),
		"GET/20260301T120001.000000000Z_0000000000000001.ssdump2.gz":          100,
		"af63dc4c8601ec8c_20260301T120000000Z_20260301T120100000Z.ssdump3.gz": 218,
		"period_20260301T120000.000000000Z_af63dc4c8601ec8c.pb.gz":            int64(2180 * time.Millisecond),
	}
	got := files(t, f.dir)
	if folders, _ := os.ReadDir(f.dir); len(got) != len(totals) || len(folders) != 4 {
		t.Fatalf("files %q in %v", got, folders)
	}
	for _, path := range got {
		data, err := os.ReadFile(filepath.Join(f.dir, path))
		storetest.Must(t, err)
		doc, err := format.Read(path, bytes.NewReader(data))
		storetest.Must(t, err)
		if doc.Profile.Total() != totals[path] || !bytes.HasPrefix(data, []byte("\x1f\x8b")) {
			t.Errorf("%s adds up to %d, and begins with %q", path, doc.Profile.Total(), data[:2])
		}
		if strings.Contains(path, "ssdump3") && !slices.ContainsFunc(doc.Profile.Samples, func(s report.Sample) bool { return s.Group == "y" }) {
			t.Errorf("%s lacks its groups", path)
		}
	}
	storetest.Must(t, filepath.Walk(f.dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

var hostileKeys = []string{
	"", ".", "..", "../../x", `..\..\x`, "/etc/passwd", "C:", "<script>", "a\x00b", "a\nb", ".tailprof", "con", "CON", "nul.txt", "com1", "aux ",
	"GET", "get", "Get", "orders", "Orders", "é", "e\u0301", "lost+found", "-rf", "a.", strings.Repeat("x", 10<<10), strings.Repeat("x", 10<<10) + "y",
}

func TestHostileKeysGetFoldersOfTheirOwn(t *testing.T) {
	portable := regexp.MustCompile(`^[a-z0-9+][a-z0-9_+-]{0,63}$`)
	f := open(t, Config{})
	seen := map[string]bool{}
	for n, key := range hostileKeys {
		folder := strings.ToLower(folderOf(key))
		if seen[folder] || !portable.MatchString(folder) || windowsNames.MatchString(folder) {
			t.Errorf("%.20q has the folder %q", key, folder)
		}
		seen[folder] = true
		storetest.Save(t, f, storetest.Report(n, storetest.InGroup(key)))
	}
	storetest.Must(t, os.Remove(f.journal.path))
	f = f.reopen(t)
	for n, key := range hostileKeys {
		if got := storetest.Numbers(storetest.All(t, f, store.Query{Filter: store.Filter{Group: &key}})); !slices.Equal(got, []int{n}) {
			t.Errorf("%.20q lists %v", key, got)
		}
	}
	if around, _ := os.ReadDir(filepath.Dir(f.dir)); len(around) != 1 {
		t.Errorf("beside the directory: %v", around)
	}
}

func TestUnusableDirectory(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	storetest.Must(t, os.WriteFile(file, nil, 0o600))
	for _, dir := range []string{file, filepath.Join(file, "below")} {
		if _, err := Open(Config{Dir: dir}); err == nil || !strings.Contains(err.Error(), dir) || !strings.Contains(err.Error(), "not a directory") {
			t.Errorf("Open(%s): %v", dir, err)
		}
		if _, err := OpenReadOnly(dir, nil); err == nil || !strings.Contains(err.Error(), "not a directory") {
			t.Errorf("OpenReadOnly(%s): %v", dir, err)
		}
	}
}

func TestPartialsOfADeadInstanceAreInterrupted(t *testing.T) {
	first := open(t, Config{})
	second := open(t, Config{Dir: first.dir, Instance: "second"})
	storetest.Save(t, first, storetest.Report(1, storetest.Running))
	for unsent, want := range []report.Progress{report.InProgress, report.Interrupted} {
		listed := storetest.All(t, second, store.Query{})[0]
		loaded, err := second.Load(t.Context(), listed)
		storetest.Must(t, err)
		uploads, err := second.Unsent(t.Context(), 9, true)
		if listed.State != want || loaded.State != want || len(uploads) != unsent {
			t.Errorf("want %s: listed as %s, loaded as %s, %d to upload (%v)", want, listed.State, loaded.State, len(uploads), err)
		}
		storetest.Must(t, first.Close())
	}
	if first.SaveReport(storetest.Report(2)) == nil {
		t.Error("saved after Close")
	}
}

func TestReadOnlyWritesNothing(t *testing.T) {
	f := open(t, Config{})
	storetest.Save(t, f, storetest.Report(1, storetest.Running), storetest.Report(2))
	copied := t.TempDir()
	storetest.Must(t, os.CopyFS(copied, os.DirFS(f.dir)))
	storetest.Must(t, os.RemoveAll(filepath.Join(copied, stateFolder)))
	for _, dir := range []string{copied, filepath.Dir(pathOf(copied, storetest.Report(1)))} {
		r, err := OpenReadOnly(dir, nil)
		storetest.Must(t, err)
		if all := storetest.All(t, r, store.Query{}); len(all) != 2 || all[1].State != report.Interrupted {
			t.Errorf("%s lists %+v", dir, all)
		}
	}
	if top, _ := os.ReadDir(copied); len(top) != 1 || !slices.Equal(files(t, copied), files(t, f.dir)) {
		t.Errorf("the copy now holds %v: %q", top, files(t, copied))
	}
}
