package capture

import (
	"fmt"
	"testing"
	"time"

	"github.com/tailprof/tailprof/report"
)

func TestQueueKeepsEveryKindAndThenTheSlowest(t *testing.T) {
	var q queue
	var lost []*pending
	add := func(name string, d time.Duration) {
		if c := q.add(&pending{kind: kind{name: name}, duration: d}); c != nil {
			lost = append(lost, c)
		}
	}
	for i := range time.Duration(3000) {
		if add(fmt.Sprint("crowd", int(i%2)), time.Second+i); i == 1500 {
			add("odd", time.Millisecond)
		}
	}
	for _, c := range lost {
		if c.kind.name == "odd" || c.duration >= time.Second+3000-maxPending+2 {
			t.Fatalf("%v of %v was lost", c.kind, c.duration)
		}
	}
	if len(lost) != 3001-maxPending || len(q.list()) != maxPending {
		t.Fatalf("%d lost, %d kept", len(lost), len(q.list()))
	}
	order := ""
	for range 5 {
		c := q.next()
		order += fmt.Sprint(c.kind.name, ":", int(c.duration%time.Millisecond), " ")
	}
	if want := "crowd0:2998 crowd1:2999 odd:0 crowd0:2996 crowd1:2997 "; order != want {
		t.Errorf("saved in the order %s", order)
	}
	if n := len(q.list()); n != maxPending-4 {
		t.Errorf("%d are in sight, with one being saved", n)
	}
	if q.close(); q.add(new(pending)) == nil {
		t.Error("a closed queue took a request")
	}
}

func TestUnsavedRequestsAreCountedInTheWordsOfTheirKindsReports(t *testing.T) {
	var c counts
	k, began := kind{"GET /a", "waiting for the database"}, time.Unix(100, 0)
	c.learn(k, &report.Summary{Cause: "in SELECT 1", WaitsFor: "db"})
	for i := range time.Duration(3) {
		c.add(&pending{kind: k, summary: report.Summary{Name: k.name, Cause: k.cause, Start: began.Add(-i * time.Second), Duration: 2 * i * time.Second}})
	}
	got := c.list(true)
	if len(got) != 1 || got[0].Requests != 3 || got[0].WaitsFor != "db" || got[0].First.Unix() != 98 || got[0].Last.Unix() != 102 || c.list(false) != nil {
		t.Errorf("%+v", got)
	}
}
