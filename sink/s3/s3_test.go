package s3_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/tailprof/tailprof/sink/s3"
)

func TestABadURLIsNamed(t *testing.T) {
	if s, err := s3.New(s3.Config{URL: "my-bucket"}); s != nil || err == nil || !strings.Contains(err.Error(), "URL: want s3://") {
		t.Errorf("got %v, %v", s, err)
	}
}

func TestOtherPackagesLinkNoneOfTheSDK(t *testing.T) {
	const module = "github.com/tailprof/tailprof"
	deps, err := exec.Command("go", "list", "-deps", module, module+"/middleware", module+"/sink").CombinedOutput()
	if err != nil || !strings.Contains(string(deps), "/internal/store/disk") || strings.Contains(string(deps), "github.com/aws/") {
		t.Errorf("%v:\n%s", err, deps)
	}
}
