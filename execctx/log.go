package execctx

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/safe/logtext"
	"github.com/tailprof/tailprof/report"
)

const defaultLogRecords = 100

// LogHandler returns a handler that passes records on to next as usual, and also
// keeps each request's last records, of every level. They are saved with the
// profile if the request is slow, and forgotten otherwise. keep is how many; 0
// means 100. A record belongs to a request if it is logged with the request's
// context, as by slog.DebugContext. Of its message and of its attributes, 1 KiB
// each is formatted, however large or cyclic the values are. Their own Error,
// String, Format and LogValue methods are called at every level.
//
// Whatever is logged, debug records too, ends up on disk and in /profiles as it
// reaches this handler: redaction that next does is not applied. Do not install
// it if the logs may hold secrets.
func LogHandler(next slog.Handler, keep int) slog.Handler {
	if keep <= 0 {
		keep = defaultLogRecords
	}
	if next == nil {
		next = slog.DiscardHandler
	}
	return &logHandler{next: next, keep: keep}
}

type logHandler struct {
	next   slog.Handler
	keep   int
	prefix string      // of keys, from WithGroup
	attrs  []slog.Attr // from WithAttrs, with their prefixes
}

func (h *logHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return !request.From(ctx).Ended() || h.next.Enabled(ctx, level)
}

func (h *logHandler) Handle(ctx context.Context, record slog.Record) error {
	if r := request.From(ctx); !r.Ended() {
		// As text now, since the values may change or hold much memory.
		var text logtext.Attrs
		if !slices.ContainsFunc(h.attrs, func(a slog.Attr) bool { return !text.Add("", a) }) {
			record.Attrs(func(a slog.Attr) bool { return text.Add(h.prefix, a) })
		}
		r.Log(report.LogRecord{
			Level: record.Level.String(), Message: safe.Clip(record.Message, logtext.Limit), Attrs: text.String(),
		}, h.keep)
	}
	if !h.next.Enabled(ctx, record.Level) {
		return nil
	}
	return h.next.Handle(ctx, record)
}

func (h *logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	with := *h
	with.attrs = append(slices.Clip(h.attrs), slog.Attr{Key: strings.TrimSuffix(h.prefix, "."), Value: slog.GroupValue(attrs...)})
	with.next = h.next.WithAttrs(attrs)
	return &with
}

func (h *logHandler) WithGroup(name string) slog.Handler {
	if name == "" {
		return h
	}
	with := *h
	with.next, with.prefix = h.next.WithGroup(name), h.prefix+name+"."
	return &with
}
