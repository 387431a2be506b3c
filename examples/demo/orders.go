package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// answer writes a number from a database, or why there is none.
func answer(w http.ResponseWriter, n int, what string, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, n, what)
}

func (s *shop) showCart(w http.ResponseWriter, r *http.Request) {
	var n int
	err := s.orders.QueryRowContext(r.Context(), "SELECT count(*) FROM cart WHERE user_id = ?", 7).Scan(&n)
	answer(w, n, "things in the cart", err)
}

func (s *shop) countOrders(w http.ResponseWriter, r *http.Request) {
	s.archive.ensureRunning()
	var n int
	err := s.history.QueryRowContext(r.Context(), "SELECT count(*) FROM orders").Scan(&n)
	answer(w, n, "orders", err)
}

// archiveOrders keeps every connection of the pool in a transaction while it works.
func (s *shop) archiveOrders(started func()) {
	for range poolSize {
		if tx, err := s.history.Begin(); err == nil {
			defer func() { _ = tx.Commit() }()
		}
	}
	started()
	time.Sleep(slow)
}

func (s *shop) export(w http.ResponseWriter, r *http.Request) {
	var csv bytes.Buffer
	if err := s.writeCSV(r.Context(), &csv); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = csv.WriteTo(w)
}

// writeCSV keeps its rows open while it does slow work, and so their connection.
func (s *shop) writeCSV(ctx context.Context, w io.Writer) error {
	rows, err := s.orders.QueryContext(ctx, "SELECT total FROM orders WHERE year = 2026")
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var total int
		if err := rows.Scan(&total); err != nil {
			return err
		}
		fmt.Fprintln(w, convertCurrency(total))
	}
	return rows.Err()
}

func convertCurrency(total int) int {
	time.Sleep(2 * slow)
	return total * 2
}

func (s *shop) showItems(w http.ResponseWriter, r *http.Request) {
	n, err := s.loadItems(r.Context())
	answer(w, n, "items", err)
}

// loadItems asks once for each order, where one statement would do.
func (s *shop) loadItems(ctx context.Context) (sum int, err error) {
	for order := range int(slow / roundTrip) {
		var n int
		if err := s.catalog.QueryRowContext(ctx, fmt.Sprintf("SELECT quantity FROM items WHERE order_id = %d", order)).Scan(&n); err != nil {
			return 0, err
		}
		sum += n
	}
	return sum, nil
}
