package apps

import (
	"github.com/pocketbase/pocketbase/core"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/middleware"
)

// withPocketBase wraps the whole server, which has its routes and writes its
// errors inside. That handler exists once the rest of the hook has run.
func withPocketBase(prof *tailprof.Profiler, app core.App) {
	app.OnServe().BindFunc(func(e *core.ServeEvent) error {
		if err := e.Next(); err != nil {
			return err
		}
		e.Server.Handler = middleware.HTTP(prof)(e.Server.Handler)
		return nil
	})
}
