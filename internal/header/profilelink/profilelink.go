// Package profilelink is how a callee tells its caller where its profile is:
//
//	Server-Timing: tailprof;desc="https://admin.example/profiles/requests/00f067aa0ba902b7"
//
// over HTTP, and the bare link in the trailer tailprof-profile over gRPC.
package profilelink

import (
	"net/url"
	"strings"
)

// Where the link is sent.
const (
	Header      = "Server-Timing"
	GRPCTrailer = "tailprof-profile"
)

const (
	maxLink = 512
	// How much of a peer's header is searched, over all its lines.
	maxHeader = 8 << 10

	entryStart = `tailprof;desc="`
)

// ServerTiming returns the Server-Timing entry for a link.
func ServerTiming(link string) string { return entryStart + link + `"` }

// FromServerTiming returns the link in the values of a Server-Timing header, or
// "". A proxy may pass on the entries of the servers behind it, and a callee adds
// its own after those, so the last one counts.
func FromServerTiming(values []string) string {
	left := maxHeader
	for i := len(values) - 1; i >= 0 && left > 0; i-- {
		value := values[i][max(0, len(values[i])-left):]
		left -= len(value) + 1
		at := strings.LastIndex(value, entryStart)
		if at < 0 || at > 0 && !strings.ContainsRune(", \t", rune(value[at-1])) {
			continue
		}
		if link, _, closed := strings.Cut(value[at+len(entryStart):], `"`); closed {
			return Clean(link)
		}
	}
	return ""
}

// FromTrailer returns the link in the values of the gRPC trailer, or "".
func FromTrailer(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return Clean(values[len(values)-1])
}

// Clean returns a copy of a link that is an http or https URL, or a path on the
// callee's own pages, with no user, query or fragment. Otherwise it returns "".
func Clean(link string) string {
	unusual := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("\"'<>\\`?#", r) }
	if len(link) > maxLink || strings.ContainsFunc(link, unusual) {
		return ""
	}
	u, err := url.Parse(link)
	if err != nil || u.User != nil {
		return ""
	}
	absolute := (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
	if !absolute && (!strings.HasPrefix(link, "/") || strings.HasPrefix(link, "//")) {
		return ""
	}
	return strings.Clone(link)
}
