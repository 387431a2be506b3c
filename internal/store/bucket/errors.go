package bucket

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go"

	"github.com/tailprof/tailprof/internal/safe"
)

// failure is an error of the service, in words that say what to do.
type failure struct {
	advice, detail string
	code           string // the service's, if it answered
	timedOut       bool
}

func (f *failure) Error() string { return f.advice + " (" + f.detail + ")" }

// isAboutTheObject reports whether the service will never take this object,
// although it may take others. Any other failure can be mended while we retry.
func isAboutTheObject(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && (f.code == "EntityTooLarge" || f.code == "KeyTooLongError")
}

func errorCode(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// explain returns err without the SDK's wrapping, and without credentials.
func (c *client) explain(err error, permission string) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, context.Canceled) {
		return context.Canceled
	}
	f := &failure{detail: err.Error(), timedOut: errors.Is(err, context.DeadlineExceeded)}
	var response interface{ HTTPStatusCode() int }
	status := 0
	if errors.As(err, &response) {
		status = response.HTTPStatusCode()
	}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		f.code = api.ErrorCode()
		f.detail = fmt.Sprintf("HTTP %d %s: %s", status, f.code, api.ErrorMessage())
	} else if network, ok := errors.AsType[*net.OpError](err); ok {
		f.detail = network.Error()
	}
	if missing, ok := errors.AsType[noCredentials](err); ok {
		f.advice, f.detail = "found no usable credentials in the AWS variables, files or roles", missing.Error()
	} else if f.timedOut {
		f.advice, f.detail = "the server did not answer in time", "timeout"
	} else {
		f.advice = c.advise(f.code, status, permission)
	}
	f.detail = safe.Clip(c.credentials.redact(f.detail), 400)
	return f
}

func (c *client) advise(code string, status int, permission string) string {
	switch code {
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "ExpiredToken", "TokenRefreshRequired":
		return "the credentials were rejected: check the access key, its secret and the session token"
	case "NoSuchBucket":
		return fmt.Sprintf("the bucket %q does not exist: create it, or correct the URL", c.bucket)
	case "PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException":
		return fmt.Sprintf("the bucket is not in the region %s: correct AWS_REGION", c.s3.Options().Region)
	case "RequestTimeTooSkewed":
		return "this machine's clock is too far from the server's"
	}
	switch {
	case strings.HasPrefix(code, "SlowDown") || status == http.StatusTooManyRequests:
		return "the server is throttling requests"
	case status == http.StatusForbidden || status == http.StatusUnauthorized:
		return "access was denied: the credentials are wrong, or lack " + permission
	case status == 0:
		return "the server cannot be reached"
	case status >= http.StatusInternalServerError:
		return "the server is failing"
	}
	return "the call failed"
}

// credentials remembers what it handed out, since a server may quote it in an error.
type credentials struct {
	source aws.CredentialsProvider
	last   atomic.Pointer[aws.Credentials]
}

type noCredentials string

func (e noCredentials) Error() string { return string(e) }

func (c *credentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	got, err := c.source.Retrieve(ctx)
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		// The SDK's error may quote what the command printed.
		return got, noCredentials("the profile's credential_process failed, or printed something other than credentials")
	} else if err != nil && ctx.Err() == nil {
		return got, noCredentials(err.Error())
	} else if err != nil {
		return got, ctx.Err()
	}
	c.last.Store(&got)
	return got, nil
}

func (c *credentials) redact(text string) string {
	if last := c.last.Load(); last != nil {
		for _, secret := range []string{last.SessionToken, last.SecretAccessKey, last.AccessKeyID} {
			if secret != "" {
				text = strings.ReplaceAll(text, secret, "[redacted]")
			}
		}
	}
	return text
}
