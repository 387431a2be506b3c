package disk

import (
	"os"
	"strings"
	"testing"

	"github.com/tailprof/tailprof/internal/testutil/storetest"
)

// Such a file would keep the host from remounting its disk read-only.
func TestAnIdleStoreHasNoFileOpenForWriting(t *testing.T) {
	const descriptors = "/proc/self/fd/"
	f := open(t, Config{})
	if !isAlive(livePath(f.dir, f.instance)) {
		t.Error("the instance does not hold its lock")
	}
	f.writing.Lock()
	defer f.writing.Unlock()
	entries, err := os.ReadDir(descriptors)
	storetest.Must(t, err)
	for _, entry := range entries {
		// The link's permissions are the descriptor's mode.
		path, _ := os.Readlink(descriptors + entry.Name())
		if link, err := entry.Info(); err == nil && strings.HasPrefix(path, f.dir) && link.Mode()&0o200 != 0 {
			t.Errorf("%s is open for writing", path)
		}
	}
}
