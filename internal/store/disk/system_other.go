//go:build !unix

package disk

import "io/fs"

// Windows has no named pipes or devices among a directory's files.
const noSurprises, onlyFolder = 0, 0

// On Windows, the cache and the temp directory are the user's own.
func checkOwner(string, fs.FileInfo) error { return nil }
