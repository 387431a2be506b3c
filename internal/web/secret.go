package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const (
	sessionLength = 12 * time.Hour
	maxLoginBytes = 64 << 10
)

// challenge lets a [Secret] func talk to the handler from inside any Authorize
// func that calls it. It travels in the request's context.
type challenge struct {
	wantsSecret atomic.Bool                 // a secret would have been accepted
	session     atomic.Pointer[http.Cookie] // stands for the secret that was presented
}

type challengeKey struct{}

// Secret returns an Authorize func that admits whoever presents the secret: as
// a bearer token, as the password of basic authentication, or in the form that
// a refused browser is shown. An empty secret admits nobody.
func Secret(secret string) func(*http.Request) bool {
	// One read from a file ends in a newline, which no header can carry.
	key := signer(strings.TrimSpace(secret))
	if len(key) == 0 {
		return func(*http.Request) bool { return false }
	}
	// Equal lengths, so that the comparison does not give the secret's away.
	want := sha256.Sum256(key)
	name := key.cookieName()

	return func(r *http.Request) bool {
		c, _ := r.Context().Value(challengeKey{}).(*challenge)
		if c == nil {
			c = new(challenge)
		}
		c.wantsSecret.Store(true)
		if got := sha256.Sum256([]byte(presented(r))); hmac.Equal(got[:], want[:]) {
			c.session.Store(&http.Cookie{Name: name, Value: key.session(time.Now().Add(sessionLength).Unix())})
			return true
		}
		for _, cookie := range r.CookiesNamed(name) {
			text, _, _ := strings.Cut(cookie.Value, ".")
			expiry, err := strconv.ParseInt(text, 10, 64)
			if err == nil && time.Now().Unix() < expiry && hmac.Equal([]byte(cookie.Value), []byte(key.session(expiry))) {
				return true
			}
		}
		return false
	}
}

func presented(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return strings.TrimSpace(password)
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// signer makes sessions that every replica with the same secret accepts.
type signer []byte

func (key signer) sign(text string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte("tailprof " + text))
	return hex.EncodeToString(mac.Sum(nil))
}

// cookieName differs between secrets: cookies ignore ports, and several
// services may be forwarded to one localhost.
func (key signer) cookieName() string { return "tailprof_" + key.sign("cookie name")[:4] }

func (key signer) session(expiry int64) string {
	text := strconv.FormatInt(expiry, 10)
	return text + "." + key.sign("session "+text)
}

// login trades the secret in a form for a session cookie, and sends the
// browser on to the page that it first asked for.
func (h *handler) login(x *exchange) error {
	x.r.Body = http.MaxBytesReader(x.w, x.r.Body, maxLoginBytes)
	if err := x.r.ParseForm(); err != nil {
		// The error may quote the form, and so the secret.
		return &problem{status: http.StatusBadRequest, text: "The form is malformed or too large."}
	}
	next, err := url.Parse(x.r.PostForm.Get("next"))
	if err != nil || next.Host != "" || strings.Contains(next.Path, "..") {
		next = new(url.URL)
	}
	asked := x.r.Clone(x.ctx)
	asked.Method = http.MethodGet
	asked.Header.Set("Authorization", "Bearer "+x.r.PostForm.Get("secret"))
	c, err := h.admit(x, asked)
	if err != nil {
		if p, ok := errors.AsType[*problem](err); ok && p.login != nil {
			p.login.Next, p.login.Failed = next.String(), true
		}
		return err
	}
	if cookie := c.session.Load(); cookie != nil {
		// With no Path, the browser keeps it to the form's directory: the mount point.
		cookie.MaxAge = int(sessionLength.Seconds())
		cookie.HttpOnly = true
		cookie.SameSite = http.SameSiteLaxMode // a link in an alert must still work
		cookie.Secure = x.r.TLS != nil || x.r.Header.Get("X-Forwarded-Proto") == "https"
		http.SetCookie(x.w, cookie)
	}
	return x.redirect(strings.TrimLeft(next.EscapedPath(), "/"), next.RawQuery)
}
