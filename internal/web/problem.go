package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/ui"
)

// maxEcho is how many bytes of a client's own text a message repeats.
const maxEcho = 80

// problem is an error that is meant for the client.
type problem struct {
	status int
	text   string
	advice []string // what may have happened, or what to do next
	login  *ui.Login
}

func (p *problem) Error() string { return p.text }

func notFound(text string, advice ...string) error {
	return &problem{status: http.StatusNotFound, text: text, advice: advice}
}

func badParam(name, value, why string) error {
	return &problem{
		status: http.StatusBadRequest,
		text:   fmt.Sprintf("Bad parameter %s=%q: %s.", name, safe.Clip(value, maxEcho), safe.Clip(why, 400)),
	}
}

// explain answers with an error, in the form that the client can read.
func (h *handler) explain(x *exchange, err error) {
	p, ok := errors.AsType[*problem](err)
	if !ok {
		p = h.unexpected(x, err)
	}
	x.ctx = x.r.Context() // the query's own has ended
	header := x.w.Header()
	header.Del("Content-Disposition")
	header.Set("X-Go-Pprof", "1") // without it, go tool pprof hides the text
	if p.status == http.StatusServiceUnavailable {
		header.Set("Retry-After", "2")
	}
	switch x.format {
	case "", "html":
		policy := ui.ServedPolicy()
		if p.status == http.StatusForbidden {
			// A stranger gets neither the assets nor the service's name.
			x.chrome, policy = ui.Chrome{Base: x.base, AtMount: x.atMount, Standalone: true}, ui.StandalonePolicy()+ui.NoFraming
		}
		header.Set("Content-Security-Policy", policy)
		err = x.page(p.status, &ui.Problem{Status: p.status, Text: p.text, Advice: p.advice, Login: p.login})
	case "json":
		err = x.json(p.status, struct {
			Error  string   `json:"error"`
			Advice []string `json:"advice,omitempty"`
		}{p.text, p.advice})
	default:
		err = x.send(p.status, textType, []byte(strings.Join(append([]string{p.text}, p.advice...), "\n")+"\n"))
	}
	if err != nil {
		http.Error(x.w, p.text, p.status)
	}
}

// unexpected logs and counts an error that is not the client's fault.
func (h *handler) unexpected(x *exchange, err error) *problem {
	h.failed.Add(1)
	h.warn("a query of /profiles failed", "route", "/"+string(x.route), "error", err)
	if errors.Is(err, context.DeadlineExceeded) {
		return &problem{
			status: http.StatusGatewayTimeout,
			text:   "The query took too long.",
			advice: []string{"Ask for a shorter time range. /status shows whether the store is in trouble."},
		}
	}
	return &problem{
		status: http.StatusInternalServerError,
		text:   "The query failed: " + safe.Clip(err.Error(), 400),
		advice: []string{"The service and its other profiles are not affected. /status shows the state of the store."},
	}
}
