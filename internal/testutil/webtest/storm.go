package webtest

import (
	"fmt"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/internal/web"
	"github.com/tailprof/tailprof/report"
)

// What [Storm] saves.
const (
	ExportID     = "00000000000000d1"
	StormCulprit = "GET /export in shop.writeCSV"
)

// Storm adds to c an incident, and stops its clock a minute after that began. 2,999 requests
// on two routes wait 1 s each for the pool, of which 60 are saved. One export of
// 55 s holds it. All are grouped by their method.
func Storm(t testing.TB, c *web.Config) {
	t.Helper()
	const cause = "waiting for a database/sql connection at orders.go:88"
	const began = 30 * time.Minute
	s := c.Store.(store.Store)
	c.Now = func() time.Time { return Start.Add(began + time.Minute) }
	export := Simple(ExportID, "GET /export", began, 55*time.Second, "sleeping at export.go:31", own("writeCSV", "export.go", 31))
	export.HeldUp = 2999
	all := []*report.Report{export}
	for i := range 60 {
		r := Simple(fmt.Sprintf("%016x", 0x3000+i), []string{"GET /orders", "GET /orders", "GET /basket"}[i%3],
			began+time.Duration(i)*900*time.Millisecond, time.Second, cause, pooling)
		r.Culprit, r.CulpritID = StormCulprit, ExportID
		all = append(all, r)
	}
	for _, r := range all {
		r.Group = "GET"
		if err := s.SaveReport(r); err != nil {
			t.Fatal(err)
		}
	}
	unsaved := incident.Count{Kind: incident.KindOf(all[1].Summary), First: all[9].Start, Last: all[60].Start, Requests: 2939}
	if err := s.SaveCounts([]incident.Count{unsaved}); err != nil {
		t.Fatal(err)
	}
}
