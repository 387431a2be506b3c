package bench

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware"
)

func bare(testing.TB) http.Handler {
	body := []byte("ok")
	mux := http.NewServeMux()
	mux.HandleFunc("GET /items/{id}", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) })
	return mux
}

func profiled(t testing.TB) http.Handler {
	return middleware.HTTP(proftest.Start(t, tailprof.Config{}).Profiler)(bare(t))
}

// traced samples every span and batches it to an exporter that does nothing. It
// has no metrics SDK, which would add more.
func traced(t testing.TB) http.Handler {
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(tracetest.NewNoopExporter()))
	t.Cleanup(func() { _ = provider.Shutdown(context.Background()) })
	return otelhttp.NewHandler(bare(t), "server", otelhttp.WithTracerProvider(provider))
}

var subjects = []struct {
	name  string
	start func(testing.TB) http.Handler
}{{"bare", bare}, {"tailprof", profiled}, {"otelhttp", traced}}

// caller returns a func that serves one request, with a context that can end, as a server's can.
func caller(t testing.TB, h http.Handler) func() {
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	fresh, w := httptest.NewRequestWithContext(ctx, http.MethodGet, "/items/42", nil), &writer{header: http.Header{}}
	r := new(http.Request)
	return func() {
		*r = *fresh // a ServeMux leaves its pattern on the request
		h.ServeHTTP(w, r)
	}
}

func BenchmarkSerial(b *testing.B) {
	for _, s := range subjects {
		b.Run(s.name, func(b *testing.B) {
			call := caller(b, s.start(b))
			b.ReportAllocs()
			for b.Loop() {
				call()
			}
		})
	}
}

// BenchmarkCold times a request whose code and data have left the CPU's own caches,
// as they do in a service, both before the request and while it waits.
func BenchmarkCold(b *testing.B) {
	litter := make([]byte, 16<<20)
	var evicting time.Duration
	evict := func() {
		start := time.Now()
		for i := 0; i < len(litter); i += 64 {
			litter[i]++
		}
		evicting = time.Since(start)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /items/{id}", func(w http.ResponseWriter, _ *http.Request) { evict(); _, _ = w.Write(litter[:2]) })
	calls := []func(){caller(b, mux), caller(b, middleware.HTTP(proftest.Start(b, tailprof.Config{}).Profiler)(mux))}
	var took [2][]time.Duration
	for b.Loop() {
		for i, call := range calls {
			evict()
			start := time.Now()
			call()
			took[i] = append(took[i], time.Since(start)-evicting)
		}
	}
	median := func(all []time.Duration) float64 { slices.Sort(all); return float64(all[len(all)/2]) }
	b.ReportMetric(median(took[0]), "bare-ns")
	b.ReportMetric(median(took[1])-median(took[0]), "added-ns")
	b.ReportMetric(0, "ns/op")
}

func BenchmarkParallel(b *testing.B) {
	for _, s := range subjects {
		b.Run(s.name, func(b *testing.B) {
			h := s.start(b)
			b.ReportAllocs()
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for call := caller(b, h); pb.Next(); {
					call()
				}
			})
		})
	}
}

func TestAddsAtMostHalfTheAllocationsOfOtelhttp(t *testing.T) {
	allocations := func(h http.Handler) float64 { return testing.AllocsPerRun(2000, caller(t, h)) }
	base := allocations(bare(t))
	ours, theirs := allocations(profiled(t))-base, allocations(traced(t))-base
	if ours > theirs/2 {
		t.Errorf("tailprof adds %v allocations, and otelhttp %v", ours, theirs)
	}
}

// writer has the optional methods of net/http's HTTP/1 writer, since a wrapper's
// cost depends on them.
type writer struct{ header http.Header }

func (w *writer) Header() http.Header                        { return w.header }
func (*writer) WriteHeader(int)                              {}
func (*writer) Write(p []byte) (int, error)                  { return len(p), nil }
func (*writer) WriteString(s string) (int, error)            { return len(s), nil }
func (*writer) ReadFrom(r io.Reader) (int64, error)          { return io.Copy(io.Discard, r) }
func (*writer) Flush()                                       {}
func (*writer) FlushError() error                            { return nil }
func (*writer) CloseNotify() <-chan bool                     { return nil }
func (*writer) Hijack() (net.Conn, *bufio.ReadWriter, error) { return nil, nil, http.ErrNotSupported }
func (*writer) SetReadDeadline(time.Time) error              { return nil }
func (*writer) SetWriteDeadline(time.Time) error             { return nil }
func (*writer) EnableFullDuplex() error                      { return nil }

func TestWriterHasTheServersMethods(t *testing.T) {
	proftest.Get(t, proftest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for method := range reflect.TypeOf(w).Methods() {
			if _, ok := reflect.TypeFor[*writer]().MethodByName(method.Name); !ok {
				t.Errorf("the benchmark's writer lacks %s", method.Name)
			}
		}
	})))
}
