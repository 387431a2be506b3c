package census

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/label"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/sampler/snapshot"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/internal/testutil/fakesql"
)

// world is goroutines that work for named requests, until the test ends.
type world struct {
	*testing.T
	Taker
	names map[label.Token]string
}

func newWorld(t *testing.T) *world {
	if err := snapshot.CanRead(); err != nil {
		t.Skip(err)
	}
	w := &world{T: t, names: map[label.Token]string{}, Taker: Taker{Marker: label.NewMarker(), Stacks: new(stack.Table)}}
	w.Owner = func(token label.Token) Owner { return Owner{Name: w.names[token]} }
	t.Cleanup(w.Marker.Release)
	return w
}

// start runs f for a request, and returns once it has called ready.
func (w *world) start(name string, f func(ready func())) label.Ref {
	mark, self := w.Marker.Mark(context.Background()), make(chan label.Ref)
	w.names[mark.Token()] = name
	w.Cleanup(func() { runtime.KeepAlive(&mark) })
	go func() {
		mark.Apply(context.Background())
		ref := label.Self()
		f(func() { self <- ref })
	}()
	return <-self
}

// expect waits until a census has these holders of what a goroutine waits for, and returns that lock.
func (w *world) expect(waiter label.Ref, units int, want string) (lock evidence.Lock) {
	w.Helper()
	var got string
	for end := time.Now().Add(30 * time.Second); got != want; time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			w.Fatalf("the holders are %q, want %q", got, want)
		}
		g, _ := w.reader.Read(waiter)
		lock = w.Awaited(&g)
		wanted := Wanted{}
		wanted.Add(lock, "waiter", 1)
		if q := w.Read(wanted, nil).Queue(lock); q != nil && lock.Units == units {
			got = describe(q)
		}
	}
	return lock
}

func describe(q *evidence.Queue) string {
	var all []string
	for _, o := range q.Holders {
		text := fmt.Sprint(o.Request, "×", o.Units)
		if place := stack.Application(o.Taken); place >= 0 {
			text += " took it in " + path.Ext(o.Taken[place].Func)
		}
		if o.Queued {
			text += ", queued"
		}
		if o.Awaits.Kind != 0 && o.Awaits.Addr == q.Lock.Addr {
			text += ", awaits it"
		}
		all = append(all, text)
	}
	slices.Sort(all)
	return strings.Join(all, "; ")
}

type shard struct{ mu sync.RWMutex }

//go:noinline
func (s *shard) write(while func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	while()
}

//go:noinline
func (s *shard) read(while func()) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	while()
}

func TestHolderOfOneMutexAmongLikeOnes(t *testing.T) {
	w, shards := newWorld(t), new([2]shard)
	for i, name := range []string{"this", "other"} {
		w.start(name, func(ready func()) { shards[i].write(func() { ready(); <-t.Context().Done() }) })
	}
	w.expect(w.start("waiter", func(ready func()) { ready(); shards[0].read(func() {}) }), 0, "this×1 took it in .write")
}

func TestHolderThatWasIdleAtTheLastCensus(t *testing.T) {
	w, s, next := newWorld(t), new(shard), make(chan int)
	hold := func(ready func()) { s.write(func() { ready(); <-next }) }
	w.start("later", func(ready func()) { ready(); <-t.Context().Done() })
	w.start("first", hold)
	waiter := func(ready func()) { ready(); s.read(func() {}) }
	wake := make(chan func())
	w.start("second", func(ready func()) { ready(); hold(<-wake) })
	w.expect(w.start("waiter", waiter), 0, "first×1 took it in .write")
	next <- 1
	holding := make(chan int)
	wake <- func() { close(holding) }
	<-holding
	defer close(next)
	w.expect(w.start("waiter", waiter), 0, "second×1 took it in .write")
}

func TestReadLockTakenTwice(t *testing.T) {
	w, s, again := newWorld(t), new(shard), make(chan int)
	reader := w.start("reader", func(ready func()) { s.read(func() { ready(); <-again; s.read(func() {}) }) })
	w.expect(w.start("writer", func(ready func()) { ready(); s.write(func() {}) }), 0, "reader×1 took it in .read; writer×1 took it in .write, queued, awaits it")
	close(again)
	w.expect(reader, 0, "reader×1 took it in .read, awaits it; writer×1 took it in .write, queued, awaits it")
}

