package bucket

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/xml"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/stats"
	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
)

const (
	testURL    = "s3://profiles/prod"
	testKey    = "AKIATESTTESTTESTTEST"
	testSecret = "a-secret-that-must-not-show"
)

// fakeS3 is as much of S3 as we use, with faults on demand. The tests in
// e2e/fleet run against a real server.
type fakeS3 struct {
	mu       sync.Mutex
	objects  map[string][]byte
	calls    int
	puts     int
	pageSize int // the most keys that it lists at once
	// fault may answer a call itself.
	fault func(w http.ResponseWriter, r *http.Request) (answered bool)
}

// isolate hides this machine's AWS settings and metadata service from the test.
func isolate(t *testing.T) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
}

func startFake(t *testing.T) *fakeS3 {
	f := &fakeS3{objects: map[string][]byte{}, pageSize: 1000}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	isolate(t)
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	t.Setenv("AWS_ACCESS_KEY_ID", testKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", testSecret)
	return f
}

func (f *fakeS3) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fakeS3) setFault(fault func(http.ResponseWriter, *http.Request) bool) {
	f.locked(func() { f.fault = fault })
}

func (f *fakeS3) keys(folder string) (keys []string) {
	f.locked(func() { keys = slices.Sorted(maps.Keys(f.objects)) })
	return slices.DeleteFunc(keys, func(key string) bool { return !strings.HasPrefix(key, "prod/"+folder) })
}

func (f *fakeS3) callsDuring(do func()) (calls int) {
	f.locked(func() { f.calls = 0 })
	do()
	f.locked(func() { calls = f.calls })
	return calls
}

func failWith(status int, code, message string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(status)
		_ = xml.NewEncoder(w).Encode(struct {
			XMLName       xml.Name `xml:"Error"`
			Code, Message string
		}{Code: code, Message: message})
		return true
	}
}

func (f *fakeS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var fault func(http.ResponseWriter, *http.Request) bool
	f.locked(func() { f.calls, fault = f.calls+1, f.fault })
	if fault != nil && fault(w, r) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	key, isObject := strings.CutPrefix(r.URL.Path, "/profiles/")
	object, exists := f.objects[key]
	switch {
	case !isObject:
		f.list(w, r)
	case r.Method == http.MethodPut && r.Header.Get("Content-MD5") != contentMD5(body): // as with Object Lock
		failWith(http.StatusBadRequest, "InvalidRequest", "Content-MD5 OR x-amz-checksum- HTTP header is required")(w, r)
	case r.Method == http.MethodPut:
		f.objects[key] = body
		f.puts++
	case exists:
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(object))
	default:
		failWith(http.StatusNotFound, "NoSuchKey", "")(w, r)
	}
}

func contentMD5(body []byte) string {
	sum := md5.Sum(body)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (f *fakeS3) list(w http.ResponseWriter, r *http.Request) {
	type object struct{ Key, ETag string }
	var page struct {
		XMLName               xml.Name `xml:"ListBucketResult"`
		Contents              []object
		IsTruncated           bool
		NextContinuationToken string `xml:",omitempty"`
	}
	q := r.URL.Query()
	limit, _ := strconv.Atoi(q.Get("max-keys"))
	for _, key := range slices.Sorted(maps.Keys(f.objects)) {
		if !strings.HasPrefix(key, q.Get("prefix")) || key <= q.Get("start-after") || key <= q.Get("continuation-token") {
			continue
		}
		if len(page.Contents) == min(limit, f.pageSize) {
			page.IsTruncated, page.NextContinuationToken = true, page.Contents[len(page.Contents)-1].Key
			break
		}
		page.Contents = append(page.Contents, object{key, contentMD5(f.objects[key])})
	}
	_ = xml.NewEncoder(w).Encode(page)
}

// replica is a sink at work, with what it tells the outside.
type replica struct {
	store.Reader
	sink *Sink
	log  *storetest.Log
	set  *stats.Set
}

func start(t *testing.T, local store.Store, set *stats.Set) replica {
	s, err := New(Config{URL: testURL})
	storetest.Must(t, err)
	r := replica{sink: s, log: new(storetest.Log), set: set}
	r.Reader = s.Start(local, set, r.log.Logger())
	t.Cleanup(func() {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		s.Stop(now)
	})
	return r
}

func (r replica) status() stats.Source { return r.set.Snapshot().Sources[0] }
