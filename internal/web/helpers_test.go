package web_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
)

const checkoutPath = "/requests/" + webtest.CheckoutID

var (
	checkoutGroup = "/groups?key=" + url.QueryEscape(webtest.Checkout)
	asBrowser     = []string{"Accept", "text/html,application/xhtml+xml,*/*;q=0.8"}
)

// client asks one mount point of a real server.
type client struct {
	t    testing.TB
	base string
}

func serve(t testing.TB, h http.Handler, mount string) client {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return client{t, server.URL + mount}
}

func shop(t testing.TB) client { return serve(t, web.New(webtest.Shop(t)), "/profiles") }

type answer struct {
	t      testing.TB
	url    *url.URL // after redirects
	status int
	header http.Header
	body   string
}

// get sends a request with the given header names and values.
func (c client) get(path string, headers ...string) answer {
	c.t.Helper()
	r, err := http.NewRequest(http.MethodGet, c.base+path, nil)
	if err != nil {
		c.t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return c.send(http.DefaultClient, r)
}

func (c client) send(via *http.Client, r *http.Request) answer {
	c.t.Helper()
	resp, err := via.Do(r)
	if err != nil {
		c.t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		c.t.Fatal(err)
	}
	return answer{c.t, resp.Request.URL, resp.StatusCode, resp.Header, string(body)}
}

func (a answer) want(status int, parts ...string) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Errorf("%s: status %d, want %d: %.300s", a.url, a.status, status, a.body)
		return a
	}
	for _, part := range parts {
		if !strings.Contains(a.body, part) {
			a.t.Errorf("%s lacks %q: %.600s", a.url, part, a.body)
		}
	}
	return a
}

func decode[T any](a answer) (v T) {
	a.t.Helper()
	if err := json.Unmarshal([]byte(a.want(http.StatusOK).body), &v); err != nil {
		a.t.Fatalf("%s: %v", a.url, err)
	}
	return v
}

type entry struct {
	ID, Name, Group, Status, Start, State, Verdict string

	TraceID    string  `json:"trace_id"`
	DurationMS float64 `json:"duration_ms"`
}

type list struct {
	Requests []entry
	Next     string
	Warnings []string
}
