package otlp

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	collectorpb "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tailprof/tailprof/internal/safe"
)

const (
	protobufType = "application/x-protobuf"

	maxAttempts   = 6
	firstBackoff  = 500 * time.Millisecond // doubles with each attempt
	maxRetryAfter = 5 * time.Minute
	maxRedirects  = 5
	maxResponse   = 64 << 10
	maxMessage    = 200 // bytes of a receiver's text in an error
)

// client posts exports by the rules of OTLP/HTTP.
type client struct {
	http    http.Client
	url     *url.URL
	header  http.Header
	timeout time.Duration
	gzip    bool

	mu sync.Mutex
	// notBefore is when the last Retry-After ends. It holds for later exports too.
	notBefore time.Time
}

var errThrottled = errors.New("an earlier export was answered with Retry-After")

// export posts body until it is taken, it is refused for good, or time runs out.
func (c *client) export(ctx context.Context, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	deadline, _ := ctx.Deadline()
	if c.gzip {
		body = compress(body)
	}
	err, backoff := errThrottled, time.Duration(0)
	for attempt := range maxAttempts {
		if pause := max(backoff, c.throttled()); pause > 0 {
			if pause >= time.Until(deadline) {
				return fmt.Errorf("%w; no time to wait %v for another try", err, pause.Round(time.Millisecond))
			}
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return fmt.Errorf("%w; then %w", err, ctx.Err())
			}
		}
		var transient bool
		if transient, err = c.post(ctx, body); !transient {
			return err
		}
		backoff = firstBackoff << attempt
		backoff -= rand.N(backoff / 2)
	}
	return fmt.Errorf("%w, after %d tries", err, maxAttempts)
}

func compress(body []byte) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write(body) // a buffer does not fail
	_ = w.Close()
	return b.Bytes()
}

// post makes one attempt, and reports whether its error is worth another.
func (c *client) post(ctx context.Context, body []byte) (transient bool, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url.String(), bytes.NewReader(body))
	if err != nil {
		return false, withoutURL(err)
	}
	req.Header = c.header.Clone()
	req.Host = c.header.Get("Host")
	if c.gzip {
		req.Header.Set("Content-Encoding", "gzip")
	}
	resp, err := c.http.Do(req)
	if err != nil {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return ctx.Err() == nil && !untrusted, withoutURL(err)
	}
	defer resp.Body.Close()

	switch resp.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		c.throttle(retryAfter(resp.Header.Get("Retry-After")))
		return true, refusal(resp)
	}
	if resp.StatusCode/100 != 2 {
		return false, refusal(resp)
	}
	var answer collectorpb.ExportProfilesServiceResponse
	if err := decode(resp, &answer); err != nil {
		return false, fmt.Errorf("reading the answer: %w", err)
	}
	// A message with nothing rejected is only a warning.
	if partial := answer.GetPartialSuccess(); partial.GetRejectedProfiles() > 0 {
		return false, fmt.Errorf("the profile was rejected: %q", safe.Clip(partial.GetErrorMessage(), maxMessage))
	}
	return false, nil
}

// withoutURL keeps a token in the endpoint's query out of logs.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

// checkRedirect refuses a redirect that would lose the body, or show the headers to others.
func checkRedirect(req *http.Request, via []*http.Request) error {
	first := via[0].URL
	if req.Method != http.MethodPost || req.URL.Host != first.Host || req.URL.Scheme != first.Scheme || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// decode leaves m empty unless the response is protobuf: a proxy's may be anything.
func decode(resp *http.Response, m proto.Message) error {
	data, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxResponse))
	if mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type")); mediaType != protobufType {
		return nil
	}
	if err != nil {
		return err
	}
	return proto.Unmarshal(data, m)
}

func refusal(resp *http.Response) error {
	text := fmt.Sprintf("%d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	var s status.Status
	if decode(resp, &s) == nil && s.GetMessage() != "" {
		text += ": " + strconv.Quote(safe.Clip(s.GetMessage(), maxMessage))
	}
	if resp.StatusCode == http.StatusNotFound {
		text += " (the receiver may have no pipeline for profiles)"
	}
	return errors.New(text)
}

// retryAfter reads seconds or a date. Anything else gives 0.
func retryAfter(text string) time.Duration {
	if seconds, err := strconv.ParseUint(text, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if date, err := http.ParseTime(text); err == nil {
		return max(0, min(time.Until(date), maxRetryAfter))
	}
	return 0
}

func (c *client) throttle(pause time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if end := time.Now().Add(pause); end.After(c.notBefore) {
		c.notBefore = end
	}
}

func (c *client) throttled() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Until(c.notBefore)
}
