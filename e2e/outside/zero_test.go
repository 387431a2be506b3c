package outside_test

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/grouping"
	"github.com/tailprof/tailprof/internal/testutil/grpctest"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware"
	"github.com/tailprof/tailprof/middleware/grpcprof"
	"github.com/tailprof/tailprof/report"
	"github.com/tailprof/tailprof/sampler"
	"github.com/tailprof/tailprof/sampler/native"
	"github.com/tailprof/tailprof/sink"
	"github.com/tailprof/tailprof/sink/s3"
)

// withMethods has a zero value of each exported type that has methods.
var withMethods = []any{
	new(tailprof.Profiler), new(execctx.Context), new(execctx.Resource), new(sink.Func),
	new(report.Interval), new(report.Profile), new(report.Report),
	new(sampler.Guard), new(sampler.Report), new(sampler.Unresolved),
}

func TestEveryMethodOfAZeroValueReturns(t *testing.T) {
	var tested []string
	for _, zero := range withMethods {
		v := reflect.ValueOf(zero)
		tested = append(tested, v.Type().Elem().String())
		for method, f := range v.Methods() {
			t.Run(v.Type().Elem().String()+"."+method.Name, func(t *testing.T) {
				defer func() {
					if p := recover(); p != nil {
						t.Error(p)
					}
				}()
				callWithZeros(f)
			})
		}
	}
	for _, name := range typesWithMethods(t) {
		if !slices.Contains(tested, name) {
			t.Errorf("add %s to withMethods", name)
		}
	}
}

// callWithZeros calls f, and then each function that it returns.
func callWithZeros(f reflect.Value) {
	var args []reflect.Value
	for in := range f.Type().Ins() {
		arg := reflect.New(in).Elem()
		switch {
		case in == reflect.TypeFor[context.Context]():
			arg.Set(reflect.ValueOf(context.Background()))
		case in == reflect.TypeFor[io.Writer]():
			arg.Set(reflect.ValueOf(io.Discard))
		case in.Kind() == reflect.Func:
			arg = reflect.MakeFunc(in, func([]reflect.Value) (results []reflect.Value) {
				for out := range in.Outs() {
					results = append(results, reflect.Zero(out))
				}
				return results
			})
		}
		args = append(args, arg)
	}
	for _, result := range f.Call(args) {
		if result.Kind() == reflect.Func {
			callWithZeros(result)
		}
	}
}

// typesWithMethods reads the source of the public packages.
func typesWithMethods(t *testing.T) (names []string) {
	err := filepath.WalkDir("../..", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && slices.Contains([]string{"internal", "e2e", "node_modules", "testdata", ".git"}, d.Name()):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil || file.Name.Name == "main" {
			return err
		}
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Recv != nil && f.Name.IsExported() {
				receiver := f.Recv.List[0].Type
				if pointer, ok := receiver.(*ast.StarExpr); ok {
					receiver = pointer.X
				}
				if name, ok := receiver.(*ast.Ident); ok && name.IsExported() {
					names = append(names, file.Name.Name+"."+name.Name)
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func TestZeroValuesAreTakenAsArguments(t *testing.T) {
	for _, n := range []*sampler.Native{{}, native.New(native.Config{})} {
		rig := proftest.Start(t, tailprof.Config{Native: n})
		url := rig.Serve(http.NotFoundHandler(), middleware.Option{}, middleware.WithDeadlineHeaders(middleware.Deadlines{}), middleware.WithProfileLink(nil))
		if status, body := proftest.Get(t, url); status != http.StatusNotFound {
			t.Errorf("over HTTP: %s", body)
		}
		service := grpctest.Service{Unary: func(context.Context) error { return nil }}
		if err := grpctest.Start(t, service, grpcprof.ServerOptions(rig.Profiler, grpcprof.Option{})...).Call(t.Context()); err != nil {
			t.Errorf("over gRPC: %v", err)
		}
		if guard, err := sampler.Start(sampler.Config{Native: n}); err == nil {
			guard.Stop()
		}
	}
	new(tailprof.Profiler).Handler().ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
	grouping.ByRoute(grouping.Request{})
	grouping.ByMethod(grouping.Request{})
	if _, err := s3.New(s3.Config{}); err == nil {
		t.Error("a sink with no bucket was made")
	}
	if _, err := tailprof.New(tailprof.Config{Sinks: []sink.Sink{sink.Func(nil)}}); err == nil {
		t.Error("a sink with no function was taken")
	}
	rep, err := sampler.Do(t.Context(), sampler.Config{}, func(context.Context, *sampler.Guard) {})
	if err != nil || rep == nil {
		t.Errorf("a guard with no configuration: %v", err)
	}
}
