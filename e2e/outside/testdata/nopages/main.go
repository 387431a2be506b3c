// A service whose profiles are read elsewhere, with tailprof serve.
package main

import (
	"log"
	"net/http"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/middleware"
)

func main() {
	prof, err := tailprof.New(tailprof.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer prof.Close()
	log.Print(http.ListenAndServe("localhost:8080", middleware.HTTP(prof)(http.NotFoundHandler())))
}
