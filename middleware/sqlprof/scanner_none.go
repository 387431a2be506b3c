//go:build !go1.27

package sqlprof

import "database/sql/driver"

func withScanner(r rows) driver.Rows { return &r }
