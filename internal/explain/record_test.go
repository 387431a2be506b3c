package explain_test

import (
	"context"
	"database/sql"
	"flag"
	"net"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/execctx"
	"github.com/tailprof/tailprof/internal/engine"
	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/testutil/fakesql"
	"github.com/tailprof/tailprof/internal/testutil/nativetest"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/internal/testutil/reporttest"
	"github.com/tailprof/tailprof/sampler/native"
)

var record = flag.Bool("record", false, "run the scenes that -run selects, and save their observations in testdata")

const ms = time.Millisecond

// recording is a real request, and what its workload measured for itself.
type recording struct {
	evidence.Observation
	Took   map[string]time.Duration // by function
	Holder uint64                   // the goroutine to blame, if any
}

// stage is what a scene is played on.
type stage struct {
	*testing.T
	*proftest.Rig
	mu sync.Mutex
	recording
}

// request runs the request that is recorded.
func (s *stage) request(job func(context.Context)) { s.job("scene", job) }

func (s *stage) job(name string, job func(context.Context)) {
	_ = s.Do(context.Background(), name, func(ctx context.Context) error { job(ctx); return nil })
}

func (s *stage) timed(function string, f func()) {
	began := time.Now()
	f()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Took[function] += time.Since(began)
}

//go:noinline
func nap(d time.Duration) { time.Sleep(d) }

//go:noinline
func compute(d time.Duration) { proftest.Spin(d) }

//go:noinline
func fastChild() { nap(60 * ms) }

//go:noinline
func slowChild(d time.Duration) { nap(d) }

//go:noinline
func upstream(d time.Duration) { <-time.After(d) }

func fanOut(children ...func()) {
	var wg sync.WaitGroup
	for _, child := range children {
		wg.Go(child)
	}
	wg.Wait()
}

func phases(s *stage) {
	url := proftest.Serve(s.T, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { nap(150 * ms) }))
	s.request(func(context.Context) {
		s.timed("nap", func() { nap(150 * ms) })
		s.timed("compute", func() { compute(150 * ms) })
		s.timed("upstream", func() { upstream(150 * ms) })
		s.timed("Get", func() { proftest.Get(s.T, url) })
	})
}

func oneSlowChild(s *stage) {
	s.request(func(context.Context) {
		fanOut(fastChild, fastChild, fastChild, func() { s.timed("slowChild", func() { slowChild(400 * ms) }) })
	})
}

func nestedChildren(s *stage) {
	s.request(func(context.Context) {
		fanOut(fastChild, func() {
			result := make(chan int)
			go func() {
				fanOut(fastChild, func() { s.timed("slowChild", func() { slowChild(300 * ms) }) })
				result <- 1
			}()
			<-result
		})
	})
}

// convoy queues the request behind twenty others that only pass the resource on.
func convoy(hold, use func(while func()), holder string) func(*stage) {
	return func(s *stage) {
		holding := make(chan uint64)
		work := func(context.Context) { hold(func() { holding <- label.GoroutineID(); upstream(400 * ms) }) }
		if holder == "" {
			go work(nil)
		} else {
			go s.job(holder, work)
		}
		s.Holder = <-holding
		for range 20 {
			go s.job("other", func(context.Context) { use(func() {}) })
		}
		nap(10 * ms)
		s.request(func(context.Context) { use(func() {}) })
	}
}

var (
	mu, inner sync.Mutex
	rw        sync.RWMutex
	slots     = make(chan int, 1)
	pool      = sync.OnceValue(func() *sql.DB { return fakesql.Open(1) })
)

func locked(f func()) {
	mu.Lock()
	defer mu.Unlock()
	f()
}

func limited(f func()) {
	slots <- 1
	defer func() { <-slots }()
	f()
}

func begin()  { mu.Lock() }
func commit() { mu.Unlock() }

func beginAndCommit(f func()) { begin(); f(); commit() }
func reading(f func())        { rw.RLock(); f(); rw.RUnlock() }
func writing(f func())        { rw.Lock(); f(); rw.Unlock() }

func lockedBehindAnother(f func()) {
	inner.Lock()
	locked(func() {
		go func() { f(); inner.Unlock() }()
		inner.Lock()
		defer inner.Unlock()
	})
}

//go:noinline
func lockBoth(first, second *sync.Mutex, both *sync.WaitGroup) {
	first.Lock()
	defer first.Unlock()
	both.Done()
	both.Wait()
	second.Lock()
	defer second.Unlock()
}

func connected(f func()) {
	conn, _ := pool().Conn(context.Background())
	defer conn.Close()
	f()
}

