package web

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/ui"
)

// Loopback reports whether r came straight from this machine: its peer and its
// Host are loopback, and it has no forwarding header. The Host keeps out a web
// page whose name was pointed at 127.0.0.1.
func Loopback(r *http.Request) bool { return whyNotLoopback(r) == "" }

func whyNotLoopback(r *http.Request) string {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil || !peer.Addr().IsLoopback() {
		return "it did not come from a loopback address"
	}
	host := strings.TrimSuffix(strings.ToLower((&url.URL{Host: r.Host}).Hostname()), ".")
	if addr, _ := netip.ParseAddr(host); host != "localhost" && !addr.IsLoopback() {
		return "its Host is not localhost or a loopback address"
	}
	for name := range r.Header {
		if isForwardingHeader(strings.ToLower(name)) {
			return "it came through a proxy"
		}
	}
	return ""
}

func isForwardingHeader(name string) bool {
	switch name {
	case "forwarded", "via", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip",
		"fastly-client-ip", "x-cluster-client-ip", "x-original-forwarded-for", "x-envoy-external-address":
		return true
	}
	return strings.HasPrefix(name, "x-forwarded")
}

// admit returns a refusal unless r may read profiles.
func (h *handler) admit(x *exchange, r *http.Request) (*challenge, error) {
	c := new(challenge)
	refusal := &problem{status: http.StatusForbidden}
	if h.Authorize == nil {
		why := whyNotLoopback(r)
		if h.Public != nil && h.Public(r) {
			why = "it came through tailprof's middleware, that is, on the service's public port"
		}
		if why == "" {
			return c, nil
		}
		refusal.text = "Profiles are served only to a direct loopback client, and this request is not one: " + why + "."
		refusal.advice = []string{"To allow it, set Config.Authorize. Or serve Handler() on a port of its own, " +
			"and reach that as localhost with kubectl port-forward or ssh -L."}
		if _, ok := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr); ok {
			refusal.text = "Profiles are served only to a direct loopback client, and this request came over a Unix socket, where that cannot be checked."
			refusal.advice = []string{"If only those who may read profiles can open the socket, and no proxy forwards to it, " +
				"set Config.Authorize to a func that returns true. Otherwise set it to tailprof.AllowSecret(secret)."}
		}
	} else {
		allowed := false
		err := safe.Call(func() error {
			allowed = h.Authorize(r.WithContext(context.WithValue(r.Context(), challengeKey{}, c)))
			return nil
		})
		if allowed {
			return c, nil
		}
		if err != nil {
			h.warn("Config.Authorize failed, so the request is refused", "error", err)
		}
		refusal.text = "Config.Authorize refused this request."
		refusal.advice = []string{"Present what the service's Authorize func asks for, or change that func to allow this client."}
		if c.wantsSecret.Load() {
			refusal.text = "These profiles need the secret that was given to Config.Authorize."
			refusal.advice = []string{`With curl, send the header "Authorization: Bearer SECRET".`,
				"With go tool pprof, put it in the URL as the password: http://:SECRET@host/..."}
			refusal.login = &ui.Login{Next: (&url.URL{Path: x.path(), RawQuery: r.URL.RawQuery}).String()}
		}
	}
	h.refused.Add(1)
	return nil, refusal
}