func TestHoldersOfOneSQLPoolAmongTwo(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	this, other := fakesql.Open(5), fakesql.Open(0)
	for name, db := range map[string]*sql.DB{"": this, "other ": other} {
		w.start(name+"statement", func(ready func()) { ready(); _, _ = db.ExecContext(ctx, fakesql.Hang) })
		w.start(name+"transaction", func(ready func()) {
			tx, _ := db.BeginTx(ctx, nil)
			ready()
			_, _ = tx.ExecContext(ctx, fakesql.Hang)
		})
		w.start(name+"leak", func(ready func()) {
			_, _ = db.QueryContext(ctx, "")
			_, _ = db.QueryContext(ctx, "")
			ready()
		})
	}
	for this.Stats().InUse < 4 {
		runtime.Gosched()
	}
	waiter := w.start("twice", func(ready func()) {
		_, _ = this.BeginTx(ctx, nil)
		ready()
		_ = this.PingContext(ctx)
	})
	w.expect(waiter, 5, "leak×2; statement×1; transaction×1; twice×1, awaits it")
}

func TestATransactionThatIsOverHoldsNothing(t *testing.T) {
	w, db := newWorld(t), fakesql.Open(1)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that its watcher is woken, but does not run
	tx, _ := db.BeginTx(t.Context(), nil)
	waiter := w.start("waiter", func(ready func()) { ready(); _ = db.PingContext(t.Context()) })
	w.expect(waiter, 1, "×1")
	g, _ := w.reader.Read(waiter)
	lock, wanted := w.Awaited(&g), Wanted{}
	wanted.Add(lock, "waiter", 1)
	_ = tx.Commit()
	if q := w.Read(wanted, nil).Queue(lock); q != nil && strings.HasPrefix(describe(q), "×") {
		t.Errorf("the holders are %q", describe(q))
	}
}

func TestGoroutinesMayWakeDuringACensus(t *testing.T) {
	w, ctx, ball := newWorld(t), t.Context(), make(chan struct{})
	for range 2 {
		w.start("player", func(ready func()) {
			for ready(); ctx.Err() == nil; {
				select {
				case ball <- struct{}{}:
				case <-ball:
				case <-ctx.Done():
				}
			}
		})
	}
	for range 5000 {
		w.Forget()
		if q := w.Read(Wanted{CPUs(): nil}, func() {}).Queue(CPUs()); q != nil && strings.Count(describe(q), "player") > 2 {
			t.Fatalf("the CPUs are taken by %s", describe(q))
		}
	}
}

func TestHoldersOfOneHostsConnections(t *testing.T) {
	w, arrived := newWorld(t), make(chan int)
	client := &http.Client{Transport: &http.Transport{MaxConnsPerHost: 1}}
	get := func(name, url string) label.Ref {
		return w.start(name, func(ready func()) {
			ready()
			if resp, err := client.Get(url); err == nil {
				resp.Body.Close()
			}
		})
	}
	var url string
	for _, name := range []string{"other", "this"} {
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			select {
			case arrived <- 1:
			case <-t.Context().Done():
			}
			<-t.Context().Done()
		}))
		t.Cleanup(server.Close)
		get(name, server.URL)
		url = server.URL
		<-arrived
	}
	w.expect(get("waiter", url), 1, "this×1")
}

// park is start, and then waits until the goroutine is parked.
func (w *world) park(name string, f func(ready func())) label.Ref {
	ref := w.start(name, f)
	for snapshot.Stamp(ref) == 0 {
		runtime.Gosched()
	}
	return ref
}

func TestFirstCensusFindsAHolderBehindACrowd(t *testing.T) {
	w, s, done := newWorld(t), new(shard), t.Context().Done()
	for range maxReads + 1000 {
		w.start("idle", func(ready func()) { ready(); <-done })
	}
	w.park("late", func(ready func()) { s.write(func() { ready(); <-done }) })
	waiter := w.start("waiter", func(ready func()) { ready(); s.read(func() {}) })
	lock := w.expect(waiter, 0, "late×1 took it in .write") // by which the code is known

	w.Forget()
	if q := w.Read(Wanted{lock.Itself(): nil}, nil).Queue(lock); q == nil || describe(q) != "late×1 took it in .write" {
		t.Errorf("the first census has %+v", q)
	}
}

//go:noinline
func work(s *shard, ready func(), done <-chan struct{}) {
	if s == nil {
		ready()
		<-done
		return
	}
	s.mu.Lock()
	ready()
	<-done
	s.mu.Unlock()
}

func TestLaterCensusFindsAHolderThatLooksLikeTheCrowd(t *testing.T) {
	w, s, done := newWorld(t), new(shard), t.Context().Done()
	start := func(name string, s *shard) label.Ref {
		return w.park(name, func(ready func()) { work(s, ready, done) })
	}
	var idle label.Ref
	for range 3 * maxAlike {
		idle = start("idle", nil)
	}
	if holder := start("worker", s); snapshot.ShapeOf(holder) != snapshot.ShapeOf(idle) {
		t.Fatal("the holder does not look like the others")
	}
	w.expect(w.start("waiter", func(ready func()) { ready(); s.read(func() {}) }), 0, "worker×1 took it in .work")
}
