package otlp_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	collectorpb "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	"google.golang.org/protobuf/proto"

	"github.com/tailprof/tailprof/report"
	"github.com/tailprof/tailprof/sink"
	"github.com/tailprof/tailprof/sink/otlp"
)

// TestMain keeps the settings of whoever runs the tests from redirecting them.
func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "OTEL_") {
			_ = os.Unsetenv(name)
		}
	}
	m.Run()
}

// receiver keeps what is posted to it. It gives its answers in turn, then accepts.
type receiver struct {
	*httptest.Server
	mu    sync.Mutex
	posts []post
}

type post struct {
	*http.Request

	export *collectorpb.ExportProfilesServiceRequest
}

func newReceiver(t *testing.T, answers ...http.HandlerFunc) *receiver {
	r := &receiver{}
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		p := post{req, &collectorpb.ExportProfilesServiceRequest{}}
		if err := readExport(req, p.export); err != nil {
			t.Error(err)
		}
		r.mu.Lock()
		n := len(r.posts)
		r.posts = append(r.posts, p)
		r.mu.Unlock()
		if n < len(answers) {
			answers[n](w, req)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func startReceiver(t *testing.T, answers ...http.HandlerFunc) *receiver {
	r := newReceiver(t, answers...)
	r.Start()
	return r
}

func readExport(req *http.Request, into proto.Message) (err error) {
	body := req.Body
	if req.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			return err
		}
	}
	data, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	return proto.Unmarshal(data, into)
}

// got returns the posts, of which there must be n.
func (r *receiver) got(t *testing.T, n int) []post {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.posts) != n {
		t.Fatalf("%d posts, want %d", len(r.posts), n)
	}
	return r.posts
}

// answer has a protobuf body unless it is nil. header is names and values in turn.
func answer(code int, body proto.Message, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.Header().Set("Content-Type", "application/x-protobuf")
		w.WriteHeader(code)
		data, _ := proto.Marshal(body)
		_, _ = w.Write(data)
	}
}

func newSink(t *testing.T, config otlp.Config) sink.Sink {
	t.Helper()
	s, err := otlp.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func save(t *testing.T, s sink.Sink) error {
	return s.Save(t.Context(), sink.Capture{Report: checkout()})
}

func checkout() *report.Report {
	handler := &report.Frame{Func: "shop.checkout", File: "shop.go", Line: 10}
	inlined := &report.Frame{Func: "shop.total", File: "shop.go", Line: 20, Inlined: true}
	lock := &report.Frame{Func: "sync.(*Mutex).Lock", File: "mutex.go", Line: 46}
	stripped := &report.Frame{Module: "/lib/libz.so", BuildID: "abcd", Offset: 0x1234}
	return &report.Report{
		Summary: report.Summary{
			ID: "00000000000000a1", TraceID: "4bf92f3577b34da6a3ce929d0e0e4736", Name: "GET /caf\xe9",
			Start: time.Unix(1_700_000_000, 0), Duration: 3 * time.Second, Service: "shop", Instance: "one",
			Verdict: "2.0 s of 3.0 s waiting for a mutex", Culprit: "GET /export", CulpritProbable: true,
		},
		SpanID: "00f067aa0ba902b7",
		Critical: []report.Interval{
			{End: time.Second, Stack: report.Stack{handler, inlined, lock}, State: report.Blocked},
			{Start: time.Second, End: 2 * time.Second, Stack: report.Stack{handler, stripped}, State: report.Syscall, Phase: "zip"},
			{Start: 2 * time.Second, End: 3 * time.Second, Stack: report.Stack{handler, inlined, lock}, State: report.Blocked},
		},
	}
}
