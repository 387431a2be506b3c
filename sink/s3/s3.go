// Package s3 keeps captures in an S3-compatible bucket, where they outlive the
// process, and where /profiles on any replica finds those of the whole fleet.
//
// It is a store, and no ordinary sink, although it goes in Config.Sinks: a profiler
// knows it, and gives it what a sink of your own does not get. It uploads periods,
// counts and interrupted requests too, and /profiles reads from it.
//
// Uploads go through the profiler's directory, so they wait out a bucket that is
// down and resume after a restart. Nothing is ever deleted from the bucket: give it
// a lifecycle rule.
//
// Credentials come from where the AWS tools look for them: the AWS_* variables,
// the shared files, or a role. They need s3:PutObject, s3:GetObject and s3:ListBucket.
package s3

import (
	"fmt"

	"github.com/tailprof/tailprof/internal/store/bucket"
	"github.com/tailprof/tailprof/sink"
)

// Config names a bucket.
type Config struct {
	// URL is s3://bucket or s3://bucket/prefix. Services that share one can
	// see each other's requests, and so follow a trace from one to the next.
	URL string

	// Endpoint is the address of a server other than Amazon's, such as
	// https://s3.example.com. The default is AWS_ENDPOINT_URL_S3,
	// AWS_ENDPOINT_URL, or the profile's endpoint_url.
	Endpoint string

	// Region is the bucket's region. The default is AWS_REGION or the profile's
	// region; with an endpoint and neither of those, us-east-1.
	Region string
}

// New returns a sink for the Sinks of one profiler, which takes one such sink.
//
// New makes no network call. Wrong credentials or a missing bucket show in the log
// and on /profiles/status soon after the profiler starts.
//
// Pass the sink as it is. Wrapped in another, it only uploads each capture once,
// with no spool, no periodic dumps and no reading back.
func New(c Config) (sink.Sink, error) {
	s, err := bucket.New(bucket.Config(c))
	if err != nil {
		return nil, fmt.Errorf("s3: %w", err)
	}
	return s, nil
}
