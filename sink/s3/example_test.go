package s3_test

import (
	"log"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/sink"
	"github.com/tailprof/tailprof/sink/s3"
)

func ExampleNew() {
	bucket, err := s3.New(s3.Config{URL: "s3://my-profiles/production"})
	if err != nil {
		log.Fatal(err)
	}
	prof, err := tailprof.New(tailprof.Config{Sinks: []sink.Sink{bucket}})
	if err != nil {
		log.Fatal(err)
	}
	defer prof.Close() // uploads what is pending
}
