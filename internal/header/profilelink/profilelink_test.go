package profilelink

import (
	"strings"
	"testing"
)

const link = "https://admin.example:6060/profiles/requests/00f067aa0ba902b7"

func TestFromServerTiming(t *testing.T) {
	for _, c := range []struct {
		want   string
		values []string
	}{
		{"", nil},
		{link, []string{ServerTiming(link)}},
		{link, []string{"db;dur=53", `cache;desc="a, b", ` + ServerTiming(link) + ", edge;dur=1", "cdn"}},
		{link, []string{ServerTiming("http://behind/x"), ServerTiming(link)}},
		{"/profiles/requests/1", []string{ServerTiming("/profiles/requests/1")}},
		{"", []string{"not" + ServerTiming(link)}},
		{"", []string{strings.TrimSuffix(ServerTiming(link), `"`)}},
		{"", []string{ServerTiming(link), strings.Repeat("x", maxHeader)}},
	} {
		if got := FromServerTiming(c.values); got != c.want {
			t.Errorf("%.200q gives %q, want %q", c.values, got, c.want)
		}
	}
}

func TestOnlyPlainLinksPass(t *testing.T) {
	for _, text := range []string{
		"", "javascript:alert(1)", "//host/x", `/\host`, "http:///x", "http://me:pw@host/", "http://host/?q", "http://host/a b",
		"http://host/<b>", "http://host/\x1b[2J", "requests/1", "/" + strings.Repeat("a", maxLink),
	} {
		if got := FromTrailer([]string{text}); got != "" {
			t.Errorf("%q passed", got)
		}
	}
}

func FuzzFromServerTiming(f *testing.F) {
	f.Add("db;dur=53", ServerTiming(link))
	f.Fuzz(func(t *testing.T, a, b string) {
		if got := FromServerTiming([]string{a, b}); got != "" && FromServerTiming([]string{ServerTiming(got)}) != got {
			t.Errorf("%q does not come back", got)
		}
	})
}
