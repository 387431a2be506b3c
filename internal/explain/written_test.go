package explain_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/report"
)

// Observations that are written by hand, with times in milliseconds since the request's start.

const (
	start     = time.Hour
	handlerID = 7
	ownID     = "0000000000000007"
)

var framesByText = map[string]*report.Frame{}

// calls returns a stack from "function:line" words. Functions of package shop are the application's,
// and "function@library" is native code.
func calls(text string) (s report.Stack) {
	for word := range strings.FieldsSeq(text) {
		if framesByText[word] == nil {
			name, line, _ := strings.Cut(word, ":")
			f := &report.Frame{File: "lib@v1/lib.go"}
			f.Func, f.Module, _ = strings.Cut(name, "@")
			if f.Line, _ = strconv.Atoi(line); strings.HasPrefix(name, "shop.") {
				f.File = "shop.go"
			}
			framesByText[word] = f
		}
		s = append(s, framesByText[word])
	}
	return s
}

const (
	inMutex  = " sync.(*Mutex).Lock"
	inPool   = " database/sql.(*DB).query database/sql.(*DB).conn runtime.selectgo"
	inDriver = " database/sql.(*DB).query net.(*conn).Read"
	inHTTP   = " net/http.(*Client).Do net/http.(*Transport).roundTrip net/http.(*persistConn).roundTrip runtime.selectgo"
	inGroup  = " sync.(*WaitGroup).Wait"
	inSync   = " os.(*File).Sync"
	inChan   = " runtime.chanrecv1"
	asleep   = " time.Sleep"
)

func between(from, to int) evidence.Range {
	return evidence.Range{From: start + time.Duration(from)*ms, To: start + time.Duration(to)*ms}
}

func handler(state report.State, stack string) evidence.Goroutine {
	return evidence.Goroutine{Stack: calls(stack), State: state, Role: report.Handler, Count: 1}
}

func blocked(stack string) evidence.Goroutine { return handler(report.Blocked, stack) }
func running(stack string) evidence.Goroutine { return handler(report.Running, stack) }

func awaiting(lock evidence.Lock, stack string) evidence.Goroutine {
	g := blocked(stack)
	g.Awaits = lock
	return g
}

func child(g evidence.Goroutine) evidence.Goroutine {
	g.Role = report.Child
	return g
}

func thread(id uint64, g evidence.Goroutine) evidence.Goroutine {
	g.Role, g.ID, g.Thread = report.Thread, id, "pool"
	return g
}

func attached(g evidence.Goroutine) evidence.Goroutine {
	g.Role = report.Attached
	return g
}

func napping(function string) evidence.Goroutine {
	return child(blocked("shop." + function + ":1" + asleep))
}

// written builds an observation of GET /orders, a sample after the other.
type written struct{ recording }

func observe() *written {
	w := &written{}
	w.Start, w.Handler = start, handlerID
	w.Facts.Summary = report.Summary{ID: ownID, Name: "GET /orders", Start: time.Unix(1, 0), State: report.Done}
	return w
}

func (w *written) then(millis int, goroutines ...evidence.Goroutine) *written {
	from := start + w.Facts.Duration
	w.Facts.Duration += time.Duration(millis) * ms
	w.Samples = append(w.Samples, evidence.Sample{Range: evidence.Range{From: from, To: start + w.Facts.Duration}, Goroutines: goroutines})
	return w
}

// earlier makes the request begin with one more sample, before the time 0.
func (w *written) earlier(millis int, goroutines ...evidence.Goroutine) *written {
	from := w.Start - time.Duration(millis)*ms
	w.Samples = slices.Insert(w.Samples, 0, evidence.Sample{Range: evidence.Range{From: from, To: w.Start}, Goroutines: goroutines})
	w.Start, w.Facts.Duration = from, w.Facts.Duration+w.Start-from
	return w
}

// sampled adds a sample to a request that has its length already.
func (w *written) sampled(from, to int, goroutines ...evidence.Goroutine) *written {
	w.Samples = append(w.Samples, evidence.Sample{Range: between(from, to), Goroutines: goroutines})
	return w
}

func (w *written) with(change func(*evidence.Observation)) *written {
	change(&w.Observation)
	return w
}

// knowing adds children whose ids samples gave.
func (w *written) knowing(children ...uint64) *written {
	w.Children = children
	return w
}

func (w *written) lent(goroutine uint64, from, to int) *written {
	w.Attachments = append(w.Attachments, evidence.Attachment{Goroutine: goroutine, Range: between(from, to)})
	return w
}

var brief = strings.NewReplacer("shop.go", "", "shop.", "").Replace

// verdicts checks the verdict of each observation, in which "shop." is left out.
func verdicts(t *testing.T, cases map[string]*written) {
	t.Helper()
	for want, w := range cases {
		if got := brief(build(t, &w.recording).Verdict); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

// timeIn adds up the intervals that pass through a function, in any of states or in all.
func timeIn(intervals []report.Interval, function string, states ...report.State) (total time.Duration) {
	for _, iv := range intervals {
		if (len(states) == 0 || slices.Contains(states, iv.State)) && slices.ContainsFunc(iv.Stack, func(f *report.Frame) bool { return strings.HasSuffix(f.Func, function) }) {
			total += iv.Duration() * time.Duration(1+iv.Alike)
		}
	}
	return total
}

func allIntervals(rep *report.Report) (all []report.Interval) {
	for _, lane := range rep.Lanes {
		all = append(all, lane.Intervals...)
	}
	return all
}

// story tells intervals in order, by their frames outside libraries and their milliseconds.
func story(intervals []report.Interval) string {
	var names, told []string
	var totals []time.Duration
	for _, iv := range intervals {
		var frames []string
		for _, f := range iv.Stack {
			if f.File != "lib@v1/lib.go" || f.Module != "" {
				frames = append(frames, brief(f.Func))
			}
		}
		if iv.Duration() < ms/10 {
			continue
		}
		if name := strings.Join(frames, ">"); len(names) == 0 || names[len(names)-1] != name {
			names, totals = append(names, name), append(totals, 0)
		}
		totals[len(totals)-1] += iv.Duration() * time.Duration(1+iv.Alike)
	}
	for i, name := range names {
		told = append(told, fmt.Sprint(name, " ", totals[i].Round(ms).Milliseconds()))
	}
	return strings.Join(told, ", ")
}

type storyCase struct {
	*written
	want string
}

func checkStories(t *testing.T, tell func(*report.Report) string, cases map[string]storyCase) {
	t.Helper()
	for name, c := range cases {
		if got := tell(build(t, &c.recording)); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, c.want)
		}
	}
}

func criticalPath(rep *report.Report) string { return story(rep.Critical) }

// otherLanes tells the lanes after the handler's, each with its id.
func otherLanes(rep *report.Report) string {
	var told []string
	for _, lane := range rep.Lanes[1:] {
		told = append(told, fmt.Sprint(lane.ID, ": ", story(lane.Intervals)))
	}
	return strings.Join(told, "; ")
}
