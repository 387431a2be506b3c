package tailprof_test

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/format"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

// testdata/v1 is what the demo left when it was killed. It stands for the
// directories that users have, so it must never be rewritten.
func TestDirectoryOfFormatVersion1Opens(t *testing.T) {
	for _, keepIndex := range []bool{true, false} {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS("testdata/v1")); err != nil {
			t.Fatal(err)
		}
		if !keepIndex {
			if err := os.RemoveAll(filepath.Join(dir, ".tailprof")); err != nil {
				t.Fatal(err)
			}
		}
		rig := proftest.Start(t, tailprof.Config{Dir: dir, MaxAge: 100 * 365 * 24 * time.Hour})
		want := map[string][]string{
			"GET /sleep":            {"interrupted", "sleeping at shop.go"},
			"GET /stock":            {"done", "waiting for a mutex", "recountStock"},
			"GET /checkout":         {"done", "4bf92f3577b34da6a3ce929d0e0e4736", "waiting for an outgoing gRPC call"},
			"/shop.Payments/Charge": {"done", "4bf92f3577b34da6a3ce929d0e0e4736", "checkForFraud"},
		}
		saved := rig.List("/")
		if len(saved) != len(want) {
			t.Fatalf("the list is %+v", saved)
		}
		for _, entry := range saved {
			for _, name := range format.Names() {
				status, body := proftest.Get(t, rig.Pages+"/requests/"+entry.ID+"?format="+name)
				if status != http.StatusOK || body == "" {
					t.Errorf("%s as %s: %d %.100s", entry.Name, name, status, body)
				}
				for _, part := range want[entry.Name] {
					if name == "json" && !strings.Contains(body, part) {
						t.Errorf("%s lacks %q", entry.Name, part)
					}
				}
			}
		}
		groups := map[string]int{"GET /products/{id}": 3, "GET /stock": 1, "GET /checkout": 1, "/shop.Payments/Charge": 1}
		if got := rig.Groups(); !maps.Equal(got, groups) || rig.Figure("disk_damaged_files")+rig.Figure("disk_foreign_files") != 0 {
			t.Errorf("the groups are %v, and the log is %q", got, rig.Log())
		}
	}
}
