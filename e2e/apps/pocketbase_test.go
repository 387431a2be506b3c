package apps

import (
	"bufio"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/pocketbase/pocketbase/apis"
	"github.com/pocketbase/pocketbase/core"
	_ "github.com/pocketbase/pocketbase/migrations"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

// startPocketBase serves an app with an empty database, and returns it and its URL.
func startPocketBase(t *testing.T, prof *tailprof.Profiler, routes map[string]func(*core.RequestEvent) error) (core.App, string) {
	app := core.NewBaseApp(core.BaseAppConfig{DataDir: t.TempDir()})
	if err := app.Bootstrap(); err != nil {
		t.Fatal(err)
	}
	listener, servers := listen(t), make(chan *http.Server, 1)
	app.OnServe().BindFunc(func(e *core.ServeEvent) error {
		e.Listener, e.InstallerFunc = listener, nil // which would open a browser
		for path, handle := range routes {
			e.Router.GET(path, handle)
		}
		defer func() { servers <- e.Server }()
		return e.Next()
	})
	withPocketBase(prof, app)
	stopped := make(chan error, 1)
	go func() { stopped <- apis.Serve(app, apis.ServeConfig{HttpAddr: listener.Addr().String()}) }()
	select {
	case err := <-stopped:
		t.Fatal(err)
	case server := <-servers:
		t.Cleanup(func() {
			server.Close()
			<-stopped
			_ = app.ResetBootstrapState()
		})
	}
	return app, "http://" + listener.Addr().String()
}

func slowHook(e *core.RecordsListRequestEvent) error {
	time.Sleep(slow)
	return e.TooManyRequestsError("", nil)
}

func TestPocketBaseProfilesHaveTheRouteTheStatusAndTheHook(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{SLA: slow})
	app, url := startPocketBase(t, rig.Profiler, nil)
	app.OnRecordsListRequest().BindFunc(slowHook)

	// A subscription stays open meanwhile, and is not slow.
	realtime, err := http.Get(url + "/api/realtime")
	if err != nil {
		t.Fatal(err)
	}
	defer realtime.Body.Close()
	if line, err := bufio.NewReader(realtime.Body).ReadString('\n'); !strings.HasPrefix(line, "id:") {
		t.Fatalf("the subscription began with %q: %v", line, err)
	}

	status, body := proftest.Get(t, url+"/api/collections/users/records")
	r := rig.Next()
	if status != http.StatusTooManyRequests || r.Status != "429" || r.Name != "GET /api/collections/{collection}/records" || !strings.Contains(r.Verdict, "slowHook") {
		t.Errorf("the client got %d %s, and the profile is %+v", status, body, r.Summary)
	}
	if live := rig.List("/live"); len(live) > 0 {
		t.Errorf("still running: %+v", live)
	}
}
