package bucket

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tailprof/tailprof/internal/testutil/storetest"
)

func TestURLs(t *testing.T) {
	startFake(t)
	for url, want := range map[string]string{
		"s3://b": "s3://b", "s3://b/": "s3://b", " S3://b/p/q/\n": "s3://b/p/q", "s3://b//p//q": "s3://b/p/q",
		"": "want s3://", "b/p": "want s3://", "s3:///p": "want s3://", "https://host/b": "AWS_ENDPOINT_URL",
		"s3://key:" + testSecret + "@b/p": "no credentials", "s3://key:x/" + testSecret + "@b": "no credentials", "s3://b?region=x": "or options",
		"s3://b/" + strings.Repeat("p", 200): "longer than",
	} {
		c, err := newClient(t.Context(), Config{URL: url})
		if err == nil && c.String() != want || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), testSecret)) {
			t.Errorf("%q gives %v, %v", url, c, err)
		}
	}
}

func TestBadSettings(t *testing.T) {
	isolate(t)
	for endpoint, want := range map[string]string{"": "AWS_REGION", "localhost:8333": "https://host", "http://key:" + testSecret + "@localhost": "without credentials"} {
		if _, err := New(Config{URL: testURL, Endpoint: endpoint}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), testSecret) {
			t.Errorf("the endpoint %q gives %v", endpoint, err)
		}
	}
}

// setFile points a variable at a new file.
func setFile(t *testing.T, variable, content string) {
	path := filepath.Join(t.TempDir(), "file")
	storetest.Must(t, os.WriteFile(path, []byte(content), 0o600))
	t.Setenv(variable, path)
}

func startWithoutCredentials(t *testing.T) *fakeS3 {
	fake := startFake(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	return fake
}

func serveText(t *testing.T, text string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }))
	t.Cleanup(server.Close)
	return server.URL
}

func TestSourcesOfCredentials(t *testing.T) {
	for key, setUp := range map[string]func(*testing.T){
		"PROFILE": func(t *testing.T) {
			setFile(t, "AWS_SHARED_CREDENTIALS_FILE", "[ops]\naws_access_key_id = PROFILE\naws_secret_access_key = x\n")
			t.Setenv("AWS_PROFILE", "ops")
		},
		"PODIDENTITY": func(t *testing.T) {
			t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", serveText(t, `{"AccessKeyId": "PODIDENTITY", "SecretAccessKey": "x"}`))
			setFile(t, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "token")
		},
		"WEBIDENTITY": func(t *testing.T) {
			t.Setenv("AWS_ENDPOINT_URL_STS", serveText(t, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
				<AccessKeyId>WEBIDENTITY</AccessKeyId><SecretAccessKey>x</SecretAccessKey><SessionToken>y</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration>
				</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`))
			t.Setenv("AWS_REGION", "eu-west-1")
			t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::000000000000:role/test")
			setFile(t, "AWS_WEB_IDENTITY_TOKEN_FILE", "token")
		},
	} {
		t.Run(key, func(t *testing.T) {
			startWithoutCredentials(t).setFault(func(w http.ResponseWriter, r *http.Request) bool {
				return !strings.Contains(r.Header.Get("Authorization"), "Credential="+key+"/") && unavailable(w, r)
			})
			setUp(t)
			_, err := OpenURL(t.Context(), testURL)
			storetest.Must(t, err)
		})
	}
}

func TestMissingCredentials(t *testing.T) {
	startWithoutCredentials(t)
	if _, err := OpenURL(t.Context(), testURL); err == nil || !strings.Contains(err.Error(), "no usable credentials") {
		t.Errorf("with none: %v", err)
	}
	if runtime.GOOS == "windows" {
		return
	}
	setFile(t, "AWS_CONFIG_FILE", "[default]\ncredential_process = echo "+testSecret+"\n")
	if _, err := OpenURL(t.Context(), testURL); err == nil || !strings.Contains(err.Error(), "credential_process") || strings.Contains(err.Error(), testSecret) {
		t.Errorf("with a command that prints a bare secret: %v", err)
	}
}
