// Package recipes holds the code of docs/recipes.md.
package recipes

import (
	"context"
	"net/http"
	"strconv"

	"connectrpc.com/connect"
	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	"github.com/labstack/echo/v4"
	"github.com/valyala/fasthttp"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"google.golang.org/grpc"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/middleware"
	"github.com/tailprof/tailprof/middleware/grpcprof"
)

func withServeMux(prof *tailprof.Profiler, showOrder http.HandlerFunc) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /orders/{id}", showOrder)
	return middleware.HTTP(prof)(mux)
}

func withChi(prof *tailprof.Profiler, showOrder http.HandlerFunc) http.Handler {
	router := chi.NewRouter()
	router.Use(middleware.HTTP(prof))
	router.Get("/orders/{id}", showOrder)
	return router
}

func withGin(prof *tailprof.Profiler, showOrder gin.HandlerFunc) http.Handler {
	router := gin.New()
	router.Use(func(c *gin.Context) {
		execctx.From(c.Request.Context()).SetRoute(c.FullPath())
	})
	router.GET("/orders/:id", showOrder)
	return middleware.HTTP(prof)(router)
}

func withEcho(prof *tailprof.Profiler, showOrder echo.HandlerFunc) http.Handler {
	router := echo.New()
	router.Use(func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			execctx.From(c.Request().Context()).SetRoute(c.Path())
			return next(c)
		}
	})
	router.GET("/orders/:id", showOrder)
	return middleware.HTTP(prof)(router)
}

func withConnect(prof *tailprof.Profiler, newHandler func(...connect.HandlerOption) (string, http.Handler)) http.Handler {
	mux := http.NewServeMux()
	mux.Handle(newHandler(connect.WithInterceptors(profiled{})))
	return middleware.HTTP(prof, middleware.WithDeadlineHeaders(middleware.Deadlines{}))(mux)
}

type profiled struct{}

func (profiled) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, req connect.AnyRequest) (connect.AnyResponse, error) {
		execctx.From(ctx).SetRoute(req.Spec().Procedure)
		resp, err := next(ctx, req)
		if err != nil {
			execctx.From(ctx).SetStatus(connect.CodeOf(err).String())
		}
		return resp, err
	}
}

func (profiled) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		execctx.From(ctx).Skip() // a long stream is not a slow request
		return next(ctx, conn)
	}
}

func (profiled) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

func withGRPC(prof *tailprof.Profiler) *grpc.Server {
	opts := grpcprof.ServerOptions(prof)
	opts = append(opts, grpc.StatsHandler(otelgrpc.NewServerHandler())) // and any others
	return grpc.NewServer(opts...)
}

func withFastHTTP(prof *tailprof.Profiler, route string, handle func(context.Context, *fasthttp.RequestCtx)) fasthttp.RequestHandler {
	return func(c *fasthttp.RequestCtx) {
		ctx, end := prof.Begin(context.Background(), tailprof.Request{
			Method: string(c.Method()), Route: route, Path: string(c.Path()),
			Header: func(name string) string { return string(c.Request.Header.Peek(name)) },
		})
		status := "panic"
		defer func() { end(status) }()
		handle(ctx, c)
		status = strconv.Itoa(c.Response.StatusCode())
	}
}

func withOtelHTTP(prof *tailprof.Profiler, mux *http.ServeMux) http.Handler {
	return otelhttp.NewHandler(middleware.HTTP(prof)(mux), "shop")
}

type task struct {
	ctx context.Context // of the request that waits for it
	run func()
}

func worker(tasks <-chan task) {
	for t := range tasks {
		func() {
			defer execctx.Attach(t.ctx)()
			t.run()
		}()
	}
}

func consume(ctx context.Context, prof *tailprof.Profiler, send func(context.Context) error) error {
	return prof.Do(ctx, "send invoice", send)
}