var (
	samplesOnly = tailprof.Config{Timeline: tailprof.TimelineOff}
	onDemand    = tailprof.Config{}
	always      = tailprof.Config{Timeline: tailprof.TimelineAlways}
)

type scene struct {
	name   string
	config tailprof.Config
	play   func(*stage)
}

var scenes = []scene{
	{"phases-sampled", samplesOnly, phases},
	{"phases-traced", always, phases},
	{"phases-traced-late", onDemand, phases},
	{"phases-beside-many", tailprof.Config{Timeline: tailprof.TimelineOff, CPUBudget: 0.01}, func(s *stage) { proftest.Idle(s.T, 10_000); phases(s) }},
	{"fanout-sampled", samplesOnly, oneSlowChild},
	{"fanout-traced-late", onDemand, oneSlowChild},
	{"nested-sampled", samplesOnly, nestedChildren},
	{"nested-traced", always, nestedChildren},
	{"alike-children-traced-late", onDemand, func(s *stage) {
		s.request(func(context.Context) {
			fanOut(slices.Repeat([]func(){func() { s.timed("slowChild", func() { slowChild(300 * ms) }) }}, 5)...)
		})
	}},
	{"children-take-turns", always, func(s *stage) {
		s.request(func(context.Context) {
			fanOut(slices.Repeat([]func(){func() { limited(func() { s.timed("slowChild", func() { slowChild(10 * ms) }) }) }}, 30)...)
		})
	}},
	{"many-children", always, func(s *stage) {
		s.request(func(context.Context) {
			fanOut(slices.Repeat([]func(){func() { s.timed("slowChild", func() { slowChild(250 * ms) }) }}, 200)...)
		})
	}},
	{"child-times-out", always, func(s *stage) {
		s.request(func(context.Context) {
			go slowChild(600 * ms)
			s.timed("slowChild", func() { upstream(300 * ms) })
		})
	}},
	{"attached-in-a-phase", always, func(s *stage) {
		jobs, done := make(chan context.Context), make(chan int)
		go func() {
			ctx := <-jobs
			nap(100 * ms) // somebody else's job
			detach := execctx.Attach(ctx)
			s.timed("slowChild", func() { slowChild(200 * ms) })
			detach()
			done <- 1
		}()
		s.request(func(ctx context.Context) {
			ctx, end := execctx.Child(ctx, "render", 0)
			jobs <- ctx
			<-done
			end()
			fastChild()
		})
	}},
	{"convoy-mutex", always, convoy(locked, locked, "")},
	{"convoy-mutex-traced-late", onDemand, convoy(locked, locked, "refresh")},
	{"convoy-begin-commit", always, convoy(beginAndCommit, beginAndCommit, "")},
	{"convoy-reader", always, convoy(reading, writing, "")},
	{"convoy-writer", always, convoy(writing, reading, "")},
	{"convoy-channel", always, convoy(limited, limited, "")},
	{"convoy-pool", always, convoy(connected, connected, "export")},
	{"convoy-newcomers", always, func(s *stage) {
		for range 4 {
			go func() {
				nap(405 * ms)
				for range 200 {
					locked(func() { compute(time.Microsecond) })
				}
			}()
		}
		convoy(locked, locked, "")(s)
	}},
	{"holder-computes", always, func(s *stage) {
		holding := make(chan uint64)
		go s.job("rebuild", func(context.Context) {
			fanOut(func() { locked(func() { holding <- label.GoroutineID(); compute(300 * ms) }) })
		})
		s.Holder = <-holding
		s.request(func(context.Context) { locked(func() {}) })
	}},
	{"holder-waits-for-another-mutex", always, func(s *stage) {
		convoy(func(f func()) {
			self := label.GoroutineID()
			defer func() { s.Holder = self }()
			lockedBehindAnother(f)
		}, locked, "")(s)
	}},
	{"equal-turns", always, func(s *stage) {
		turn := func(context.Context) { locked(func() { slowChild(15 * ms) }) }
		for range 20 {
			go s.job("other", turn)
		}
		nap(5 * ms)
		s.request(turn)
	}},
	{"cancelled", always, func(s *stage) {
		ctx, cancel := context.WithCancel(s.Context())
		go func() { nap(300 * ms); cancel() }()
		s.request(func(context.Context) { <-ctx.Done() })
	}},
	{"hung", onDemand, func(s *stage) {
		mu.Lock()
		time.AfterFunc(2500*ms, mu.Unlock)
		s.request(func(context.Context) { locked(func() {}) })
	}},
	{"round-trips", always, func(s *stage) {
		listener, _ := net.Listen("tcp", "127.0.0.1:0")
		defer listener.Close()
		near, _ := net.Dial("tcp", listener.Addr().String())
		defer near.Close()
		far, _ := listener.Accept()
		go func() {
			for b := make([]byte, 1); ; nap(3 * ms) {
				_, _ = far.Write(b)
				if _, err := far.Read(b); err != nil {
					return
				}
			}
		}()
		b := make([]byte, 1)
		_, _ = near.Read(b)
		s.request(func(context.Context) {
			for range 100 {
				_, _ = near.Write(b)
				_, _ = near.Read(b)
			}
		})
	}},
	{"bursts", always, func(s *stage) {
		s.request(func(context.Context) {
			for range 80 {
				s.timed("compute", func() { compute(3 * ms) })
				nap(ms)
			}
		})
	}},
	{"collections", always, func(s *stage) {
		s.request(func(context.Context) { fanOut(slices.Repeat([]func(){runtime.GC}, 8)...); nap(250 * ms) })
	}},
	{"pool-timed-out", samplesOnly, func(s *stage) {
		holding := make(chan uint64)
		go s.job("transfer", func(ctx context.Context) {
			tx, _ := pool().BeginTx(ctx, nil)
			defer func() { _ = tx.Commit() }()
			holding <- label.GoroutineID()
			upstream(600 * ms)
		})
		s.Holder = <-holding
		s.request(func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, 300*ms)
			defer cancel()
			_ = pool().PingContext(ctx)
		})
	}},
	{"deadlock", samplesOnly, func(s *stage) {
		var a, b sync.Mutex
		var both sync.WaitGroup
		holder := make(chan uint64, 1)
		both.Add(2)
		go s.job("pay", func(context.Context) { holder <- label.GoroutineID(); lockBoth(&a, &b, &both) })
		go s.job("refund", func(context.Context) { lockBoth(&b, &a, &both) })
		both.Wait()
		s.Holder = <-holder
		go s.request(func(context.Context) { a.Lock(); defer a.Unlock() })
	}},
	{"turns-sampled", samplesOnly, func(s *stage) {
		turn := func(context.Context) { locked(func() { nap(5 * ms) }) }
		for range 80 {
			go s.job("other", turn)
		}
		nap(5 * ms)
		s.request(turn)
	}},
	{"native-sampled", tailprof.Config{Timeline: tailprof.TimelineOff, Native: native.New(native.Config{})}, inC},
	{"native-traced", tailprof.Config{Timeline: tailprof.TimelineAlways, Native: native.New(native.Config{})}, inC},
	{"native-thread-traced", tailprof.Config{Timeline: tailprof.TimelineAlways, Native: native.New(native.Config{})}, func(s *stage) {
		lib := nativetest.Load(s.T, "threads.cc")
		s.request(func(ctx context.Context) { lib.Call("encode_on_thread", int64(native.HandleOf(ctx))) })
	}},
	{"full-bag", tailprof.Config{Timeline: tailprof.TimelineOff, Interval: ms}, func(s *stage) {
		s.request(func(context.Context) {
			for depth := range 40 {
				go proftest.Deep(depth+1, func() { <-s.Context().Done() })
			}
			for i := 0; i%20 != 0 || s.Figure("bags_thinned") < 3; i++ {
				s.timed("nap", func() { proftest.Deep(1+i%5, func() { nap(2 * ms) }) })
			}
		})
	}},
}

