package explain

import (
	"cmp"
	"container/heap"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/safe"
	"github.com/tailprof/tailprof/internal/stack"
	"github.com/tailprof/tailprof/report"
)

// Samples and the trace say how a goroutine waited. The request's own records say
// what for, and exactly when. So the path's time goes to the record that was open
// then, and parallel calls never add up to more than the request.

// record is a stretch of one call, or of one wait for a resource.
type record struct {
	evidence.Range
	call     *evidence.Call
	resource *evidence.ResourceWait
	began    time.Duration // tells the calls of one sum apart
	byChild  bool
}

func recordRange(r record) evidence.Range { return r.Range }

// records is what was open when: each list is in order and free of overlaps.
type records struct{ resources, own, children []record }

func (b *builder) readRecords() (r records) {
	for i := range b.Calls {
		for _, span := range b.Calls[i].Spans {
			one := record{Range: evidence.Range{From: b.Start + span.Start, To: b.Start + span.End}, call: &b.Calls[i], began: span.Start}
			if one.byChild = span.Goroutine != b.Handler; one.byChild {
				r.children = append(r.children, one)
			} else {
				r.own = append(r.own, one)
			}
		}
	}
	innermost := func(a, b *record) bool { return a.From > b.From }
	// Of parallel calls, the request has to wait for the one that ends last.
	r.own, r.children = flatten(r.own, innermost), flatten(r.children, func(a, b *record) bool { return a.To > b.To })
	for i := range b.Resources {
		for _, wait := range b.Resources[i].Waits {
			one := record{Range: wait, resource: &b.Resources[i]}
			if isDatabaseLock(one.resource) {
				one = r.inStatement(one)
			}
			r.resources = append(r.resources, one)
		}
	}
	r.resources = flatten(r.resources, innermost)
	return r
}

// The database is asked for its locks about once a second.
const lockPoll = 1500 * time.Millisecond

// inStatement gives a wait for a lock of the database its statement, and what is
// left of that if it ended before the database was asked again.
func (r *records) inStatement(wait record) record {
	last := evidence.Range{From: wait.To - 1, To: wait.To}
	for _, statement := range slices.Concat(overlapping(r.own, last, recordRange), overlapping(r.children, last, recordRange)) {
		if statement.call.Kind == "sql" {
			if wait.call = statement.call; statement.To-wait.To < lockPoll {
				wait.To = statement.To
			}
			break
		}
	}
	return wait
}

// flatten gives each instant to the one record that wins among those open then.
func flatten(all []record, wins func(a, b *record) bool) (flat []record) {
	slices.SortStableFunc(all, func(a, b record) int { return cmp.Compare(a.From, b.From) })
	open := &openRecords{wins: wins}
	for at := time.Duration(0); len(all)+open.Len() > 0; {
		if open.Len() == 0 {
			at = all[0].From
		}
		for ; len(all) > 0 && all[0].From <= at; all = all[1:] {
			heap.Push(open, &all[0])
		}
		best := *open.list[0]
		if best.To <= at {
			heap.Pop(open)
			continue
		}
		if best.From = at; len(all) > 0 {
			best.To = min(best.To, all[0].From)
		}
		flat, at = append(flat, best), best.To
	}
	return flat
}

type openRecords struct {
	list []*record
	wins func(a, b *record) bool
}

func (h *openRecords) Len() int           { return len(h.list) }
func (h *openRecords) Less(i, j int) bool { return h.wins(h.list[i], h.list[j]) }
func (h *openRecords) Swap(i, j int)      { h.list[i], h.list[j] = h.list[j], h.list[i] }
func (h *openRecords) Push(r any)         { h.list = append(h.list, r.(*record)) }
func (h *openRecords) Pop() any           { h.list = h.list[:len(h.list)-1]; return nil }

