// Package outside_test uses tailprof as a module elsewhere would.
package outside_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

func freeAddress(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}

func TestREADMESnippetRunsInAnotherModule(t *testing.T) {
	checkout, _ := filepath.Abs("../..")
	readme, err := os.ReadFile(filepath.Join(checkout, "README.md"))
	if err != nil {
		t.Fatal(err)
	}
	snippet := regexp.MustCompile("(?s)```go\n(.*?)```").FindSubmatch(readme)[1]
	public, admin := freeAddress(t), freeAddress(t)
	body := strings.NewReplacer(`":8080"`, fmt.Sprintf("%q", public), `"localhost:6060"`, fmt.Sprintf("%q", admin)).Replace(string(snippet))

	module := t.TempDir()
	source := `package main
import ("log"; "net/http"; "time"; "github.com/tailprof/tailprof"; "github.com/tailprof/tailprof/middleware")
func slowly(http.ResponseWriter, *http.Request) { time.Sleep(600 * time.Millisecond) }
func main() {
mux := http.NewServeMux()
mux.HandleFunc("/slow", slowly)
` + body + "}\n"
	writeFile(t, module, "main.go", source)
	goIn(t, module, "0", "mod", "init", "example.com/service")
	goIn(t, module, "0", "mod", "edit", "-replace", "github.com/tailprof/tailprof="+checkout)
	goIn(t, module, "0", "mod", "tidy")

	linked := goIn(t, module, "1", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{if .CgoFiles}} needs-cgo{{end}}{{else}}{{.ImportPath}}{{end}}")
	for line := range strings.Lines(linked) {
		if regexp.MustCompile(`grpc|aws|otel/sdk|needs-cgo|^(net/http/pprof|expvar|testing)\n`).MatchString(line) {
			t.Errorf("the snippet links %s", line)
		}
	}

	for _, cgo := range []string{"0", "1"} {
		goIn(t, module, cgo, "build", "-o", "service")
		service := exec.Command(filepath.Join(module, "service"))
		service.Env = []string{"HOME=" + t.TempDir()}
		if err := service.Start(); err != nil {
			t.Fatal(err)
		}
		stop := func() { _ = service.Process.Kill(); _ = service.Wait() }
		t.Cleanup(stop)
		proftest.Eventually(t, "the slow request is listed", func() bool {
			proftest.Get(t, "http://"+public+"/slow")
			_, list := proftest.Get(t, "http://"+admin+"/profiles")
			return strings.Contains(list, "sleeping at main.go:3 (main.slowly)")
		})
		stop()
	}
}
