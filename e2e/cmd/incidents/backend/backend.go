// Package backend is what the service under test calls: a database and an HTTP
// API that take as long as they are asked to.
package backend

import (
	"bufio"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"
)

// Addresses are where the backends listen.
type Addresses struct {
	Database string // a statement is a duration on a line, and its answer one byte
	API      string // API + "/250ms" answers after that long
}

// Start serves both on loopback until stop is called.
func Start() (_ Addresses, stop func(), _ error) {
	database, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return Addresses{}, nil, err
	}
	api, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return Addresses{}, nil, errors.Join(err, database.Close())
	}
	server := &http.Server{Handler: http.HandlerFunc(answerRequest)}
	go server.Serve(api) //nolint:errcheck // it ends when it is closed
	go func() {
		for conn, err := database.Accept(); err == nil; conn, err = database.Accept() {
			go answerStatements(conn)
		}
	}()
	return Addresses{database.Addr().String(), "http://" + api.Addr().String()}, func() { database.Close(); server.Close() }, nil
}

func answerRequest(w http.ResponseWriter, r *http.Request) {
	d, err := time.ParseDuration(strings.TrimPrefix(r.URL.Path, "/"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	select {
	case <-time.After(d):
	case <-r.Context().Done():
	}
}

func answerStatements(conn net.Conn) {
	defer conn.Close()
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		d, err := time.ParseDuration(lines.Text())
		if err != nil {
			return
		}
		time.Sleep(d)
		if _, err := conn.Write([]byte{'.'}); err != nil {
			return
		}
	}
}
