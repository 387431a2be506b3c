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
	return IsStandard(pkg)
}

// IsStandard reports whether a package is one of Go's own.
func IsStandard(pkg string) bool {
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

// App is the import path prefixes of the application's packages, besides main.
// With none, the application is whatever is neither Go's own nor a dependency.
type App []string

// IsLibrary is App.IsLibrary with no prefixes. It goes by names and paths, so it
// works for any program's profile.
func IsLibrary(f *report.Frame) bool { return App(nil).IsLibrary(f) }

// Application is App.Place with no prefixes.
func Application(s report.Stack) int { return App(nil).Place(s) }

// IsLibrary reports whether f is in the standard library, a dependency, a generated
// stub or native code.
func (app App) IsLibrary(f *report.Frame) bool {
	switch {
	case isPlumbing(f):
		return true
	case strings.HasPrefix(f.Func, "main."):
		return false
	case len(app) == 0:
		return strings.Contains(f.File, "@v") || strings.Contains(f.File, "vendor/")
	}
	pkg, _ := Split(f.Func)
	pkg = strings.ReplaceAll(pkg, "%2e", ".") // as the linker spells a dot in the last element
	return !slices.ContainsFunc(app, func(prefix string) bool {
		rest, ok := strings.CutPrefix(pkg, strings.TrimSuffix(prefix, "/"))
		return ok && (rest == "" || rest[0] == '/' || rest == "_test")
	})
}

// passesOn reports whether f hands a request to the next handler.
func passesOn(f *report.Frame) bool {
	return strings.HasSuffix(f.Func, ".ServeHTTP") || isGenerated(f) && strings.Contains(f.Func, "_Handler") || matches(f.Func, []string{
		"google.golang.org/grpc.(*Server).", "google.golang.org/grpc.getChain",
		"/gin.(*Context).Next", "/hook.(*Event).Next", "/hook.(*Hook[...]).Trigger", "Ctx).Next$",
	})
}

var clientCalls = []string{"database/sql.(*DB).", "database/sql.(*Tx).", "database/sql.(*Stmt).", "database/sql.(*Rows).Next", "database/sql.ctxDriver", "net/http.(*Client)."}

// Place returns the index of the frame that a verdict names, or -1: the
// application's that is nearest to the tip. But a middleware is not to blame for
// a handler that lives in a dependency, so there the handler's package stands in.
func (app App) Place(s report.Stack) int {
	// A driver or a transport of the application's own only carries its callers' calls.
	if call := slices.IndexFunc(s, func(f *report.Frame) bool { return hasPrefix(f.Func, clientCalls...) }); call > 0 {
		if caller := app.Place(s[:call]); caller >= 0 && !app.IsLibrary(s[caller]) {
			return caller
		}
	}
	own, handler, settled := -1, -1, false
	for i, f := range slices.Backward(s) {
		if !app.IsLibrary(f) {
			own = i
			break
		}
		if settled = settled || handler >= 0 && passesOn(f); !settled && !isPlumbing(f) {
			handler = i
		}
	}
	if handler < 0 || own >= 0 && (!settled || !isMiddleware(s[own+1:])) {
		return own
	}
	handlerPkg, _ := Split(s[handler].Func)
	for i, f := range slices.Backward(s) {
		if pkg, _ := Split(f.Func); pkg == handlerPkg && !isPlumbing(f) {
			return i
		}
	}
	return handler
}

// isMiddleware reports whether a function with these calls below it only passes
// the request on: at once, or through a library's middleware and net/http.
func isMiddleware(below report.Stack) bool {
	return passesOn(below[0]) || Calls(below, "net/http.HandlerFunc.ServeHTTP", "net/http.(*ServeMux).ServeHTTP") ||
		slices.ContainsFunc(below, func(f *report.Frame) bool { return isGenerated(f) && strings.Contains(f.Func, "_Handler") })
}
