package web_test

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
)

func TestLoopback(t *testing.T) {
	for _, c := range []struct {
		peer, host, header string
		want               bool
	}{
		{"127.0.0.1:1", "localhost:6060", "", true},
		{"127.0.0.2:1", "127.0.0.1", "", true},
		{"[::1]:1", "[::1]:6060", "", true},
		{"[::ffff:127.0.0.1]:1", "LOCALHOST.", "", true},
		{"192.0.2.1:1", "localhost", "", false},
		{"@", "localhost", "", false},
		{"127.0.0.1:1", "shop.example", "", false},
		{"127.0.0.1:1", "localhost.shop.example", "", false},
		{"127.0.0.1:1", "127.0.0.1.shop.example", "", false},
		{"127.0.0.1:1", "", "", false},
		{"127.0.0.1:1", "localhost", "X-Forwarded-For", false},
		{"127.0.0.1:1", "localhost", "X-Forwarded-Proto", false},
		{"127.0.0.1:1", "localhost", "Forwarded", false},
		{"127.0.0.1:1", "localhost", "X-Real-IP", false},
		{"127.0.0.1:1", "localhost", "Via", false},
	} {
		r := &http.Request{RemoteAddr: c.peer, Host: c.host, Header: http.Header{}}
		if c.header != "" {
			r.Header.Set(c.header, "")
		}
		if web.Loopback(r) != c.want {
			t.Errorf("%+v: got the opposite", c)
		}
	}
}

func TestEveryRouteIsGuarded(t *testing.T) {
	config := webtest.Shop(t)
	config.Public = func(r *http.Request) bool { return r.Header.Get("Public") != "" }
	c := serve(t, web.New(config), "/profiles")
	for _, path := range []string{"", "/?limit=0", checkoutPath, "/live", "/groups", "/status", "/files/1", "/assets/app.js", "/login", "/nonsense"} {
		c.get(path, "X-Forwarded-For", "192.0.2.1").want(http.StatusForbidden, "proxy", "Config.Authorize")
		page := c.get(path, append(asBrowser, "Public", "yes")...).want(http.StatusForbidden, "public port", "Config.Authorize")
		if strings.Contains(page.body, "shop</span>") || strings.Contains(page.body, `name="secret"`) {
			t.Errorf("%s: the refusal names the service, or asks for a secret that nothing checks", path)
		}
	}
	c.get("/status?format=json").want(http.StatusOK, `"queries_refused":20`)
}

func TestAuthorizeReplacesTheDefaultRule(t *testing.T) {
	config := webtest.Shop(t)
	config.Public = func(*http.Request) bool { return true }
	config.Authorize = func(r *http.Request) bool {
		if r.Header.Get("User") == "" {
			panic("no user")
		}
		return r.Header.Get("User") == "on-call"
	}
	c := serve(t, web.New(config), "/profiles")
	c.get("/", "User", "on-call", "Via", "proxy").want(http.StatusOK)
	c.get("/", "User", "guest").want(http.StatusForbidden, "Config.Authorize")
	c.get("/").want(http.StatusForbidden)
}

const secret = "hunter2-hunter2"

func guarded(t *testing.T, secret string, log *strings.Builder) client {
	config := webtest.Shop(t)
	allowed := web.Secret(secret)
	config.Authorize = func(r *http.Request) bool { return allowed(r) } // as a user would combine it
	config.Logger = slog.New(slog.NewTextHandler(log, nil))
	return serve(t, web.New(config), "/profiles")
}

func (c client) login(form url.Values) answer {
	r, _ := http.NewRequest(http.MethodPost, c.base+"/login", strings.NewReader(form.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.Header.Set(asBrowser[0], asBrowser[1])
	return c.send(&http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, r)
}

func TestSecretInAHeader(t *testing.T) {
	var log strings.Builder
	c := guarded(t, secret+"\n", &log)
	c.get("/", "Authorization", "bearer "+secret).want(http.StatusOK)
	client{t, strings.Replace(c.base, "://", "://:"+secret+"@", 1)}.get("/").want(http.StatusOK)
	for _, header := range []string{"", "Bearer", "Bearer " + secret[1:], "Bearer " + secret + "x", secret} {
		c.get("/", "Authorization", header).want(http.StatusForbidden, "Authorization: Bearer")
	}
	c.get("/?secret=" + secret).want(http.StatusForbidden)

	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.SetBasicAuth("", "")
	if web.Secret("")(r) || web.Secret(" \n")(r) {
		t.Error("an empty secret admits")
	}
	if strings.Contains(log.String(), secret) {
		t.Errorf("the log has the secret: %s", &log)
	}
}

func TestSecretInAFormGivesASession(t *testing.T) {
	var log strings.Builder
	c := guarded(t, secret, &log)
	if a := c.login(url.Values{"secret": {secret + "x"}}).want(http.StatusForbidden, "not accepted"); strings.Contains(a.body, secret) || a.header.Get("Set-Cookie") != "" {
		t.Error("a wrong secret was echoed, or given a cookie")
	}
	a := c.login(url.Values{"secret": {secret}, "next": {"live?min=1s"}}).want(http.StatusSeeOther)
	cookie, err := http.ParseSetCookie(a.header.Get("Set-Cookie"))
	if err != nil || !cookie.HttpOnly || strings.Contains(cookie.Raw+log.String(), secret) || a.header.Get("Location") != "./live?min=1s" {
		t.Fatalf("%v: %v", a.header, err)
	}
	session := cookie.Name + "=" + cookie.Value
	guarded(t, secret, &log).get("/", "Cookie", session).want(http.StatusOK) // another replica
	guarded(t, "rotated", &log).get("/", "Cookie", session).want(http.StatusForbidden)
	c.get("/", "Cookie", cookie.Name+"=9"+cookie.Value).want(http.StatusForbidden) // a later expiry

	for _, next := range []string{"https://elsewhere.example/", "//elsewhere.example", "../../app", "%2e%2e/app", `\\elsewhere.example`, "/app"} {
		to, err := a.url.Parse(c.login(url.Values{"secret": {secret}, "next": {next}}).header.Get("Location"))
		if err != nil || !strings.HasPrefix(to.String(), c.base+"/") || strings.Contains(to.Path, "..") {
			t.Errorf("next=%s led to %v: %v", next, to, err)
		}
	}
}

func TestOnAUnixSocketTheRefusalsAdviceWorks(t *testing.T) {
	get := func(authorize func(*http.Request) bool) answer {
		config := webtest.Shop(t)
		config.Authorize = authorize
		listener, err := net.Listen("unix", filepath.Join(t.TempDir(), "s"))
		if err != nil {
			t.Skip(err)
		}
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: web.New(config), ReadHeaderTimeout: time.Minute}}
		server.Start()
		defer server.Close()
		r, _ := http.NewRequest(http.MethodGet, "http://localhost/profiles/", nil)
		dial := func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("unix", listener.Addr().String())
		}
		return client{t: t}.send(&http.Client{Transport: &http.Transport{DialContext: dial}}, r)
	}
	if refusal := get(nil).want(http.StatusForbidden, "Unix socket", "a func that returns true"); strings.Contains(refusal.body, "port-forward") {
		t.Error("the advice is for a port:", refusal.body)
	}
	get(func(*http.Request) bool { return true }).want(http.StatusOK)
}
