package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/tailprof/tailprof/internal/testutil/storetest"
)

const (
	bucketName = "profiles"
	accessKey  = "TESTACCESSKEY"
	adminKey   = "TESTADMINKEY"
	secretKey  = "test-secret-that-must-not-show"
)

// seaweed is the one server that all tests share, each under a prefix of its own.
var seaweed struct {
	once     sync.Once
	err      error
	cmd      *exec.Cmd
	dir, url string
	ports    []int
	client   *s3.Client
	prefixes atomic.Int64
}

func TestMain(m *testing.M) {
	// Neither we nor the programs that we start may use this machine's AWS settings.
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") {
			os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": accessKey, "AWS_SECRET_ACCESS_KEY": secretKey, "AWS_REGION": "us-east-1",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true",
	} {
		os.Setenv(name, value)
	}
	m.Run()
	if seaweed.cmd != nil {
		_ = seaweed.cmd.Process.Kill() // it takes 30 s to obey SIGTERM
		_ = seaweed.cmd.Wait()
	}
	os.RemoveAll(seaweed.dir)
	for _, port := range seaweed.ports {
		sockets, _ := filepath.Glob(fmt.Sprintf("/tmp/seaweedfs-*-%d.sock", port))
		for _, socket := range sockets {
			os.Remove(socket)
		}
	}
}

func startSeaweed(program string) (err error) {
	if seaweed.dir, err = os.MkdirTemp("", "seaweedfs"); err != nil {
		return err
	}
	identities := filepath.Join(seaweed.dir, "s3.json")
	// The replicas are no admins: for one of those, a write would create a missing bucket.
	if err := os.WriteFile(identities, fmt.Appendf(nil, `{"identities": [
		{"name": "admin", "credentials": [{"accessKey": %[1]q, "secretKey": %[3]q}], "actions": ["Admin"]},
		{"name": "replica", "credentials": [{"accessKey": %[2]q, "secretKey": %[3]q}], "actions": ["Read", "Write", "List"]}]}`,
		adminKey, accessKey, secretKey), 0o600); err != nil {
		return err
	}
	args := []string{
		"server", "-dir=" + seaweed.dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=64", "-volume.max=16", "-volume.preStopSeconds=0", "-filer", "-s3", "-s3.config=" + identities, "-s3.port.iceberg=0",
	}
	portFlags := []string{"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"}
	ports, err := freePorts(len(portFlags))
	if err != nil {
		return err
	}
	for i, name := range portFlags {
		args = append(args, fmt.Sprintf("-%s=%d", name, ports[i]))
	}
	log := new(storetest.Log)
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = seaweed.dir, log
	cmd.Env = append(os.Environ(), "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=") // it would make them an admin's
	if err := cmd.Start(); err != nil {
		return err
	}
	seaweed.cmd, seaweed.ports, seaweed.url = cmd, ports, fmt.Sprint("http://127.0.0.1:", ports[0])
	if err := createBucket(); err != nil {
		return fmt.Errorf("%w\n%s", err, log)
	}
	return nil
}

func freePorts(n int) (ports []int, err error) {
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer l.Close()
		ports = append(ports, l.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

// createBucket returns when the bucket takes objects, which a new server delays by about 15 s.
func createBucket() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	seaweed.client = s3.New(s3.Options{
		BaseEndpoint: &seaweed.url, Region: "us-east-1", UsePathStyle: true, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(adminKey, secretKey, ""),
	})
	for {
		_, createErr := seaweed.client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new(bucketName)})
		_, err := seaweed.client.PutObject(ctx, &s3.PutObjectInput{Bucket: new(bucketName), Key: new("ready"), Body: strings.NewReader("ready")})
		if err == nil {
			return nil
		} else if ctx.Err() != nil {
			return errors.Join(createErr, err)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// gateway stands before the server, to count calls and to cause faults.
type gateway struct {
	prefix, url string // the test's own part of the bucket
	calls, puts atomic.Int64
	fault       atomic.Pointer[http.HandlerFunc]
}

// useBucket points AWS_ENDPOINT_URL at a new gateway.
func useBucket(t *testing.T) *gateway {
	program, err := exec.LookPath("weed")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("SeaweedFS (weed) is not on PATH; conda-forge has it as seaweedfs")
	}
	storetest.Must(t, err)
	seaweed.once.Do(func() { seaweed.err = startSeaweed(program) })
	storetest.Must(t, seaweed.err)

	g := &gateway{prefix: fmt.Sprintf("test%d/prod/", seaweed.prefixes.Add(1))}
	g.url = "s3://" + bucketName + "/" + g.prefix
	target, err := url.Parse(seaweed.url)
	storetest.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target) // it keeps the Host header, which is signed
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.Request.Method == http.MethodPut && r.StatusCode == http.StatusOK {
			g.puts.Add(1)
		}
		return nil
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := g.fault.Load(); fault != nil {
			(*fault)(w, r)
			return
		}
		g.calls.Add(1)
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	return g
}

func (g *gateway) goDown() {
	g.fault.Store(new(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })))
}

func (g *gateway) throttle() {
	g.fault.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = io.WriteString(w, "<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>")
	})))
}

func (g *gateway) recover() { g.fault.Store(nil) }

// objects counts the keys in one of the test's folders, without the code under test.
func (g *gateway) objects(t *testing.T, folder string) (n int) {
	pages := s3.NewListObjectsV2Paginator(seaweed.client, &s3.ListObjectsV2Input{Bucket: new(bucketName), Prefix: new(g.prefix + folder)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(t.Context())
		storetest.Must(t, err)
		n += len(page.Contents)
	}
	return n
}
