//go:build go1.27

package sqlprof_test

import (
	"context"
	"database/sql/driver"
	"testing"

	"github.com/tailprof/tailprof/internal/testutil/calltest"
	"github.com/tailprof/tailprof/middleware/sqlprof"
)

type scanningConn struct{ *oldConn }

func (c scanningConn) QueryContext(context.Context, string, []driver.NamedValue) (driver.Rows, error) {
	return scanningRows{&oldRows{conn: c.oldConn}}, nil
}

type scanningRows struct{ *oldRows }

func (scanningRows) NextRow() error { return nil }

func (scanningRows) ScanColumn(_ driver.ScanContext, _ int, dest any) error {
	*dest.(*point) = point{1, 2}
	return nil
}

func TestADriverStillScansItsOwnColumns(t *testing.T) {
	db := sqlprof.OpenDB(&fake{shape: func(c *oldConn) driver.Conn { return scanningConn{c} }})
	defer db.Close()
	calltest.Expect(t, calltest.Start(t).Calls(func(ctx context.Context) {
		var p point
		if err := db.QueryRowContext(ctx, "SELECT p").Scan(&p); err != nil || p != (point{1, 2}) {
			t.Errorf("scanned %v, %v", p, err)
		}
	}), "1 sql database SELECT p")
}
