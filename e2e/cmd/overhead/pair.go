package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/tailprof/tailprof/e2e/internal/inspect"
)

// pair is one measurement.
type pair struct{ base, subject side }

// side is what was measured of one server.
type side struct {
	open, close reading
	p99         time.Duration
	heap        int64
	findings
}

func (s *side) cpu() time.Duration { return s.close.CPU - s.open.CPU }

// cpuPerRequest is in microseconds.
func (s *side) cpuPerRequest() float64 {
	return float64(s.cpu().Microseconds()) / float64(s.close.Served-s.open.Served)
}

func (s *side) change(figure string) float64 { return s.close.Figures[figure] - s.open.Figures[figure] }

func (p *pair) cpuRatio() float64 { return p.subject.cpuPerRequest() / p.base.cpuPerRequest() }
func (p *pair) p99Ratio() float64 { return float64(p.subject.p99) / float64(p.base.p99) }
func (p *pair) heapHeld() float64 { return float64(p.subject.heap-p.base.heap) / inspect.MiB }

func measure(o *options, s scenario, subject string, rep int) (*pair, error) {
	dir, err := os.MkdirTemp("", "overhead")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	p := new(pair)
	servers := []*process{{side: &p.base, role: "base", subject: bare}, {side: &p.subject, role: "subject", subject: subject}}
	// Which is started, collected and read first alternates.
	if rep%2 == 1 {
		servers[0], servers[1] = servers[1], servers[0]
	}
	for _, server := range servers {
		spec := serverSpec{Subject: server.subject, Idle: s.idle, Pool: s.pool, Wrapped: s.wrapped && server.subject == ours, Dir: dir}
		if o.profiles != "" {
			spec.CPUProfile = filepath.Join(o.profiles, fmt.Sprintf("%s.%s.%d.%s.pprof", s.name, subject, rep+1, server.role))
		}
		if err := server.start(spec); err != nil {
			return nil, err
		}
		defer server.stop()
	}
	for _, server := range servers {
		server.hear(&server.address)
	}
	drive(servers, s, o.warmUp, rand.New(rand.NewPCG(uint64(rep), 0)))
	for _, server := range servers {
		server.hear(&server.open)
		server.hear(&server.close)
		server.tell(weigh)
		server.hear(&server.heap)
		server.tell(finish)
		server.hear(&server.findings)
	}
	return p, errors.Join(servers[0].err, servers[1].err)
}

// drive sends both servers the same requests at the same times, whether or not
// they keep up. A coin decides who gets each one first.
//
// Under the usual GOGC, heap that a profiler merely holds would buy it fewer
// collections. So both collect once a second, half a second apart.
func drive(servers []*process, s scenario, warmUp time.Duration, random *rand.Rand) {
	const perSecond = int(time.Second / requestGap)
	before, window := int(warmUp/requestGap), s.seconds*perSecond
	start := time.Now()
	deadline := start.Add(warmUp + 3*time.Duration(window)*requestGap + time.Minute)
	var clients [2]*client
	for i, server := range servers {
		clients[i] = newClient(server.address, s.connections, cmp.Or(s.slowConnections, 16), before+window, deadline)
	}
	for n := range before + window + 1 {
		time.Sleep(time.Until(start.Add(time.Duration(n) * requestGap)))
		i, first := n-before, random.IntN(2)
		calls := []call{s.call(i, random)}
		if s.beside != nil && i >= 0 {
			calls = append(calls, s.beside(i)...)
		}
		for _, k := range []int{first, 1 - first} {
			switch {
			case i == window:
				servers[k].tell(closeWindow)
				continue
			case i == 0:
				servers[k].tell(openWindow)
			case (i-perSecond/4-k*perSecond/2)%perSecond == 0:
				servers[k].tell(collect)
			}
			for _, what := range calls {
				clients[k].send(what, i >= 0)
			}
		}
	}
	for i, server := range servers {
		var err error
		server.p99, err = clients[i].drain()
		server.err = errors.Join(server.err, err)
	}
}

// process is a server, seen from outside. It keeps its first error.
type process struct {
	*side
	role, subject, address string

	cmd     *exec.Cmd
	orders  io.WriteCloser
	answers *json.Decoder
	err     error
}

func (p *process) start(spec serverSpec) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	text, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	p.cmd = exec.Command(self)
	p.cmd.Env = append(os.Environ(), "GOGC=off", specVariable+"="+string(text))
	p.cmd.Stderr = os.Stderr
	if p.orders, err = p.cmd.StdinPipe(); err != nil {
		return err
	}
	answers, err := p.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	p.answers = json.NewDecoder(answers)
	return p.cmd.Start()
}

func (p *process) tell(o order) {
	if p.err == nil {
		p.err = json.NewEncoder(p.orders).Encode(o)
	}
}

func (p *process) hear(answer any) {
	if p.err != nil {
		return
	}
	if err := p.answers.Decode(answer); err != nil {
		p.err = fmt.Errorf("the %s server did not answer: %w", p.subject, err)
	}
}

func (p *process) stop() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}
