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
	// Each fault has a pool of its own, so that they can be shown at the same time.
	orders, history, catalog, reports, accounts *sql.DB

	carrier  *carrier
	payments *payments

	stockMu sync.Mutex
	stock   int

	recount, archive *job
}

// openShop also starts the services that the shop calls. backend is the profiler of payments.
func openShop(backend *tailprof.Profiler) (*shop, error) {
	carrier, err := startCarrier()
	if err != nil {
		return nil, err
	}
	payments, err := startPayments(backend)
	if err != nil {
		carrier.close()
		return nil, err
	}
	s := &shop{
		orders: openDatabase("orders-db", poolSize), history: openDatabase("history-db", poolSize), catalog: openDatabase("catalog-db", 20),
		reports: openDatabase("reports-db", poolSize), accounts: openDatabase("accounts-db", poolSize),
		carrier: carrier, payments: payments,
	}
	s.recount, s.archive = startJob(s.recountStock), startJob(s.archiveOrders)
	return s, nil
}

func (s *shop) close() {
	s.recount.stop()
	s.archive.stop()
	s.carrier.close()
	s.payments.close()
	for _, db := range []*sql.DB{s.orders, s.history, s.catalog, s.reports, s.accounts} {
		_ = db.Close()
	}
}

const index = `Fast:
  /products/{id}
  /health
  /cart       needs a connection of the pool that /export uses
  /report     leaks a connection
  /sales      needs a connection of that pool
  /transfer   takes a connection, and then a second one
Slow:
  /sleep      sleeps; ?ms=N says how long, up to 10 minutes
  /invoice    computes on the CPU
  /stock      waits for a lock that a background job holds
  /orders     waits for a connection of an exhausted database/sql pool
  /items      runs 200 like statements
  /export     keeps a connection while it does slow work
  /shipping   waits for a slow HTTP service
  /search     fans out, and waits for the slowest shard
  /checkout   waits for the gRPC service "payments", in which a job holds a lock
Trouble, for 30 s or ?seconds=N:
  /start/incident   exports hold the whole pool, beside healthy traffic
  /start/leak       reports leak the whole pool, and /sales times out
  /start/deadlock   transfers wait for each other's connections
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
	r.Get("/cart", s.showCart)
	r.Get("/items", s.showItems)
	r.Get("/export", s.export)
	r.Get("/report", s.showReport)
	r.Get("/sales", s.showSales)
	r.Get("/transfer", s.transfer)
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

func (s *shop) quoteShipping(w http.ResponseWriter, r *http.Request) {
	req, err := http.NewRequestWithContext(r.Context(), http.MethodGet, s.carrier.url, nil)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	resp, err := s.carrier.client.Do(req)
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
