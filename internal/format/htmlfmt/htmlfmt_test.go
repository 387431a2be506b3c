package htmlfmt_test

import (
	"crypto/sha256"
	"encoding/base64"
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/htmlfmt"
	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/report"
)

func TestFileCarriesAllItNeedsAndAllowsNoMore(t *testing.T) {
	hostile := &report.Profile{Unit: report.Count, Samples: []report.Sample{{Stack: report.Stack{{Func: webtest.Hostile}}, Value: 1}, {Value: 1}}}
	for _, d := range []*document.Document{
		{Profile: &report.Profile{}},
		{Title: webtest.Hostile, Profile: hostile, Base: hostile, Notes: []string{webtest.Hostile}},
	} {
		var out strings.Builder
		if err := htmlfmt.Write(&out, d); err != nil {
			t.Fatal(err)
		}
		page := out.String()
		if found := regexp.MustCompile(`<img|<a |<form|<link rel="stylesheet"|<script[^>]* src=`).FindString(page); found != "" {
			t.Errorf("the file has %s", found)
		}
		policy := html.UnescapeString(regexp.MustCompile(`Content-Security-Policy" content="([^"]*)`).FindStringSubmatch(page)[1])
		for _, inline := range []string{`(?s)<style>(.+?)</style>`, `(?s)<script type="module">(.+?)</script>`} {
			sum := sha256.Sum256([]byte(regexp.MustCompile(inline).FindStringSubmatch(page)[1]))
			if !strings.Contains(policy, base64.StdEncoding.EncodeToString(sum[:])) || strings.Contains(policy, "unsafe") {
				t.Errorf("the policy %s does not allow exactly %s", policy, inline)
			}
		}
	}
}
