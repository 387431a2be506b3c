package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/felixge/fgprof"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/e2e/internal/inspect"
	"github.com/tailprof/tailprof/middleware"
	"github.com/tailprof/tailprof/report"
)

const (
	bare       = "bare"
	least      = "least"
	ours       = "tailprof"
	fgprofName = "fgprof"
	cpuLabels  = "cpu-labels"
	flight     = "flight-recorder"

	requestLabel = "request"
)

// subject is a running profiler.
type subject struct {
	handler http.Handler
	figures func() (map[string]float64, error) // tailprof only
	// finish reads the profiler's own output, after all that is measured.
	finish func(*findings) error
}

// findings is what a server knows at its end.
type findings struct {
	Truth, Seen accounts
	Victims     victims
	// From tailprof only: its last figures, and the time of its saved requests by source.
	Figures map[string]float64
	Sources map[report.Source]time.Duration
}

var subjects = map[string]func(next http.Handler, dir string) (*subject, error){
	bare: startBare, least: startLeast, ours: startTailprof, fgprofName: startFgprof, cpuLabels: startCPULabels, flight: startFlightRecorder,
}

func startBare(next http.Handler, _ string) (*subject, error) {
	return &subject{handler: next, finish: func(*findings) error { return nil }}, nil
}

// startLeast is the floor for any profiler of requests: it times and labels each
// one and notes its status, and does nothing with them.
func startLeast(next http.Handler, _ string) (*subject, error) {
	type key struct{}
	var total atomic.Int64
	return startBare(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start, watched := time.Now(), &statusWriter{ResponseWriter: w}
		pprof.Do(context.WithValue(r.Context(), key{}, watched), pprof.Labels(requestLabel, "any"), func(ctx context.Context) {
			next.ServeHTTP(watched, r.WithContext(ctx))
		})
		total.Add(int64(time.Since(start)))
	}), "")
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) Write(p []byte) (int, error) {
	w.status = http.StatusOK
	return w.ResponseWriter.Write(p)
}

func startTailprof(next http.Handler, dir string) (*subject, error) {
	prof, err := tailprof.New(tailprof.Config{Dir: dir, Logger: slog.New(slog.NewTextHandler(io.Discard, nil))})
	if err != nil {
		return nil, err
	}
	pages := inspect.Pages{Handler: prof.Handler()}
	return &subject{
		handler: middleware.HTTP(prof)(next), figures: pages.Figures,
		finish: func(f *findings) error {
			if f.Victims.Sent > 0 {
				return f.Victims.read(pages, dir) // Close would only save a queue that nobody reads
			}
			return errors.Join(readTailprof(pages, f), prof.Close())
		},
	}, nil
}

func readTailprof(pages inspect.Pages, f *findings) (err error) {
	// What is still pending after this long shows in the table as neither captured nor dropped.
	for end := time.Now().Add(15 * time.Second); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		if _, err = pages.Get("/?format=json&limit=1"); err != nil { // a reader hurries the saving
			return err
		}
		if f.Figures, err = pages.Figures(); err != nil {
			return err
		}
		if f.Figures["captures_pending"] == 0 {
			break
		}
	}
	list, err := pages.List()
	if err != nil {
		return err
	}
	f.Seen, f.Sources = accounts{}, map[report.Source]time.Duration{}
	for _, entry := range list {
		r, err := pages.Report(entry.ID)
		if err != nil {
			return err
		}
		for _, iv := range r.Critical {
			if iv.State == report.Unobserved {
				iv.Source = report.NoSource
			}
			f.Sources[iv.Source] += iv.Duration()
			for _, frame := range iv.Stack {
				f.Seen.add(r.TraceID, frame.Func, iv.Duration())
			}
		}
	}
	return nil
}

func startFgprof(next http.Handler, _ string) (*subject, error) {
	var output bytes.Buffer
	stop := fgprof.Start(&output, fgprof.FormatPprof)
	return &subject{handler: next, finish: func(f *findings) (err error) {
		if err = stop(); err == nil {
			f.Seen, err = readPprof(&output)
		}
		return err
	}}, nil
}

func startCPULabels(next http.Handler, _ string) (*subject, error) {
	var output bytes.Buffer
	return &subject{
		handler: identified(func(w http.ResponseWriter, r *http.Request, id string) {
			pprof.Do(r.Context(), pprof.Labels(requestLabel, id), func(ctx context.Context) { next.ServeHTTP(w, r.WithContext(ctx)) })
		}),
		finish: func(f *findings) (err error) {
			pprof.StopCPUProfile()
			f.Seen, err = readPprof(&output)
			return err
		},
	}, pprof.StartCPUProfile(&output)
}

// startFlightRecorder makes a task of each request. Nothing is written or decoded
// in the window, so its cost is a lower bound for a tool that is built on it.
func startFlightRecorder(next http.Handler, _ string) (*subject, error) {
	recorder := trace.NewFlightRecorder(trace.FlightRecorderConfig{})
	return &subject{
		handler: identified(func(w http.ResponseWriter, r *http.Request, id string) {
			ctx, task := trace.NewTask(r.Context(), requestLabel)
			defer task.End()
			trace.Log(ctx, requestLabel, id)
			next.ServeHTTP(w, r.WithContext(ctx))
		}),
		finish: func(f *findings) (err error) {
			defer recorder.Stop()
			var output bytes.Buffer
			if _, err = recorder.WriteTo(&output); err == nil {
				f.Seen, err = readTrace(output.Bytes())
			}
			return err
		},
	}, recorder.Start()
}

// identified gives every request an id, since a server cannot know which will be slow.
func identified(serve func(w http.ResponseWriter, r *http.Request, id string)) http.Handler {
	var count atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id := traceID(r)
		if id == "" {
			id = strconv.FormatInt(count.Add(1), 10)
		}
		serve(w, r, id)
	})
}
