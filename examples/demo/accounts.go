package main

import (
	"context"
	"net/http"
	"time"
)

// showReport is fast, but never gives its connection back.
func (s *shop) showReport(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), slow)
	defer cancel()
	var n int
	conn, err := s.reports.Conn(ctx)
	if err == nil {
		err = conn.QueryRowContext(ctx, "SELECT sum(total) FROM sales").Scan(&n)
	}
	answer(w, n, "sold", err)
}

func (s *shop) showSales(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), slow)
	defer cancel()
	var n int
	err := s.reports.QueryRowContext(ctx, "SELECT count(*) FROM sales").Scan(&n)
	answer(w, n, "sales", err)
}

// transfer asks the pool for a second connection while it holds one. As many
// transfers at once as there are connections wait for each other.
func (s *shop) transfer(w http.ResponseWriter, r *http.Request) {
	tx, err := s.accounts.BeginTx(r.Context(), nil)
	if err != nil {
		answer(w, 0, "", err)
		return
	}
	defer func() { _ = tx.Rollback() }()
	time.Sleep(slow / 8)
	var n int
	err = s.accounts.QueryRowContext(r.Context(), "SELECT balance FROM accounts WHERE id = ?", 7).Scan(&n)
	answer(w, n, "left", err)
}
