package stack

import (
	"slices"
	"strings"

	"github.com/tailprof/tailprof/report"
)

// A module's path need not have a dot, so only a list tells Go's own packages.
var standardRoots = strings.Fields(`archive bufio bytes cmp compress container context crypto database debug embed
	encoding errors expvar flag fmt go hash html image index internal io iter log maps math mime net os path plugin
	reflect regexp runtime slices sort strconv strings structs sync syscall testing text time unicode unique unsafe
	uuid vendor weak`)

func isStandard(f *report.Frame) bool {
	pkg, _ := Split(f.Func)
	root, _, _ := strings.Cut(pkg, "/")
	_, found := slices.BinarySearch(standardRoots, root)
	return found
}

// isPlumbing reports frames that no module's author wrote.
func isPlumbing(f *report.Frame) bool {
	return f.Module != "" || strings.HasPrefix(f.Func, "[") || isStandard(f) || isGenerated(f)
}

// isGenerated reports the stubs of cgo, gRPC and Connect.
func isGenerated(f *report.Frame) bool {
	return strings.Contains(f.Func, "._Cfunc_") || strings.HasSuffix(f.File, ".pb.go") || strings.HasSuffix(f.File, ".connect.go")
}

// IsLibrary reports whether f is in the standard library, a dependency, a generated
// stub or native code. It goes by names and paths, so it works for any program's profile.
func IsLibrary(f *report.Frame) bool {
	if isPlumbing(f) {
		return true
	}
	return !strings.HasPrefix(f.Func, "main.") && (strings.Contains(f.File, "@v") || strings.Contains(f.File, "vendor/"))
}

var dispatchers = []string{
	"net/http.HandlerFunc.ServeHTTP", "net/http.(*ServeMux).ServeHTTP", "net/http.serverHandler.",
	"google.golang.org/grpc.(*Server).", "google.golang.org/grpc.getChain",
}

// Application returns the index of the application's frame nearest to the tip,
// or -1. Where the handler itself is in a dependency, its package counts as the
// application: a middleware further out is not to blame.
func Application(frames report.Stack) int {
	handler := -1
	for i, f := range slices.Backward(frames) {
		if !IsLibrary(f) {
			return i
		}
		if handler >= 0 && (hasPrefix(f.Func, dispatchers) || isGenerated(f) && strings.Contains(f.Func, "_Handler")) {
			break
		}
		if !isPlumbing(f) {
			handler = i
		}
	}
	if handler < 0 {
		return -1
	}
	handlerPkg, _ := Split(frames[handler].Func)
	for i, f := range slices.Backward(frames) {
		if pkg, _ := Split(f.Func); pkg == handlerPkg && !isPlumbing(f) {
			return i
		}
	}
	return handler
}
