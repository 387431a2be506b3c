package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"time"

	"github.com/tailprof/tailprof/e2e/cmd/incidents/scene"
)

const setupVariable = "INCIDENTS_SERVICE"

// serveIfAsked turns this process into a scene's service, if it was started as
// one. That lasts until its input is closed.
func serveIfAsked() {
	text := os.Getenv(setupVariable)
	if text == "" {
		return
	}
	var setup scene.Setup
	var urls scene.URLs
	err := json.Unmarshal([]byte(text), &setup)
	if err == nil {
		urls, err = scene.Serve(setup)
	}
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(urls)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "the service:", err)
		os.Exit(1)
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

// service is the process under test.
type service struct {
	scene.URLs
	process *exec.Cmd
	input   io.Closer
}

func startService(setup scene.Setup) (*service, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(setup)
	if err != nil {
		return nil, err
	}
	s := &service{process: exec.Command(self)}
	s.process.Env = append(os.Environ(), setupVariable+"="+string(text), fmt.Sprint("GOMAXPROCS=", scene.CPUs))
	s.process.Stderr = os.Stderr
	if s.input, err = s.process.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := s.process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.process.Start(); err != nil {
		return nil, err
	}
	if err := json.NewDecoder(output).Decode(&s.URLs); err != nil {
		s.stop()
		return nil, fmt.Errorf("the service did not start: %w", err)
	}
	return s, nil
}

func (s *service) stop() {
	s.input.Close()
	_ = s.process.Wait() // it has said what went wrong
}

var adminClient = &http.Client{Timeout: time.Minute}

// get asks the admin port, and decodes the answer unless into is nil.
func (s *service) get(route string, into any) error {
	resp, err := adminClient.Get(s.Admin + route)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	switch {
	case err == nil && resp.StatusCode != http.StatusOK:
		return fmt.Errorf("%s: %s: %s", route, resp.Status, body)
	case err != nil || into == nil:
		return err
	}
	return json.Unmarshal(body, into)
}

// entry is a request as tailprof lists it.
type entry struct {
	TraceID  string `json:"trace_id"`
	State    string
	Verdict  string
	Culprit  string
	Probable bool `json:"culprit_probable"`
}

// list returns all pages of "/" or "/live".
func (s *service) list(route string) (all []entry, _ error) {
	for query := ""; ; {
		var page struct {
			Requests []entry
			Next     string
		}
		if err := s.get("/profiles"+route+"?format=json&limit=1000"+query, &page); err != nil {
			return nil, err
		}
		if all = append(all, page.Requests...); page.Next == "" {
			return all, nil
		}
		query = "&cursor=" + url.QueryEscape(page.Next)
	}
}

// cost is what tailprof has spent by some time, and may spend each second.
type cost struct {
	at            time.Time
	seconds, rate float64
}

func (s *service) cost() (cost, error) {
	var status struct{ Figures map[string]float64 }
	err := s.get("/profiles/status?format=json", &status)
	return cost{time.Now(), status.Figures["cpu_seconds"], status.Figures["cpu_budget_cpus"]}, err
}
