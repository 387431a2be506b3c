package middleware_test

import (
	"log"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/middleware"
)

func ExampleHTTP() {
	prof, err := tailprof.New(tailprof.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer prof.Close()

	router := chi.NewRouter()
	router.Use(middleware.HTTP(prof,
		middleware.WithSLA("POST /reports", 30*time.Second),
		middleware.WithSkip(func(r *http.Request) bool { return r.URL.Path == "/poll" }),
	))
	router.Post("/reports", func(http.ResponseWriter, *http.Request) {})
	log.Print(http.ListenAndServe(":8080", router))
}
