//go:build unix

package disk

import (
	"bytes"
	"compress/gzip"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
)

// readEverything asks r every kind of question, and returns the requests that it lists.
func readEverything(t *testing.T, r store.Reader) []int {
	t.Helper()
	_, _ = r.Load(t.Context(), storetest.Report(1).Summary)
	_, err := r.Groups(t.Context(), store.Filter{Group: new("g")})
	storetest.Must(t, err)
	_, err = store.Incidents(t.Context(), r, store.Query{}, storetest.Later)
	storetest.Must(t, err)
	return storetest.Numbers(storetest.All(t, r, store.Query{Search: "step"}))
}

// filled returns a store with a file of every kind, and their paths.
func filled(t *testing.T) (fixture, map[string]string) {
	f := open(t, Config{})
	storetest.Save(t, f, storetest.Report(1), storetest.Report(2, storetest.InGroup("other"), storetest.Running))
	storetest.Must(t, f.SavePeriod(storetest.Period("a", 0, "g")))
	storetest.Must(t, f.SaveCounts(storetest.Unsaved(storetest.Report(3), 9)))
	paths := map[string]string{"index": f.journal.path, "lock": f.lockPath(), "temp": f.tempPath(), "live": livePath(f.dir, f.instance)}
	for _, e := range f.where(func(e *entry) bool { return !e.is(isPartial) }) {
		name := [...]string{"request", "period", "counts"}[e.content()]
		paths[name] = filepath.Join(f.dir, e.path())
		if name == "request" {
			paths["twin"], paths["folder"] = filepath.Join(f.dir, e.twinPath()), filepath.Dir(paths[name])
		}
	}
	paths["state folder"] = filepath.Join(f.dir, stateFolder)
	return f, paths
}

// This test hangs where it fails worst.
func TestImpostorsCostAWarningOrAnErrorAndAreNeverFollowed(t *testing.T) {
	elsewhere := t.TempDir()
	precious, pipe := filepath.Join(elsewhere, "precious"), filepath.Join(elsewhere, "pipe")
	storetest.Must(t, os.WriteFile(precious, []byte("mine"), 0o600))
	storetest.Must(t, syscall.Mkfifo(pipe, 0o600))
	for impostor, plant := range map[string]func(path string) error{
		"pipe":           func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"directory":      func(path string) error { return os.MkdirAll(filepath.Join(path, "full"), 0o700) },
		"link to a file": func(path string) error { return os.Symlink(precious, path) },
		"link to a pipe": func(path string) error { return os.Symlink(pipe, path) },
		"socket": func(path string) error {
			t.Chdir(elsewhere) // a socket's path must be short
			l, err := net.Listen("unix", "socket")
			if err != nil {
				return err
			}
			defer l.Close()
			return os.Rename("socket", path)
		},
	} {
		for _, place := range []string{"index", "lock", "temp", "live", "request", "twin", "folder", "period", "counts", "state folder"} {
			t.Run(impostor+" for the "+place, func(t *testing.T) {
				f, paths := filled(t)
				storetest.Must(t, os.RemoveAll(paths[place]))
				storetest.Must(t, plant(paths[place]))
				check := func(s fixture, n int) {
					err := s.SaveReport(storetest.Report(n))
					if listed := readEverything(t, s); !slices.Contains(listed, 2) || err == nil && !slices.Contains(listed, n) {
						t.Errorf("lists %v after the error %v", listed, err)
					}
					if err != nil && !strings.Contains(err.Error(), f.dir) {
						t.Errorf("the error names no file: %v", err)
					}
					_, _ = s.Unsent(t.Context(), 9, true)
				}
				check(f, 4)
				storetest.Must(t, f.Close())

				reader, err := OpenReadOnly(f.dir, slog.New(slog.DiscardHandler))
				storetest.Must(t, err)
				if listed := readEverything(t, reader); !slices.Contains(listed, 2) {
					t.Errorf("a reader lists %v", listed)
				}
				if s, err := Open(Config{Dir: f.dir, Instance: storetest.Instance, Logger: f.log.Logger()}); err == nil {
					check(fixture{Store: s}, 5)
					storetest.Must(t, s.Close())
				} else if !strings.Contains(err.Error(), paths[place]) {
					t.Errorf("the error does not name the file: %v", err)
				}
				if data, err := os.ReadFile(precious); string(data) != "mine" {
					t.Fatalf("a link's target now holds %q, %v", data, err)
				}
			})
		}
	}
}

func TestHugeFilesAreRefusedInLittleMemory(t *testing.T) {
	var member bytes.Buffer
	zw := gzip.NewWriter(&member)
	_, _ = zw.Write(make([]byte, 8<<20))
	storetest.Must(t, zw.Close())
	for name, spoil := range map[string]func(path string) error{
		"4 GiB unzipped": func(path string) error { return os.WriteFile(path, bytes.Repeat(member.Bytes(), 512), 0o600) },
		"4 GiB long":     func(path string) error { return os.Truncate(path, 4<<30) },
	} {
		f, paths := filled(t)
		for _, place := range []string{"request", "period", "counts", "index"} {
			storetest.Must(t, spoil(paths[place]))
		}
		for question, ask := range map[string]func() (failed bool){
			"Load": func() bool {
				_, err := f.Load(t.Context(), storetest.Report(1).Summary)
				return err != nil
			},
			"Groups": func() bool {
				sum, _ := f.Groups(t.Context(), store.Filter{Group: new("g")})
				return len(sum.Warnings) > 0
			},
		} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			failed := ask()
			runtime.ReadMemStats(&after)
			if taken := (after.TotalAlloc - before.TotalAlloc) >> 20; !failed || taken > 16 {
				t.Errorf("%s: %s failed: %v, and took %d MiB", name, question, failed, taken)
			}
		}
	}
}
