package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/internal/ui"
)

const (
	maxAnswerBytes = 64 << 20
	// writeTimeout keeps a client that stopped reading from holding its turn.
	writeTimeout = 30 * time.Second

	textType = "text/plain; charset=utf-8"
	htmlType = "text/html; charset=utf-8"
	jsonType = "application/json"
)

// exchange is one query and its answer.
type exchange struct {
	location
	ctx    context.Context
	w      http.ResponseWriter
	r      *http.Request
	params *params
	chrome ui.Chrome
	app    stack.App
	// format is the lower-case format asked for, or "" for the page.
	format string
}

func (h *handler) newExchange(w http.ResponseWriter, r *http.Request) *exchange {
	x := &exchange{
		location: locate(r),
		ctx:      r.Context(), w: w, r: r, app: h.App,
		params: newParams(r.URL.RawQuery, h.Now()),
	}
	x.format = strings.ToLower(x.params.text("format"))
	if x.format == "" && !strings.Contains(r.Header.Get("Accept"), "text/html") {
		x.format = "text"
	}
	if x.format == "" {
		x.params.mistakes = map[string]ui.Mistake{}
	}
	x.chrome = ui.Chrome{
		AtMount: x.atMount, Mistakes: x.params.mistakes,
		Base: x.base, Path: x.path(), Query: x.params.values, Now: x.params.now,
		Service: h.Service, HasLive: h.Live != nil, HasStatus: h.Status != nil,
	}

	header := w.Header()
	header.Set("Content-Security-Policy", ui.ServedPolicy())
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
	header.Add("Vary", "Accept")
	return x
}

// browsing reports whether a list is wanted as a page.
func (x *exchange) browsing() bool { return x.format == "" || x.format == "html" }

// listing is an answer that is not a profile, in each of its forms.
type listing struct {
	page func() ui.Page
	text func(io.Writer)
	json func() any
}

func (x *exchange) answer(l listing) error {
	switch x.format {
	case "", "html":
		return x.page(http.StatusOK, l.page())
	case "text":
		return x.render(http.StatusOK, textType, func(w io.Writer) error { l.text(w); return nil })
	case "json":
		return x.json(http.StatusOK, l.json())
	}
	return badParam("format", x.format,
		"this route has text, json and html; the other formats are for /requests/{id}, /incidents/{id} and /groups?key=")
}

func (x *exchange) page(status int, p ui.Page) error {
	if status == http.StatusOK && len(x.params.mistakes) > 0 {
		status = http.StatusBadRequest
	}
	return x.render(status, htmlType, func(w io.Writer) error { return ui.Render(w, x.chrome, p) })
}

func (x *exchange) json(status int, v any) error {
	return x.render(status, jsonType, func(w io.Writer) error { return json.NewEncoder(w).Encode(v) })
}

// render sends what write writes, unless it fails: half a file must not pass for a whole one.
func (x *exchange) render(status int, contentType string, write func(io.Writer) error) error {
	if err := x.ctx.Err(); err != nil {
		return err
	}
	d := draft{ctx: x.ctx}
	if err := write(&d); err != nil {
		return err
	}
	if d.err != nil {
		return d.err
	}
	return x.send(status, contentType, d.body.Bytes())
}

func (x *exchange) send(status int, contentType string, body []byte) error {
	// A writer without deadlines is left to its server's own.
	_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(writeTimeout))
	x.w.Header().Set("Content-Type", contentType)
	x.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	x.w.WriteHeader(status)
	_, _ = x.w.Write(body) // it fails only if the client has left
	return nil
}

// redirect sends the client to a path below the mount point. http.Redirect
// would resolve it against a path that may have been stripped.
func (x *exchange) redirect(path, query string) error {
	to := x.base + path
	if query != "" {
		to += "?" + query
	}
	x.w.Header().Set("Location", to)
	return x.send(http.StatusSeeOther, textType, []byte("See "+to+"\n"))
}

// draft holds an answer until it is complete. It fails once the client has
// left or the answer is too large, which stops whatever writes to it.
type draft struct {
	ctx  context.Context
	body bytes.Buffer
	err  error
}

func (d *draft) Write(p []byte) (int, error) {
	if d.err == nil {
		d.err = d.ctx.Err()
	}
	if d.err == nil && d.body.Len()+len(p) > maxAnswerBytes {
		d.err = &problem{
			status: http.StatusUnprocessableEntity,
			text:   fmt.Sprintf("The answer would be larger than %d MiB.", maxAnswerBytes>>20),
			advice: []string{"Ask for a shorter time range, or for format=pprof, which is the most compact."},
		}
	}
	if d.err != nil {
		return 0, d.err
	}
	return d.body.Write(p)
}
