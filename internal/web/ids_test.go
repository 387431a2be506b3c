package web_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
)

const (
	trace   = webtest.TraceID
	span    = "00f067aa0ba902b7"
	otherID = "d41d8cd98f00b204e9800998ecf8427e"
)

// namedInLogs are spellings of the trace id in which the text says what it is.
var namedInLogs = []string{
	"trace_id=" + trace, "TraceID: " + strings.ToUpper(trace), "trace-id = '" + trace + "',", "trace=" + trace, "trace.id:" + trace,
	"time=2026-03-14T03:07:10Z level=WARN md5=" + otherID + " span_id=" + span + " trace_id=" + trace + " status=504\r\n",
	`{"spanId":"` + span + `","traceId":"` + trace + `","msg":"timeout"}`,
	`{"log":"{\"trace_id\":\"` + trace + `\"}"}`,
	"\x1b[36mtrace_id=\x1b[0m" + trace + " \x1b[31mfailed",
	`10.0.0.1 "POST /checkout" 504 "00-` + trace + "-" + span + `-01"`,
	`"logging.googleapis.com/trace":"projects/shop/traces/` + trace + `"`,
	"X-Amzn-Trace-Id: Root=1-" + trace[:8] + "-" + trace[8:] + ";Sampled=1",
	"uber-trace-id: " + trace + ":" + span + ":0:1",
}

func TestPastedLogLinesOpenTheirRequest(t *testing.T) {
	c := shop(t)
	for _, line := range namedInLogs {
		if id, _ := web.ParseID(line); id != trace {
			t.Errorf("%q gave %q", line, id)
		}
	}
	for _, line := range append([]string{"ERROR [shop," + otherID + "," + trace + "] timeout", "trace_id=" + otherID + " id=" + webtest.CheckoutID}, namedInLogs...) {
		if got := c.get("/?q="+url.QueryEscape(line), asBrowser...); !strings.Contains(got.body, "6 s of 10 s") || !strings.Contains(got.url.Path, "/requests/") {
			t.Errorf("%q led to %s", line, got.url)
		}
		c.get("/?q="+url.QueryEscape(line)).want(http.StatusOK, webtest.CheckoutID)
		c.get("/requests/"+url.PathEscape(line)).want(http.StatusOK, "6 s of 10 s")
	}
	// tailprof's own line names the trace, and the one request that it is about.
	own := "msg=\"tailprof: slow request\" trace_id=" + trace + " id=" + webtest.BackendID + " url=http://localhost:6060/profiles/requests/" + webtest.BackendID
	if id, _ := web.ParseID(own); id != webtest.BackendID {
		t.Errorf("%q gave %q", own, id)
	}
	c.get("/?q=trace_id="+otherID, asBrowser...).want(http.StatusNotFound, otherID, "faster than its threshold")
	c.get("/?q=GET+/blob/"+otherID, asBrowser...).want(http.StatusOK, "No saved request matches")
}

func FuzzParseID(f *testing.F) {
	for _, line := range namedInLogs {
		f.Add(line)
	}
	valid := regexp.MustCompile(`^([0-9a-f]{16}){1,2}$`)
	f.Fuzz(func(t *testing.T, text string) {
		if id, ok := web.ParseID(text); ok != valid.MatchString(id) {
			t.Errorf("%q gave %q, %v", text, id, ok)
		}
	})
}
