//go:build !unix

package disk

import "io/fs"

// On Windows, the cache and the temp directory are the user's own.
func checkOwner(string, fs.FileInfo) error { return nil }
