package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// DefaultDir returns a folder for a program that only this user can read, and
// that can be written to: in the user's cache if possible, else in the temp
// directory. It creates the folder.
func DefaultDir(program string) (string, error) {
	cache, cacheErr := os.UserCacheDir()
	if cacheErr == nil {
		dir := filepath.Join(cache, "tailprof", folderOf(program))
		if cacheErr = os.MkdirAll(cache, 0o700); cacheErr == nil {
			cacheErr = makePrivate(filepath.Dir(dir), dir)
		}
		if cacheErr == nil {
			return dir, nil
		}
	}
	// One level deep: a store checks its own folder again if it has to recreate it,
	// and nobody else can replace that folder in a sticky temp directory.
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("tailprof-%d-%s", os.Geteuid(), folderOf(program)))
	if err := makePrivate(dir); err != nil {
		return "", fmt.Errorf("no usable folder in the user's cache (%w) or the temp directory (%w)", cacheErr, err)
	}
	return dir, nil
}

// makePrivate creates or checks each folder in turn, and tries writing to the last.
func makePrivate(dirs ...string) error {
	for _, dir := range dirs {
		if err := os.Mkdir(dir, 0o700); err != nil && !os.IsExist(err) {
			return err
		}
		if err := checkPrivate(dir); err != nil {
			return err
		}
	}
	probe, err := os.CreateTemp(dirs[len(dirs)-1], ".probe")
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// checkPrivate returns an error unless dir is a real folder that is this user's alone.
func checkPrivate(dir string) error {
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return fmt.Errorf("%s is a link or a file, not a folder", dir)
	}
	return checkOwner(dir, info)
}
