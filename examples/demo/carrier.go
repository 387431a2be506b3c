package main

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/tailprof/tailprof/middleware"
)

// carrier is somebody else's slow HTTP service. It is not profiled.
type carrier struct {
	url    string
	server *http.Server
	client *http.Client // the shop's
}

func startCarrier() (*carrier, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(slow)
		fmt.Fprintln(w, "shipping costs 4.90")
	})}
	go func() { _ = server.Serve(listener) }()
	return &carrier{url: baseURL(listener), server: server, client: &http.Client{Transport: middleware.WatchTransport(nil)}}, nil
}

func (c *carrier) close() { _ = c.server.Close() }
