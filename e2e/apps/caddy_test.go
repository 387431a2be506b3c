package apps

import (
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"
	_ "github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
	_ "github.com/caddyserver/caddy/v2/modules/filestorage"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

const slow = 200 * time.Millisecond

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

// startCaddy proxies to a backend, and returns its own URL. A process can do so
// with one profiler only, since modules are registered for good.
func startCaddy(t *testing.T, prof *tailprof.Profiler, backend string) string {
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	withCaddy(prof)
	free := listen(t)
	free.Close()
	config := fmt.Sprintf(`{
		"admin": {"disabled": true, "config": {"persist": false}},
		"logging": {"logs": {"default": {"writer": {"output": "discard"}}}},
		"storage": {"module": "file_system", "root": %q},
		"apps": {"http": {"servers": {"shop": {"listen": [%q], "automatic_https": {"disable": true}, "routes": [{"handle": [
			{"handler": "tailprof", "route": "/api/*"},
			{"handler": "reverse_proxy", "upstreams": [{"dial": %q}], "transport": {"protocol": "http", "response_header_timeout": "2s"}}
		]}]}}}}
	}`, t.TempDir(), free.Addr(), strings.TrimPrefix(backend, "http://"))
	if err := caddy.Load([]byte(config), true); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = caddy.Stop() })
	return "http://" + free.Addr().String()
}

func TestCaddyProfilesHaveTheStatusThatTheClientGot(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{SLA: slow})
	url := startCaddy(t, rig.Profiler, proftest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(slow)
		switch r.URL.Path {
		case "/api/504":
			<-r.Context().Done()
		case "/api/502":
			panic(http.ErrAbortHandler)
		default:
			w.WriteHeader(http.StatusCreated)
		}
	})))
	for _, want := range []string{"201", "504", "502"} {
		status, _ := proftest.Get(t, url+"/api/"+want)
		if r := rig.Next(); strconv.Itoa(status) != want || r.Status != want || r.Name != "GET /api/*" {
			t.Errorf("want %s: the client got %d, and the profile is %+v", want, status, r.Summary)
		} else {
			t.Log(r.Verdict)
		}
	}
}
