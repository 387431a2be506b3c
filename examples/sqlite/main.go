//go:build sqlite && cgo

// Sqlite is a service whose slow requests are inside the system's SQLite. It
// needs a C compiler and the library (on Debian, libsqlite3-dev):
//
//	go run -tags sqlite ./examples/sqlite
//	curl localhost:8080/slow localhost:8080/locked
//
// Then open http://localhost:6060/profiles.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/middleware"
	"github.com/tailprof/tailprof/sampler/native"
)

func main() {
	addr := flag.String("addr", "localhost:8080", "address of the service")
	admin := flag.String("admin", "localhost:6060", "address of /profiles")
	flag.Parse()
	if err := run(*addr, *admin); err != nil {
		log.Fatal(err)
	}
}

func run(addr, admin string) error {
	prof, err := newProfiler(tailprof.Config{BaseURL: "http://" + admin})
	if err != nil {
		return err
	}
	defer prof.Close()
	dir, err := os.MkdirTemp("", "sqlite-example")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	failed := make(chan error, 2)
	go func() { failed <- http.ListenAndServe(admin, prof.Handler()) }()
	go func() { failed <- http.ListenAndServe(addr, newService(prof, dir)) }()
	log.Printf("get http://%s/slow and /locked, then open http://%s/profiles", addr, admin)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	return err
}

func newProfiler(config tailprof.Config) (*tailprof.Profiler, error) {
	config.SLA = 200 * time.Millisecond
	config.Native = native.New(native.Config{})
	return tailprof.New(config)
}

// database is the path of one.
type database string

const (
	busyTimeout = 10 * time.Second
	lockedFor   = 600 * time.Millisecond
)

func newService(prof *tailprof.Profiler, dir string) http.Handler {
	db := database(filepath.Join(dir, "shop.db"))
	mux := http.NewServeMux()
	mux.HandleFunc("GET /slow", db.slow)
	mux.HandleFunc("GET /locked", db.locked)
	return middleware.HTTP(prof)(mux)
}

// slow keeps SQLite's virtual machine busy.
func (db database) slow(w http.ResponseWriter, _ *http.Request) {
	db.answer(w, `WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 3000000)
		SELECT sum(i % 7) FROM n`)
}

// locked wants to write while another connection holds the database.
func (db database) locked(w http.ResponseWriter, _ *http.Request) {
	other, err := open(string(db), busyTimeout)
	if err == nil {
		if _, err = other.query("BEGIN IMMEDIATE"); err != nil {
			other.close()
		}
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	time.AfterFunc(lockedFor, other.close)
	db.answer(w, "PRAGMA user_version = 1")
}

func (db database) answer(w http.ResponseWriter, sql string) {
	c, err := open(string(db), busyTimeout)
	var value int64
	if err == nil {
		defer c.close()
		value, err = c.query(sql)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	fmt.Fprintln(w, value)
}
