package web

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestSessionExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		allowed, key := Secret("secret"), signer("secret")
		r := &http.Request{Header: http.Header{}}
		r.AddCookie(&http.Cookie{Name: key.cookieName(), Value: key.session(time.Now().Add(sessionLength).Unix())})
		time.Sleep(sessionLength - time.Second)
		if !allowed(r) {
			t.Error("refused before its expiry")
		}
		time.Sleep(time.Second)
		if allowed(r) {
			t.Error("admitted at its expiry")
		}
	})
}
