//go:build go1.27

package sqlprof

import "database/sql/driver"

// scanningRows is the rows of a driver that scans columns itself.
type scanningRows struct {
	rows
	scanner driver.RowsColumnScanner
}

func withScanner(r rows) driver.Rows {
	if scanner, ok := r.Rows.(driver.RowsColumnScanner); ok {
		return &scanningRows{r, scanner}
	}
	return new(r)
}

func (r *scanningRows) NextRow() error { return r.note(r.scanner.NextRow()) }

func (r *scanningRows) ScanColumn(ctx driver.ScanContext, i int, dest any) error {
	return r.scanner.ScanColumn(ctx, i, dest)
}
