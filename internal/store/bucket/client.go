package bucket

import (
	"bytes"
	"cmp"
	"context"
	"crypto/fips140"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/logging"

	"github.com/tailprof/tailprof/internal/store"
)

const (
	callTimeout   = 30 * time.Second
	maxObjectSize = 64 << 20
	maxKeysInCall = 1000 // S3's own limit
	maxPrefix     = 200
)

// Config names a bucket. Package s3 documents the fields.
type Config struct {
	URL, Endpoint, Region string
}

// client makes the three calls that we need. Its keys are relative to the prefix,
// and its errors are fit to show.
type client struct {
	s3             *s3.Client
	bucket, prefix string
	credentials    *credentials
	http           *http.Client
}

// newClient reads the environment and files, and makes no call.
func newClient(ctx context.Context, c Config) (*client, error) {
	bucket, prefix, err := parseURL(c.URL)
	if err != nil {
		return nil, fmt.Errorf("URL: %w", err)
	}
	shared, err := config.LoadDefaultConfig(ctx, config.WithRegion(c.Region), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("the AWS settings: %w", err)
	}
	cl := &client{bucket: bucket, prefix: prefix, credentials: &credentials{source: shared.Credentials}, http: httpClient(shared)}
	cl.s3 = s3.NewFromConfig(shared, func(o *s3.Options) {
		if c.Endpoint != "" {
			o.BaseEndpoint = &c.Endpoint
		}
		if o.BaseEndpoint != nil {
			// Servers other than Amazon's seldom have a host name for each bucket, or regions.
			o.UsePathStyle = true
			o.Region = cmp.Or(o.Region, "us-east-1")
		}
		o.Credentials, o.HTTPClient = cl.credentials, cl.http
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		// One quick retry. The uploader backs off by itself, and a reader is waiting.
		o.RetryMaxAttempts = 0
		o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
			r.MaxAttempts, r.MaxBackoff, r.RateLimiter = 2, 100*time.Millisecond, ratelimit.None
		})
	})
	if err := checkDestination(cl.s3.Options()); err != nil {
		return nil, err
	}
	return cl, nil
}

// httpClient returns a client like the SDK's, but whose idle connections can be closed.
func httpClient(shared aws.Config) *http.Client {
	builder, ok := shared.HTTPClient.(*awshttp.BuildableClient) // set if there is an AWS_CA_BUNDLE
	if !ok {
		builder = awshttp.NewBuildableClient()
	}
	transport := builder.GetTransport()
	transport.MaxIdleConnsPerHost = parallelGets
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// parseURL never quotes its input, which may hold a secret.
func parseURL(text string) (bucket, prefix string, err error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	bucket, prefix, _ = strings.Cut(rest, "/")
	if prefix = strings.Trim(path.Clean("/"+prefix), "/"); prefix != "" {
		prefix += "/"
	}
	switch {
	case !strings.EqualFold(scheme, "s3") || bucket == "":
		return "", "", errors.New("want s3://bucket or s3://bucket/prefix; a server's address goes in AWS_ENDPOINT_URL")
	case strings.ContainsAny(bucket, "@:") || strings.ContainsAny(rest, "?#"):
		return "", "", errors.New("it takes no credentials, port or options; those come from the AWS variables and files")
	case len(prefix) > maxPrefix:
		return "", "", fmt.Errorf("the prefix is longer than %d bytes", maxPrefix)
	}
	return bucket, prefix, nil
}

func checkDestination(o s3.Options) error {
	if o.Region == "" {
		return errors.New("no region: set AWS_REGION, or AWS_ENDPOINT_URL for a server other than Amazon's")
	}
	if o.BaseEndpoint == nil {
		return nil
	}
	if u, err := url.Parse(*o.BaseEndpoint); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return errors.New("the endpoint (Endpoint or AWS_ENDPOINT_URL) must be like https://host:port, without credentials")
	}
	return nil
}

func (c *client) String() string {
	return strings.TrimSuffix("s3://"+c.bucket+"/"+c.prefix, "/")
}

func (c *client) put(ctx context.Context, key string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// A bucket with Object Lock refuses an upload without a checksum. Content-MD5 is the
	// one that every S3 server takes, but Go refuses MD5 in its strict FIPS mode.
	input := &s3.PutObjectInput{Bucket: &c.bucket, Key: aws.String(c.prefix + key), Body: bytes.NewReader(body)}
	if fips140.Enforced() {
		input.ChecksumAlgorithm = types.ChecksumAlgorithmCrc32
	} else {
		sum := md5.Sum(body)
		input.ContentMD5 = aws.String(base64.StdEncoding.EncodeToString(sum[:]))
	}
	_, err := c.s3.PutObject(ctx, input)
	return c.explain(err, "s3:PutObject")
}

// get returns an object, or only its start if head is above 0, or ErrNotFound.
func (c *client) get(ctx context.Context, key string, head int) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	input := &s3.GetObjectInput{Bucket: &c.bucket, Key: aws.String(c.prefix + key)}
	if head > 0 {
		input.Range = aws.String(fmt.Sprintf("bytes=0-%d", head-1))
	}
	object, err := c.s3.GetObject(ctx, input)
	if errorCode(err) == "NoSuchKey" {
		return nil, store.ErrNotFound
	} else if err != nil {
		return nil, c.explain(err, "s3:GetObject")
	}
	defer object.Body.Close()
	body, err := io.ReadAll(io.LimitReader(object.Body, maxObjectSize+1))
	if len(body) > maxObjectSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", key, maxObjectSize>>20)
	}
	return body, c.explain(err, "s3:GetObject")
}

// listing is a walk over the keys with a prefix, in ascending order.
type listing struct {
	prefix, after string
	token         *string
	done          bool
	etags         map[string]string // filled in by key, unless it is nil
}

// next returns up to limit more keys. A server may give fewer, or none, and not be done.
func (c *client) next(ctx context.Context, l *listing, limit int) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	input := &s3.ListObjectsV2Input{
		Bucket: &c.bucket, Prefix: aws.String(c.prefix + l.prefix), ContinuationToken: l.token, MaxKeys: aws.Int32(int32(min(limit, maxKeysInCall))),
	}
	if l.token == nil && l.after != "" {
		input.StartAfter = aws.String(c.prefix + l.after)
	}
	page, err := c.s3.ListObjectsV2(ctx, input)
	if err != nil {
		return nil, c.explain(err, "s3:ListBucket")
	}
	l.token = page.NextContinuationToken
	l.done = !aws.ToBool(page.IsTruncated) || l.token == nil
	keys := make([]string, len(page.Contents))
	for i, object := range page.Contents {
		keys[i] = strings.TrimPrefix(aws.ToString(object.Key), c.prefix)
		if l.etags != nil {
			l.etags[keys[i]] = aws.ToString(object.ETag)
		}
	}
	return keys, nil
}
