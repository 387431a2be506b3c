//go:build !(amd64 && !go1.28 && gc && !tailprof_portable)

package callers

func walk(*[maxDepth]uintptr) int { return 0 }
