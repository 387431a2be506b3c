package middleware_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware"
)

func TestARunningRequestHasTheRouteThatServesIt(t *testing.T) {
	rig := proftest.Start(t, everythingIsSlow)
	var running string
	mux := http.NewServeMux()
	for _, pattern := range []string{"/files/{name}", "/files/{dir}/{name}", "shop.test/files/{item}", "PURGE /cache/{key}", "/cache/"} {
		mux.HandleFunc(pattern, func(http.ResponseWriter, *http.Request) { running = rig.List("/live")[0].Name })
	}
	for _, c := range []struct{ method, url, want string }{
		{"GET", "/files/a/b", "GET /files/{dir}/{name}"},
		{"GET", "/files/a%2Fb", "GET /files/{name}"},
		{"GET", "http://shop.test/files/a", "GET shop.test/files/{item}"},
		{"PURGE", "/cache/a", "OTHER /cache/{key}"},
	} {
		middleware.HTTP(rig.Profiler)(mux).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(c.method, c.url, nil))
		if ended := rig.Next().Name; running != c.want || ended != c.want {
			t.Errorf("%s %s: %q while running, then %q", c.method, c.url, running, ended)
		}
	}
}
