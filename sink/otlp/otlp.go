// Package otlp sends each slow request to an OpenTelemetry backend, as a
// wall-time profile whose samples link to the request's trace and span.
//
// It speaks OTLP/HTTP with protobuf, in the schema of opentelemetry-proto 1.11.
// The profiles signal is alpha there, and a receiver of another schema may
// refuse or misread it.
package otlp

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tailprof/tailprof/sink"
)

// maxExport is the protocol's advice for a request's size before compression.
const maxExport = 20 << 20

// Config says where profiles go. A zero field is taken from the variable
// OTEL_EXPORTER_OTLP_PROFILES_NAME, or else OTEL_EXPORTER_OTLP_NAME, for the
// NAME in its comment. COMPRESSION is read in the same way: gzip, or by default
// none. OTEL_RESOURCE_ATTRIBUTES adds to the resource.
type Config struct {
	// Endpoint is the receiver's base URL, to which /v1development/profiles is
	// added. ENDPOINT, whose form for profiles is the whole URL. Default
	// http://localhost:4318.
	Endpoint string

	// Headers go with each export. HEADERS.
	Headers map[string]string

	// Timeout limits an export with all its retries. TIMEOUT, in milliseconds.
	// Default 10 s. A profiler gives no sink more than 30 s.
	Timeout time.Duration

	// Transport makes the requests. By default it trusts CERTIFICATE, or else
	// the system's roots, and presents CLIENT_CERTIFICATE with CLIENT_KEY.
	Transport http.RoundTripper
}

// New returns a sink for tailprof's Config.Sinks. It checks the settings, and
// connects only when there is a profile to send.
func New(config Config) (sink.Sink, error) {
	c, err := newClient(config)
	if err != nil {
		return nil, fmt.Errorf("otlp: %w", err)
	}
	resource, err := pairs("OTEL_RESOURCE_ATTRIBUTES")
	if err != nil {
		return nil, fmt.Errorf("otlp: %w", err)
	}
	return &exporter{client: c, resource: resource}, nil
}

type exporter struct {
	client   *client
	resource map[string]string
}

func (e *exporter) Save(ctx context.Context, c sink.Capture) error {
	body, err := proto.Marshal(encode(c.Report, e.resource))
	if err != nil {
		return fmt.Errorf("otlp: %w", err)
	}
	if len(body) > maxExport {
		return fmt.Errorf("otlp: the profile has %d bytes, and the limit is %d", len(body), maxExport)
	}
	if err := e.client.export(ctx, body); err != nil {
		return fmt.Errorf("otlp: %s: %w", e.client.url.Host, err)
	}
	return nil
}
