package browser

import (
	"fmt"
	"log/slog"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/middleware"
)

// loadOrders is slow, and returns the line at which it was.
func loadOrders() (place string) {
	_, _, line, _ := runtime.Caller(0)
	time.Sleep(800 * time.Millisecond)
	return fmt.Sprintf("service_test.go:%d", line+1)
}

func TestFromATraceIdToTheGuiltyLineOfARealService(t *testing.T) {
	prof, err := tailprof.New(tailprof.Config{SLA: 200 * time.Millisecond, Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer prof.Close()
	guilty := make(chan string, 1)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders/{id}", func(http.ResponseWriter, *http.Request) { guilty <- loadOrders() })
	traceparent := "00-" + webtest.TraceID + "-00f067aa0ba902b7-01"
	r, _ := http.NewRequest(http.MethodGet, serve(t, middleware.HTTP(prof)(mux))+"/orders/7", nil)
	r.Header.Set("traceparent", traceparent)
	resp, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	place := <-guilty

	b := newTab(t, serve(t, prof.Handler()))
	for b.open("/"); !strings.Contains(b.text("#requests"), "GET /orders/{id} 200"); b.open("/") {
		time.Sleep(100 * time.Millisecond) // until it is saved; the tab's deadline ends the wait
	}
	b.submit("#lookup", traceparent)
	b.wantText("#verdict", "sleeping", place)
	b.wantText("#hot li", "loadOrders", place)
	b.wantText("#facts", "GET /orders/{id}", "/orders/7", "100 ms", webtest.TraceID)
	if box, whole := b.rect(".box", "loadOrders"), b.rect("#flame", ""); box.Width < whole.Width/2 {
		t.Errorf("the sleep is %v of %v px wide", box.Width, whole.Width)
	}
	b.click(".box", "loadOrders")
	b.wantText("#picked", place)
	b.wantText(".plot .handler", "loadOrders")
	b.screenshot("real-request")

	b.follow("#facts a[href*=groups]", "GET /orders/{id}")
	b.wantText("#verdict", "1 of 1 requests slow")
	b.wantText("#hot li", place)
	b.follow("nav a", "Status")
	b.wantText("#sources", "timeline")
	b.wantText("#headlines", "Slow requests 1 1 saved", "Hz", "CPU spent", "of 256 MiB")
	b.screenshot("real-status")
}