func inC(s *stage) {
	lib := nativetest.Load(s.T, "work.c")
	s.request(func(context.Context) { s.timed("compute_then_doze", func() { lib.Call("compute_then_doze", 200_000) }) })
}

func TestMain(m *testing.M) { nativetest.Main(m) }

func TestRecord(t *testing.T) {
	if !*record {
		t.Skip("needs -record")
	}
	for _, sc := range scenes {
		t.Run(sc.name, func(t *testing.T) {
			if sc.config.SLA = 400 * ms; sc.config.CPUBudget == 0 {
				sc.config.CPUBudget = 0.5
			}
			s := &stage{T: t, Rig: proftest.Start(t, sc.config), recording: recording{Took: map[string]time.Duration{}}}
			observed := make(chan evidence.Observation, 1)
			engine.Of(s.Profiler).Pipeline().Watch(func(o *evidence.Observation) {
				if o.Facts.Name == "scene" && len(observed) == 0 {
					observed <- *o
				}
			})
			proftest.Eventually(t, "the recorder runs", func() bool {
				return sc.config.Timeline != tailprof.TimelineAlways || s.Figure("timeline_trace_bytes") > 0
			})
			sc.play(s)
			s.Observation = <-observed
			s.Facts.Host, s.Facts.Instance = "", ""
			if err := reporttest.Save("testdata/"+sc.name+".json.gz", &s.recording); err != nil {
				t.Fatal(err)
			}
		})
	}
}
