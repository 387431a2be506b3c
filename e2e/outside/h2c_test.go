package outside_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/h2c" //nolint:staticcheck // services still use it

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware"
)

func TestEachRequestOverH2CIsProfiled(t *testing.T) {
	skipAll := middleware.WithSkip(func(*http.Request) bool { return true })
	for name, outer := range map[string][]middleware.Option{"both sides": nil, "skipped outside": {skipAll}} {
		t.Run(name, func(t *testing.T) {
			rig := proftest.Start(t, tailprof.Config{})
			mux := http.NewServeMux()
			mux.HandleFunc("/known", func(http.ResponseWriter, *http.Request) {})
			mux.HandleFunc("/upgraded", func(http.ResponseWriter, *http.Request) {})
			mux.Handle("/profiles/", rig.Handler())
			url := rig.Serve(h2c.NewHandler(middleware.HTTP(rig.Profiler)(mux), new(http2.Server)), outer...) //nolint:staticcheck // likewise

			transport := &http.Transport{Protocols: new(http.Protocols)}
			defer transport.CloseIdleConnections()
			transport.Protocols.SetUnencryptedHTTP2(true)
			for _, path := range []string{"/known", "/known", "/known", "/profiles/"} {
				resp, err := (&http.Client{Transport: transport}).Get(url + path)
				if err != nil {
					t.Fatal(err)
				}
				resp.Body.Close()
				if refused := resp.StatusCode == http.StatusForbidden; refused != (path == "/profiles/") {
					t.Errorf("%s: %s", path, resp.Status)
				}
			}

			conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			fmt.Fprint(conn, "GET /upgraded HTTP/1.1\r\nHost: shop\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: \r\n\r\n")
			if line, _ := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(line, "101") {
				t.Fatal(line)
			}
			fmt.Fprint(conn, http2.ClientPreface)
			proftest.Eventually(t, "each request is counted", func() bool {
				groups := rig.Groups()
				// The request that asks for the upgrade is served on HTTP/1, which is what was skipped.
				return groups["GET /known"] == 3 && (outer != nil || groups["GET /upgraded"] == 1)
			})
		})
	}
}
