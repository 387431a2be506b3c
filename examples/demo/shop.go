package main

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/tailprof/tailprof"
)

// slow is how long a slow route takes. The default threshold is 500 ms.
const slow = 800 * time.Millisecond

type shop struct {
	db       *sql.DB
	carrier  *carrier
	payments *payments

	stockMu sync.Mutex
	stock   int

	recount, export *job
}

func openShop(prof *tailprof.Profiler) (*shop, error) {
	carrier, err := startCarrier()
	if err != nil {
		return nil, err
	}
	payments, err := startPayments(prof)
	if err != nil {
		carrier.close()
		return nil, err
	}
	s := &shop{db: openDatabase(), carrier: carrier, payments: payments}
	s.recount, s.export = startJob(s.recountStock), startJob(s.exportOrders)
	return s, nil
}

func (s *shop) close() {
	s.recount.stop()
	s.export.stop()
	s.carrier.close()
	s.payments.close()
	_ = s.db.Close()
}

const index = `Fast:
  /products/{id}
  /health
Slow:
  /sleep      sleeps; ?ms=N says how long, up to 10 minutes
  /invoice    computes on the CPU
  /stock      waits for a lock that a background job holds
  /orders     waits for a connection of an exhausted database/sql pool
  /shipping   waits for a slow HTTP service
  /search     fans out, and waits for the slowest shard
  /checkout   waits for a slow gRPC call, which has a profile in the same trace
Their profiles:
  /profiles
`

func (s *shop) route(r chi.Router) {
	r.Get("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, index) })
	r.Get("/health", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	r.Get("/products/{id}", showProduct)
	r.Get("/sleep", sleep)
	r.Get("/invoice", signInvoice)
	r.Get("/stock", s.showStock)
	r.Get("/orders", s.countOrders)
	r.Get("/shipping", s.quoteShipping)
	r.Get("/search", search)
	r.Get("/checkout", s.checkOut)
}

func showProduct(w http.ResponseWriter, r *http.Request) {
	id, err := strconv.Atoi(chi.URLParam(r, "id"))
	if err != nil {
		http.Error(w, "a product's id is a number", http.StatusNotFound)
		return
	}
	time.Sleep(2 * time.Millisecond)
	fmt.Fprintf(w, "product %d\n", id)
}

func sleep(w http.ResponseWriter, r *http.Request) {
	d := slow
	if text := r.URL.Query().Get("ms"); text != "" {
		ms, err := strconv.Atoi(text)
		if err != nil || ms < 0 || ms > 600_000 {
			http.Error(w, "ms is a number from 0 to 600000", http.StatusBadRequest)
			return
		}
		d = time.Duration(ms) * time.Millisecond
	}
	time.Sleep(d)
	fmt.Fprintln(w, "slept for", d)
}

// signInvoice goes by the clock, so that it is as slow on any machine.
func signInvoice(w http.ResponseWriter, _ *http.Request) {
	var signature [sha256.Size]byte
	for start := time.Now(); time.Since(start) < slow; {
		signature = stretchKey(signature)
	}
	fmt.Fprintf(w, "signed %x\n", signature[:8])
}

func stretchKey(key [sha256.Size]byte) [sha256.Size]byte {
	for range 1000 {
		key = sha256.Sum256(key[:])
	}
	return key
}

func (s *shop) showStock(w http.ResponseWriter, _ *http.Request) {
	s.recount.ensureRunning()
	s.stockMu.Lock()
	stock := s.stock
	s.stockMu.Unlock()
	fmt.Fprintln(w, stock, "in stock")
}

// recountStock makes the classic mistake: it holds a lock across slow work.
func (s *shop) recountStock(started func()) {
	s.stockMu.Lock()
	defer s.stockMu.Unlock()
	started()
	s.stock = askWarehouse()
}

func askWarehouse() int {
	time.Sleep(slow)
	return 42
}

func (s *shop) countOrders(w http.ResponseWriter, r *http.Request) {
	s.export.ensureRunning()
	result, err := s.db.ExecContext(r.Context(), "UPDATE orders SET seen = true")
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	orders, _ := result.RowsAffected()
	fmt.Fprintln(w, orders, "orders")
}

// exportOrders keeps every connection of the pool in a transaction while it works.
func (s *shop) exportOrders(started func()) {
	for range poolSize {
		if tx, err := s.db.Begin(); err == nil {
			defer func() { _ = tx.Commit() }()
		}
	}
	started()
	time.Sleep(slow)
}

func (s *shop) quoteShipping(w http.ResponseWriter, r *http.Request) {
	req, err := http.NewRequestWithContext(r.Context(), http.MethodGet, s.carrier.url, nil)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer resp.Body.Close()
	_, _ = io.Copy(w, resp.Body)
}

func (s *shop) checkOut(w http.ResponseWriter, r *http.Request) {
	receipt, err := s.payments.charge(r.Context(), r.Header.Get("Traceparent"), 1999)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	fmt.Fprintln(w, receipt)
}

func search(w http.ResponseWriter, _ *http.Request) {
	var shards sync.WaitGroup
	for range 7 {
		shards.Go(searchWarmShard)
	}
	shards.Go(searchColdShard)
	shards.Wait()
	fmt.Fprintln(w, "searched 8 shards")
}

func searchWarmShard() { time.Sleep(slow / 20) }
func searchColdShard() { time.Sleep(slow) }
