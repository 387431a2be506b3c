package sqlprof_test

import (
	"context"
	"database/sql"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/request"
	"github.com/tailprof/tailprof/internal/request/clock"
	"github.com/tailprof/tailprof/internal/request/evidence"
	"github.com/tailprof/tailprof/internal/testutil/calltest"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

// briefHoldIsKept runs one statement while another request is said to wait for the pool.
func briefHoldIsKept(rig calltest.Rig, db *sql.DB) bool {
	waits := rig.Waits(func(ctx context.Context) {
		during := evidence.Range{From: clock.Now()}
		rig.Run("brief", func(ctx context.Context) { _, _ = db.ExecContext(ctx, "fine") })
		during.To = clock.Now()
		request.From(ctx).SawPoolWait(during, 0, uint64(reflect.ValueOf(db).Pointer()))
	})
	return slices.ContainsFunc(waits[0].Holders, func(h evidence.Holder) bool { return h.Name == "brief" })
}

func TestABriefHoldIsKeptOnlyWhereItMayHaveMattered(t *testing.T) {
	rig, db := calltest.Start(t), open(t, "validates", "db", 4)
	if !briefHoldIsKept(rig, db) {
		t.Error("it was dropped before the pool's limit was known")
	}
	proftest.Eventually(t, "a hold of an empty pool is dropped", func() bool { return !briefHoldIsKept(rig, db) })
	for range 2 {
		rig.Run("report", func(ctx context.Context) { leakRows(ctx, db) })
	}
	if !briefHoldIsKept(rig, db) {
		t.Error("it was dropped with most of the pool taken")
	}
}

func TestALongHoldIsAlwaysKept(t *testing.T) {
	rig, db := calltest.Start(t), open(t, "validates", "db", 4)
	briefHoldIsKept(rig, db)
	waits := rig.Waits(func(ctx context.Context) {
		from := clock.Now()
		rig.Run("long", func(ctx context.Context) {
			rows, _ := db.QueryContext(ctx, "SELECT a")
			time.Sleep(10 * time.Millisecond)
			_ = rows.Close()
		})
		request.From(ctx).SawPoolWait(evidence.Range{From: from, To: clock.Now()}, 0, uint64(reflect.ValueOf(db).Pointer()))
	})
	if h := waits[0].Holders; len(h) != 1 || h[0].Name != "long" {
		t.Errorf("the holders are %+v", h)
	}
}

func TestStatusCountsTheTimeOfStatements(t *testing.T) {
	rig, db := proftest.Start(t, tailprof.Config{SLA: time.Hour}), open(t, "validates", "db", 4)
	for range 5000 { // of which some 150 beginnings and ends are timed
		_, _ = db.ExecContext(t.Context(), "fine")
	}
	if rig.Figure("middleware_cpu_seconds") == 0 {
		t.Error("it is 0")
	}
}
