//go:build (amd64 || arm64) && !go1.28 && gc && !tailprof_portable

package label

func getg() uintptr
