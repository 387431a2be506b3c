package execctx

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/report"
)

const (
	defaultLogRecords = 100
	maxLogText        = 1024 // bytes of a message, and of its attributes
)

// LogHandler returns a handler that passes records on to next as usual, and also
// keeps each request's last records, of every level. They are saved with the
// profile if the request is slow, and forgotten otherwise. keep is how many; 0
// means 100. A record belongs to a request if it is logged with the request's
// context, as by slog.DebugContext.
//
// Whatever is logged, debug records too, ends up on disk and in /profiles as it
// reaches this handler: redaction that next does is not applied. Do not install
// it if the logs may hold secrets.
func LogHandler(next slog.Handler, keep int) slog.Handler {
	if keep <= 0 {
		keep = defaultLogRecords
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
		var text strings.Builder
		for _, a := range h.attrs {
			writeAttr(&text, "", a)
		}
		for a := range record.Attrs {
			writeAttr(&text, h.prefix, a)
		}
		r.Log(report.LogRecord{
			Level: record.Level.String(), Message: safe.Clip(record.Message, maxLogText), Attrs: safe.Clip(text.String(), maxLogText),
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

func writeAttr(text *strings.Builder, prefix string, a slog.Attr) {
	if text.Len() > maxLogText || a.Equal(slog.Attr{}) {
		return
	}
	value := a.Value.Resolve()
	if value.Kind() == slog.KindGroup {
		if a.Key != "" {
			prefix += a.Key + "."
		}
		for _, member := range value.Group() {
			writeAttr(text, prefix, member)
		}
		return
	}
	if text.Len() > 0 {
		text.WriteByte(' ')
	}
	shown := safe.Clip(value.String(), maxLogText)
	if shown == "" || strings.ContainsAny(shown, " =\"\n") {
		shown = strconv.Quote(shown)
	}
	text.WriteString(prefix + a.Key + "=" + shown)
}
