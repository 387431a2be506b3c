package safe

import (
	"context"
	"log/slog"
)

// Logger returns a logger that writes to l, or if l is nil to whatever
// slog.Default is at the time, and survives a panic in its handler.
func Logger(l *slog.Logger) *slog.Logger {
	return slog.New(guarded(func() slog.Handler {
		if l == nil {
			return slog.Default().Handler()
		}
		return l.Handler()
	}))
}

type guarded func() slog.Handler

func (g guarded) Enabled(ctx context.Context, level slog.Level) (enabled bool) {
	_ = Call(func() error { enabled = g().Enabled(ctx, level); return nil })
	return enabled
}

func (g guarded) Handle(ctx context.Context, r slog.Record) error {
	return Call(func() error { return g().Handle(ctx, r) })
}

func (g guarded) WithAttrs(attrs []slog.Attr) slog.Handler {
	return guarded(func() slog.Handler { return g().WithAttrs(attrs) })
}

func (g guarded) WithGroup(name string) slog.Handler {
	return guarded(func() slog.Handler { return g().WithGroup(name) })
}
