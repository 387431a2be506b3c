package apps

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pocketbase/pocketbase/core"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

// PocketBase writes through one connection. Nothing here is wrapped, and the
// configuration is the default.
func TestPocketBaseWritesBlameTheRouteThatHoldsTheConnection(t *testing.T) {
	const rounds, writers = 3, 4
	rig := proftest.Start(t, tailprof.Config{})
	holding := make(chan struct{}, 1)
	app, url := startPocketBase(t, rig.Profiler, map[string]func(*core.RequestEvent) error{
		"/import": func(e *core.RequestEvent) error {
			return e.App.RunInTransaction(func(core.App) error {
				holding <- struct{}{}
				time.Sleep(1500 * time.Millisecond)
				return nil
			})
		},
	})
	notes := core.NewBaseCollection("notes")
	notes.CreateRule = new("") // anyone may
	if err := app.Save(notes); err != nil {
		t.Fatal(err)
	}

	var right, wrong, silent int
	for range rounds {
		var requests sync.WaitGroup
		requests.Go(func() { proftest.Get(t, url+"/import") })
		<-holding
		for range writers {
			requests.Go(func() {
				resp, err := http.Post(url+"/api/collections/notes/records", "application/json", strings.NewReader("{}"))
				if err != nil || resp.Body.Close() != nil || resp.StatusCode != http.StatusOK {
					t.Errorf("creating a record: %v, %v", resp, err)
				}
			})
		}
		requests.Wait()
		for range 1 + writers {
			r := rig.Next()
			t.Logf("%s: %s", r.Name, r.Verdict)
			switch {
			case r.Method != http.MethodPost:
			case strings.Contains(r.Verdict, "router.go"):
				t.Error("the verdict points at the router")
			case r.Culprit == "":
				silent++
			case strings.Contains(r.Culprit, "GET /import"):
				right++
			default:
				wrong++
			}
		}
	}
	if t.Logf("%d right, %d wrong, %d silent", right, wrong, silent); wrong > 0 || right <= silent {
		t.Fail()
	}
}
