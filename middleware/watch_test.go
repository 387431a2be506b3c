package middleware_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/testutil/calltest"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware"
)

// sendWith returns nil if the request fails. The response is closed with the test.
func sendWith(ctx context.Context, t *testing.T, transport http.RoundTripper, method, url string, header http.Header) io.ReadCloser {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	req.Header = header
	resp, err := (&http.Client{Transport: transport}).Do(req)
	if err != nil {
		return nil
	}
	t.Cleanup(func() { _ = resp.Body.Close() })
	return resp.Body
}

func TestOutgoingRequestsAreCalls(t *testing.T) {
	url := proftest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Method {
		case http.MethodPut:
			w.WriteHeader(http.StatusBadGateway)
		case http.MethodDelete:
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, "text")
	}))
	host, rig := strings.TrimPrefix(url, "http://"), calltest.Start(t)
	for _, transport := range []http.RoundTripper{
		middleware.WatchTransport(nil), middleware.Transport(nil), middleware.Transport(middleware.WatchTransport(nil)),
	} {
		calltest.Expect(t, rig.Calls(func(ctx context.Context) {
			// The first body is still open during the second call.
			first := sendWith(ctx, t, transport, "GET", "http://user:secret@"+host+"/secret?secret", nil)
			_, _ = io.ReadAll(sendWith(ctx, t, transport, "GET", url, nil))
			_ = first.Close()
			_ = sendWith(ctx, t, transport, "PUT", url, nil).Close()
			sendWith(ctx, t, transport, "DELETE", url, nil)
		}), "2 http "+host+" GET", "1 http "+host+" PUT (1 failed)", "1 http "+host+" DELETE (1 failed)")
	}
}

func TestACallLastsUntilItsBodyIsRead(t *testing.T) {
	url := proftest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Server-Timing", `tailprof;desc="`+r.Header.Get("Link")+`"`)
		_, _ = io.WriteString(w, r.Header.Get("Request-Timeout")+"text")
	}))
	rig := calltest.Start(t)
	for link, want := range map[string]string{"https://b.example/profiles/requests/1": "https://b.example/profiles/requests/1", "javascript:alert(1)": ""} {
		var took time.Duration
		calls := rig.Calls(func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			start := time.Now()
			body := sendWith(ctx, t, middleware.WatchTransport(nil), "GET", url, http.Header{"Link": {link}})
			time.Sleep(20 * time.Millisecond)
			if text, _ := io.ReadAll(body); string(text) != "text" {
				t.Errorf("the server got a header: %s", text)
			}
			took = time.Since(start)
			time.Sleep(20 * time.Millisecond)
		})
		if len(calls) != 1 || calls[0].Total < 20*time.Millisecond || calls[0].Total > took || calls[0].Profile != want {
			t.Errorf("a call of %v with the link %s gives %+v", took, link, calls)
		}
	}
}

func TestAnUpgradedBodyStaysWritable(t *testing.T) {
	url := proftest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.CopyN(conn, buffered, 4)
	}))
	calltest.Start(t).Run("job", func(ctx context.Context) {
		body := sendWith(ctx, t, middleware.WatchTransport(nil), "GET", url, http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}})
		_, _ = io.WriteString(body.(io.Writer), "ping")
		if echo, err := io.ReadAll(body); string(echo) != "ping" {
			t.Errorf("the echo is %q, %v", echo, err)
		}
	})
}