// divide yields the parts of an interval, each with its record or a zero one.
func (b *builder) divide(iv report.Interval, r *records, yield func(report.Interval, record)) {
	lists := [...][]record{r.resources, r.own, nil}
	if r.children != nil && (b.childStacks[stack.KeyOf(iv.Stack)] != nil || iv.State == report.Unobserved || b.read(iv.Stack, iv.State).kind.MayWaitFor(stack.UnknownWait)) {
		lists[2] = r.children
	}
	b.divideAmong(iv, lists[:], yield)
}

// divideAmong leaves to the later lists what the first does not explain.
func (b *builder) divideAmong(iv report.Interval, lists [][]record, yield func(report.Interval, record)) {
	for len(lists) > 0 && len(lists[0]) == 0 {
		lists = lists[1:]
	}
	switch {
	case iv.Duration() <= 0:
	case len(lists) == 0:
		yield(iv, record{})
	default:
		for _, rec := range overlapping(lists[0], rangeOf(iv), recordRange) {
			if b.explains(rec, iv) {
				part := clipped(iv, rec.Range)
				b.divideAmong(placed(iv, iv.Start, part.Start), lists[1:], yield)
				yield(part, rec)
				iv.Start = part.End
			}
		}
		b.divideAmong(iv, lists[1:], yield)
	}
}

// clients are what a goroutine is in while it makes a call of some kind.
var clients = map[string][]string{
	"sql":   {"database/sql.", "github.com/jackc/pgx"},
	"http":  {"net/http.(*Client).", "net/http.(*Transport).", "net/http.(*bodyEOFSignal).", "net/http.http2transportResponseBody.", "net/http/internal/http2.", "golang.org/x/net/http2."},
	"grpc":  {"google.golang.org/grpc.(*ClientConn).", "google.golang.org/grpc.(*clientStream)."},
	"redis": {"github.com/redis/"},
}

// explains reports whether an open record can be what an interval was spent on.
// Rows or a body may be open while the request does something else.
func (b *builder) explains(r record, iv report.Interval) bool {
	kind := b.read(iv.Stack, iv.State).kind
	waiting := iv.State == report.Blocked || iv.State == report.Syscall
	switch {
	case iv.State == report.Unobserved:
		return true
	case r.resource != nil:
		return waiting
	case !waiting && iv.State != report.Running, kind.ForHolder() && !r.call.Declared, kind.BeforeCall():
		return false
	}
	return waiting && (r.call.Declared || kind.MayWaitFor(stack.UnknownWait) && r.byChild) || stack.Calls(iv.Stack, clients[r.call.Kind]...)
}

const (
	longestStatement = 120
	// This stands for a request's calls past its cap on unlike ones.
	otherCalls = "(other calls)"
)

// describeCall words like calls. n is how many there were, or 0 to leave that out.
func describeCall(c *evidence.Call, many bool, n int) string {
	noun := cmp.Or(map[string]string{"sql": "statement", "redis": "command"}[c.Kind], "call")
	text, count := "in a "+noun, ""
	if n > 0 {
		count = fmt.Sprint(n, " ")
	}
	if many {
		text = "in " + count + "like " + noun + "s"
	}
	switch {
	case c.What == otherCalls:
		return "in " + count + "various " + noun + "s"
	case c.Kind == "sql" && many:
		return text + ", " + shortStatement(c.What, longestStatement) + ","
	case c.Kind == "sql":
		return "in " + shortStatement(c.What, longestStatement) + ","
	}
	if c.Target != "" {
		text += " to " + c.Target
	}
	if c.What != "" {
		text += " (" + safe.Clip(c.What, longestStatement) + ")"
	}
	return text
}

// shortStatement leaves out a list of columns, and what is past a limit.
func shortStatement(text string, limit int) string {
	const selectWord, shortList = len("SELECT "), 16
	upper := strings.ToUpper(text)
	if from := strings.Index(upper, " FROM "); strings.HasPrefix(upper, "SELECT ") && from > selectWord+shortList && len(upper) == len(text) {
		text = text[:selectWord] + "…" + text[from:]
	}
	return cmp.Or(safe.Clip(text, limit), "a statement")
}
