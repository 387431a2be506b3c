// This program provokes a hazard all through a slow job, and prints tailprof's
// status. Its argument is the profiler's Dir, and a build tag chooses the hazard.
package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/tailprof/tailprof"
)

func main() {
	prof, err := tailprof.New(tailprof.Config{SLA: 100 * time.Millisecond, Dir: os.Args[1], Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Fatal(err)
	}
	defer prof.Close()
	prof.Do(context.Background(), "job", func(ctx context.Context) error {
		for range 200 {
			provoke(ctx)
		}
		return nil
	})
	status, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "http://127.0.0.1/profiles/status?format=json", nil)
	request.RemoteAddr = "127.0.0.1:1"
	prof.Handler().ServeHTTP(status, request)
	fmt.Println(status.Body)
}
