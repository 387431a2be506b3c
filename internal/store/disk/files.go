package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// Anything may have taken the place of one of our files. These functions never
// wait on a named pipe, read a device or write through a link.

// checkRegular returns an error if there is something at path other than a plain file.
func checkRegular(path string) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return notRegular(path, info.Mode())
	}
	return nil
}

func notRegular(path string, mode fs.FileMode) error {
	kinds := map[fs.FileMode]string{fs.ModeDir: "a directory", fs.ModeSymlink: "a link", fs.ModeNamedPipe: "a named pipe", fs.ModeSocket: "a socket"}
	kind, ok := kinds[mode.Type()]
	if !ok {
		kind = "a device"
	}
	return fmt.Errorf("%s is %s where tailprof keeps a plain file; remove it", path, kind)
}

func openRegular(path string, flag int) (*os.File, error) {
	f, err := os.OpenFile(path, flag|noSurprises, 0)
	if err != nil {
		if clearer := checkRegular(path); clearer != nil {
			return nil, clearer
		}
		return nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = notRegular(path, info.Mode())
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// createFile writes a new file, in place of whatever has its name.
func createFile(path string, data []byte, perm os.FileMode) error {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL | noSurprises
	f, err := os.OpenFile(path, flags, perm)
	if errors.Is(err, fs.ErrExist) {
		if err = os.Remove(path); err == nil {
			f, err = os.OpenFile(path, flags, perm)
		}
	}
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}
