package otlp_test

import (
	"log"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/sink"
	"github.com/tailprof/tailprof/sink/otlp"
)

func ExampleNew() {
	collector, err := otlp.New(otlp.Config{Endpoint: "http://localhost:4318"})
	if err != nil {
		log.Fatal(err)
	}
	prof, err := tailprof.New(tailprof.Config{Sinks: []sink.Sink{collector}})
	if err != nil {
		log.Fatal(err)
	}
	defer prof.Close()
}
