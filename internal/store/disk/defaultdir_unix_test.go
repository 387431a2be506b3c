//go:build unix

package disk

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailprof/tailprof/internal/testutil/storetest"
)

// withoutHome leaves only a temp directory, which it returns.
func withoutHome(t *testing.T) string {
	temp := t.TempDir()
	t.Setenv("HOME", "")
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("TMPDIR", temp)
	return temp
}

func TestDefaultDir(t *testing.T) {
	home := t.TempDir()
	temp := withoutHome(t)
	notAFolder := filepath.Join(home, "file")
	storetest.Must(t, os.WriteFile(notAFolder, nil, 0o600))
	for homeVar, parent := range map[string]string{home: home, "": temp, notAFolder: temp} {
		t.Setenv("HOME", homeVar)
		dir, err := DefaultDir("../my shop")
		storetest.Must(t, err)
		again, err := DefaultDir("../my shop")
		if inside, _ := os.ReadDir(dir); err != nil || again != dir || !strings.HasPrefix(dir, parent) || checkPrivate(dir) != nil || len(inside) > 0 {
			t.Errorf("with HOME=%q: %s, then %s (%v), holding %v", homeVar, dir, again, err, inside)
		}
	}
}

func TestPlantedFoldersAreRefused(t *testing.T) {
	for cause, plant := range map[string]func(t *testing.T, dir string) error{
		"is a link":           func(t *testing.T, dir string) error { return os.Symlink(t.TempDir(), dir) },
		"open to other users": func(_ *testing.T, dir string) error { return errors.Join(os.Mkdir(dir, 0o700), os.Chmod(dir, 0o777)) },
		"another user": func(t *testing.T, dir string) error {
			if os.Geteuid() != 0 {
				t.Skip("only root can give a folder away")
			}
			return errors.Join(os.Mkdir(dir, 0o700), os.Chown(dir, 4242, 4242))
		},
	} {
		t.Run(cause, func(t *testing.T) {
			withoutHome(t)
			dir, err := DefaultDir("shop")
			storetest.Must(t, err)
			running := open(t, Config{Dir: dir})
			storetest.Must(t, os.RemoveAll(dir))
			storetest.Must(t, plant(t, dir))

			_, startErr := DefaultDir("shop")
			for _, err := range []error{startErr, running.SaveReport(storetest.Report(1))} {
				if err == nil || !strings.Contains(err.Error(), cause) {
					t.Errorf("got %v", err)
				}
			}
			if inside, _ := os.ReadDir(dir); len(inside) > 0 {
				t.Errorf("wrote %v", inside)
			}
		})
	}
}
