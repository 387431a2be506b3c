// Package inspect reads a profiler's pages, and what the process uses, from inside it.
package inspect

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"

	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/internal/testutil/reporttest"
	"github.com/tailprof/tailprof/report"
)

// ErrNotFound is the answer 404.
var ErrNotFound = errors.New("not found")

// Pages is a profiler's Handler.
type Pages struct{ http.Handler }

// Request returns a loopback client's request for a route such as "/status".
func Request(route string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "http://127.0.0.1/profiles"+route, nil)
	r.RemoteAddr = "127.0.0.1:1"
	return r
}

// Get returns the body of a route.
func (p Pages) Get(route string) ([]byte, error) {
	w := httptest.NewRecorder()
	p.ServeHTTP(w, Request(route))
	switch w.Code {
	case http.StatusOK:
		return w.Body.Bytes(), nil
	case http.StatusNotFound:
		return nil, fmt.Errorf("%s: %w", route, ErrNotFound)
	}
	return nil, fmt.Errorf("%s: status %d: %s", route, w.Code, w.Body)
}

// JSON decodes the body of a route.
func (p Pages) JSON(route string, into any) error {
	body, err := p.Get(route)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

// Figures returns the figures of /status.
func (p Pages) Figures() (map[string]float64, error) {
	var status struct{ Figures map[string]float64 }
	err := p.JSON("/status?format=json", &status)
	return status.Figures, err
}

// Entry is a listed request.
type Entry struct {
	proftest.Entry
	Culprit string
}

// List returns every listed request, newest first.
func (p Pages) List() ([]Entry, error) {
	var all []Entry
	for cursor := ""; ; {
		var page struct {
			Requests []Entry
			Next     string
		}
		if err := p.JSON("/?format=json&limit=1000&cursor="+url.QueryEscape(cursor), &page); err != nil {
			return nil, err
		}
		if all, cursor = append(all, page.Requests...), page.Next; cursor == "" {
			return all, nil
		}
	}
}

// Report downloads the report with an id or trace id, and checks its invariants.
func (p Pages) Report(id string) (*report.Report, error) {
	data, err := p.Get("/requests/" + id + "?format=pprof")
	if err != nil {
		return nil, err
	}
	r, err := pproffmt.DecodeReport(data)
	if err == nil {
		err = reporttest.Check(r)
	}
	if err != nil {
		return nil, fmt.Errorf("request %s: %w", id, err)
	}
	return r, nil
}
