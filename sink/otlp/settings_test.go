package otlp_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailprof/tailprof/sink/otlp"
)

func setenv(t *testing.T, settings ...string) {
	for _, s := range settings {
		name, value, _ := strings.Cut(s, "=")
		t.Setenv("OTEL_EXPORTER_OTLP_"+name, value)
	}
}

func TestEndpoint(t *testing.T) {
	for _, c := range []struct{ config, env, want string }{
		{"URL", "", "/v1development/profiles"},
		{"URL/otlp/", "PROFILES_ENDPOINT=URL/other PROTOCOL=grpc", "/otlp/v1development/profiles"},
		{"", "ENDPOINT=URL/otlp PROFILES_ENDPOINT= PROTOCOL=http/json", "/otlp/v1development/profiles"},
		{"", "ENDPOINT=URL/other PROFILES_ENDPOINT=URL/as/it/is/?a=b PROTOCOL=grpc", "/as/it/is/?a=b"},
		{"", "PROFILES_ENDPOINT=URL", "/"},
	} {
		t.Run(c.config+" "+c.env, func(t *testing.T) {
			server := startReceiver(t)
			setenv(t, strings.Fields(strings.ReplaceAll(c.env, "URL", server.URL))...)
			// Were a variable ignored, the default endpoint still would not be dialled.
			only := &http.Transport{Proxy: onlyTo(server)}
			defer only.CloseIdleConnections()
			wantError(t, save(t, newSink(t, otlp.Config{Endpoint: strings.ReplaceAll(c.config, "URL", server.URL), Transport: only})), "")
			if got := server.got(t, 1)[0].RequestURI; got != c.want {
				t.Errorf("posted to %s, want %s", got, c.want)
			}
		})
	}
}

func onlyTo(server *receiver) func(*http.Request) (*url.URL, error) {
	return func(r *http.Request) (*url.URL, error) {
		if r.URL.Host != server.Listener.Addr().String() {
			return nil, errors.New("not the test's receiver")
		}
		return nil, nil
	}
}

func TestHeadersAndCompression(t *testing.T) {
	server := startReceiver(t)
	setenv(t, "HEADERS=general=1", "PROFILES_HEADERS= Authorization = Basic%20a+b== ,tenant=7,", "COMPRESSION=GZip")
	wantError(t, save(t, newSink(t, otlp.Config{Endpoint: server.URL})), "")
	setenv(t, "PROFILES_COMPRESSION=none")
	wantError(t, save(t, newSink(t, otlp.Config{Endpoint: server.URL, Headers: map[string]string{"tenant": "8"}})), "")
	for i, want := range []map[string]string{
		{"Authorization": "Basic a+b==", "Tenant": "7", "General": "", "Content-Encoding": "gzip", "Content-Type": "application/x-protobuf"},
		{"Authorization": "", "Tenant": "8", "Content-Encoding": ""},
	} {
		for name, value := range want {
			if got := server.got(t, 2)[i].Header.Get(name); got != value {
				t.Errorf("post %d: %s is %q, want %q", i, name, got, value)
			}
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for env, want := range map[string]string{
		"ENDPOINT=secret:4318":                    "OTLP_ENDPOINT is not an http",
		"PROFILES_ENDPOINT=http://u:secret@":      "PROFILES_ENDPOINT is not an http",
		"ENDPOINT=http://a.invalid PROTOCOL=grpc": "OTLP_PROTOCOL is grpc",
		"PROFILES_PROTOCOL=GRPC":                  "PROFILES_PROTOCOL is grpc",
		"HEADERS=a=b,secret":                      "entry 2 of OTEL_EXPORTER_OTLP_HEADERS",
		"HEADERS=a=secret%":                       "entry 1 of",
		"HEADERS=a=secret%0D%0Ab":                 "does not allow",
		"TIMEOUT=10s":                             "not a number of milliseconds",
		"COMPRESSION=zstd":                        "not gzip or none",
		"CERTIFICATE=missing.pem":                 "missing.pem",
		"CERTIFICATE=go.mod":                      "no certificate",
		"CLIENT_KEY=go.mod":                       "CLIENT_CERTIFICATE and",
	} {
		t.Run(env, func(t *testing.T) {
			setenv(t, strings.Fields(env)...)
			_, err := otlp.New(otlp.Config{})
			if wantError(t, err, want); err != nil && strings.Contains(err.Error(), "secret") {
				t.Error(err)
			}
		})
	}
}

func TestCertificates(t *testing.T) {
	server := newReceiver(t)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	err := save(t, newSink(t, otlp.Config{Endpoint: server.URL}))
	if wantError(t, err, "certificate"); err != nil && strings.Contains(err.Error(), "another try") {
		t.Errorf("an untrusted certificate was retried: %v", err)
	}

	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	cert := write("CERTIFICATE", server.Certificate().Raw)
	setenv(t, "PROFILES_CERTIFICATE="+cert, "CLIENT_CERTIFICATE="+cert, "CLIENT_KEY="+write("PRIVATE KEY", key))
	wantError(t, save(t, newSink(t, otlp.Config{Endpoint: server.URL})), "")
	if len(server.got(t, 1)[0].TLS.PeerCertificates) == 0 {
		t.Error("the client showed no certificate")
	}
}

func FuzzHeaders(f *testing.F) {
	f.Add("a=b, c = %20d,")
	f.Add("=%")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "\x00") {
			return // no variable holds that
		}
		setenv(t, "HEADERS="+text)
		if _, err := otlp.New(otlp.Config{Endpoint: "http://receiver.invalid"}); err != nil {
			wantError(t, err, "OTEL_EXPORTER_OTLP_HEADERS")
		}
	})
}
