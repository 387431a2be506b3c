package otlp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	generalPrefix  = "OTEL_EXPORTER_OTLP_"
	profilesPrefix = generalPrefix + "PROFILES_"

	defaultEndpoint = "http://localhost:4318"
	profilesPath    = "v1development/profiles"
	defaultTimeout  = 10 * time.Second
	maxTimeout      = time.Hour // stands for "no limit"
)

// newClient completes config from the environment. Its errors quote no URL and
// no header's value, since those hold credentials.
func newClient(config Config) (*client, error) {
	c := &client{http: http.Client{Transport: config.Transport, CheckRedirect: checkRedirect}}
	var errs [5]error
	c.url, errs[0] = endpoint(config.Endpoint)
	c.header, errs[1] = header(config.Headers)
	c.timeout, errs[2] = timeout(config.Timeout)
	c.gzip, errs[3] = compression()
	if c.http.Transport == nil {
		c.http.Transport, errs[4] = transport()
	}
	return c, errors.Join(errs[:]...)
}

// setting returns the variable that decides a setting, and its value. An empty
// variable counts as unset.
func setting(name string) (variable, value string) {
	for _, variable = range []string{profilesPrefix + name, generalPrefix + name} {
		if value = strings.TrimSpace(os.Getenv(variable)); value != "" {
			break
		}
	}
	return variable, value
}

func endpoint(configured string) (*url.URL, error) {
	source, text := "Config.Endpoint", strings.TrimSpace(configured)
	if text == "" {
		source, text = setting("ENDPOINT")
		// An endpoint that is shared with gRPC exporters is a gRPC port. One for
		// http/json takes protobuf too.
		variable, protocol := setting("PROTOCOL")
		shared := text != "" && source == generalPrefix+"ENDPOINT"
		if strings.EqualFold(protocol, "grpc") && (shared || variable == profilesPrefix+"PROTOCOL") {
			return nil, fmt.Errorf("%s is grpc, but profiles go over HTTP: set Config.Endpoint, or %sENDPOINT with %[2]sPROTOCOL=http/protobuf", variable, profilesPrefix)
		}
	}
	u, err := url.Parse(cmp.Or(text, defaultEndpoint))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%s is not an http or https URL, such as %s", source, defaultEndpoint)
	}
	u.Path = cmp.Or(u.Path, "/")
	if source == profilesPrefix+"ENDPOINT" {
		return u, nil
	}
	return u.JoinPath(profilesPath), nil
}

func header(configured map[string]string) (http.Header, error) {
	source := "Config.Headers"
	if configured == nil {
		source, _ = setting("HEADERS")
		var err error
		if configured, err = pairs(source); err != nil {
			return nil, err
		}
	}
	h := http.Header{"User-Agent": {"tailprof-OTLP-Exporter-Go/" + cmp.Or(version(), "devel")}}
	for name, value := range configured {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("%s has a character that HTTP does not allow in a header", source)
		}
		h.Set(name, value)
	}
	h.Set("Content-Type", protobufType)
	return h, nil
}

// pairs reads a variable of the form key1=value1,key2=value2, whose values are
// percent-encoded.
func pairs(variable string) (map[string]string, error) {
	all := map[string]string{}
	for i, entry := range strings.Split(os.Getenv(variable), ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		key, encoded, found := strings.Cut(entry, "=")
		key = strings.TrimSpace(key)
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if !found || key == "" || err != nil {
			return nil, fmt.Errorf("entry %d of %s is not key=value, with a percent-encoded value", i+1, variable)
		}
		all[key] = value
	}
	return all, nil
}

func timeout(configured time.Duration) (time.Duration, error) {
	if configured < 0 {
		return 0, fmt.Errorf("a negative Config.Timeout: %v", configured)
	}
	variable, text := setting("TIMEOUT")
	if configured > 0 || text == "" {
		return cmp.Or(configured, defaultTimeout), nil
	}
	ms, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%s is %q, not a number of milliseconds", variable, text)
	}
	return cmp.Or(time.Duration(ms)*time.Millisecond, maxTimeout), nil
}

func compression() (gzip bool, err error) {
	variable, text := setting("COMPRESSION")
	switch strings.ToLower(text) {
	case "", "none":
		return false, nil
	case "gzip":
		return true, nil
	}
	return false, fmt.Errorf("%s is %q, not gzip or none", variable, text)
}

// transport is our own, since the host may have made the default one trace its requests.
func transport() (*http.Transport, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if variable, path := setting("CERTIFICATE"); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", variable, err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s: %s has no certificate in PEM", variable, path)
		}
	}
	certVariable, cert := setting("CLIENT_CERTIFICATE")
	keyVariable, key := setting("CLIENT_KEY")
	if cert != "" || key != "" {
		load := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(cert, key)
			return &pair, err
		}
		if _, err := load(nil); err != nil {
			return nil, fmt.Errorf("%s and %s must name a certificate and its key: %w", certVariable, keyVariable, err)
		}
		// Loading at each handshake picks up a renewed certificate.
		config.GetClientCertificate = load
	}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true,
		TLSHandshakeTimeout: defaultTimeout, IdleConnTimeout: time.Minute,
	}, nil
}
