package scene

import (
	"context"
	"database/sql"
	"net/http"
	"net/http/httptrace"
	"time"

	"golang.org/x/sync/semaphore"
)

const poolSize = 3

// crowding is more clients than a pool has units, out of step.
func crowding(path string) []Load {
	return []Load{{Path: path, Clients: poolSize + 3, Stagger: 170 * ms}}
}

var poolScenes = []Scene{{
	Name: "sql-pool", Title: "Long queries fill a `database/sql` pool",
	Victims: Load{Path: "/seat", PerSecond: 40}, Causes: crowding("/revenue"),
	Culprits: []string{"/revenue"}, Function: "sumRevenue", units: poolSize,
	build: func(s *service) func() {
		b := s.newBoxOffice(time.Minute)
		s.handle("/revenue", b.sumRevenue)
		return nil
	},
}, {
	Name: "open-tx", Title: "Victims time out, while holders sit in open transactions",
	Victims: Load{Path: "/seat", PerSecond: 30}, Causes: crowding("/purchase"),
	Culprits: []string{"/purchase"}, Function: "chargeCard", units: poolSize,
	build: func(s *service) func() {
		b := s.newBoxOffice(300 * ms)
		s.handle("/purchase", b.chargeCard)
		return nil
	},
}, {
	Name: "semaphore", Title: "One route fills an `x/sync` semaphore",
	Victims: Load{Path: "/thumbnail", PerSecond: 40}, Causes: crowding("/poster"),
	Culprits: []string{"/poster"}, Function: "renderPoster", units: poolSize,
	build: func(s *service) func() {
		g := &gallery{s, semaphore.NewWeighted(poolSize)}
		s.handle("/poster", g.renderPoster)
		s.handle("/thumbnail", g.renderThumbnail)
		return nil
	},
}, {
	Name: "channel", Title: "One route fills a channel that is a semaphore",
	Victims: Load{Path: "/ticket", PerSecond: 40}, Causes: crowding("/batch"),
	Culprits: []string{"/batch"}, Function: "printBatch", units: poolSize,
	build: func(s *service) func() {
		p := &printShop{s, make(chan struct{}, poolSize)}
		s.handle("/batch", p.printBatch)
		s.handle("/ticket", p.printTicket)
		return nil
	},
}, {
	Name: "transport", Title: "One route takes an `http.Transport`'s connections",
	Victims: Load{Path: "/address", PerSecond: 40}, Causes: crowding("/itinerary"),
	Culprits: []string{"/itinerary"}, Function: "planItinerary", units: poolSize,
	build: func(s *service) func() {
		m := &maps{s, &http.Client{Transport: &http.Transport{MaxConnsPerHost: poolSize, MaxIdleConnsPerHost: poolSize}}}
		s.handle("/itinerary", m.planItinerary)
		s.handle("/address", m.findAddress)
		return nil
	},
}}

var leakScenes = []Scene{{
	Name: "leaked-tx", Title: "Requests that have ended leaked their transactions",
	Victims: Load{Path: "/seat", PerSecond: 30}, Causes: []Load{{Path: "/refund", Clients: poolSize, Once: true, Stagger: 100 * ms}},
	Culprits: []string{"/refund"}, Function: "startRefund", units: poolSize,
	build: func(s *service) func() {
		s.handle("/refund", s.newBoxOffice(400*ms).startRefund)
		return nil
	},
}, {
	Name: "leaked-rows", Title: "Requests that have ended leaked their `Rows`",
	Victims: Load{Path: "/seat", PerSecond: 30}, Causes: []Load{{Path: "/offer", Clients: poolSize, Once: true, Stagger: 100 * ms}},
	Culprits: []string{"/offer"}, Function: "firstOffer", units: poolSize,
	build: func(s *service) func() {
		s.handle("/offer", s.newBoxOffice(400*ms).firstOffer)
		return nil
	},
}}

type boxOffice struct {
	*service
	db       *sql.DB
	patience time.Duration
	lifetime context.Context // of the service, so it outlives every request
	shutDown context.CancelFunc
}

func (s *service) newBoxOffice(patience time.Duration) *boxOffice {
	b := &boxOffice{service: s, db: s.Backends.OpenDB(poolSize), patience: patience}
	b.lifetime, b.shutDown = context.WithCancel(context.Background())
	s.handle("/seat", b.findSeat)
	return b
}

func (b *boxOffice) findSeat(r *http.Request) error {
	defer b.timeRequest(r, 2*ms).stop()
	ctx, cancel := context.WithTimeout(r.Context(), b.patience)
	defer cancel()
	return b.db.QueryRowContext(ctx, "1ms").Scan(new(int))
}

func (b *boxOffice) sumRevenue(r *http.Request) error {
	conn, err := b.db.Conn(r.Context())
	if err != nil {
		return err
	}
	defer conn.Close()
	defer b.holding()()
	return conn.QueryRowContext(r.Context(), "1100ms").Scan(new(int))
}

func (b *boxOffice) chargeCard(r *http.Request) error {
	tx, err := b.db.BeginTx(r.Context(), nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // after Commit it has nothing to do
	defer b.holding()()
	if _, err := tx.ExecContext(r.Context(), "1ms"); err != nil {
		return err
	}
	if err := b.callAPI(r.Context(), b.client, 2500*ms); err != nil {
		return err
	}
	return tx.Commit()
}

func (b *boxOffice) startRefund(*http.Request) error {
	tx, err := b.db.Begin()
	if err != nil {
		return err
	}
	b.holding()
	_, err = tx.Exec("1ms")
	return err
}

func (b *boxOffice) firstOffer(*http.Request) error {
	rows, err := b.db.QueryContext(b.lifetime, "1ms")
	if err != nil {
		return err
	}
	b.holding()
	if rows.Next() {
		return rows.Scan(new(int))
	}
	return rows.Err()
}

type gallery struct {
	*service
	workers *semaphore.Weighted
}

func (g *gallery) renderPoster(r *http.Request) error {
	if err := g.workers.Acquire(r.Context(), 1); err != nil {
		return err
	}
	defer g.workers.Release(1)
	defer g.holding()()
	return g.callAPI(r.Context(), g.client, 800*ms)
}

func (g *gallery) renderThumbnail(r *http.Request) error {
	t := g.timeRequest(r, 0)
	defer t.stop()
	if err := g.workers.Acquire(r.Context(), 1); err != nil {
		return err
	}
	t.served()
	time.Sleep(2 * ms)
	g.workers.Release(1)
	return nil
}

type printShop struct {
	*service
	printers chan struct{}
}

func (p *printShop) reserve(ctx context.Context) (release func(), _ error) {
	select {
	case p.printers <- struct{}{}:
		return func() { <-p.printers }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *printShop) printBatch(r *http.Request) error {
	release, err := p.reserve(r.Context())
	if err != nil {
		return err
	}
	defer release()
	defer p.holding()()
	for range 8 {
		time.Sleep(100 * ms)
	}
	return nil
}

func (p *printShop) printTicket(r *http.Request) error {
	t := p.timeRequest(r, 0)
	defer t.stop()
	p.printers <- struct{}{}
	defer func() { <-p.printers }()
	t.served()
	time.Sleep(2 * ms)
	return nil
}

type maps struct {
	*service
	limited *http.Client
}

func (m *maps) planItinerary(r *http.Request) error {
	done := func() {}
	defer func() { done() }()
	ctx := httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { done = m.holding() }})
	return m.callAPI(ctx, m.limited, 800*ms)
}

func (m *maps) findAddress(r *http.Request) error {
	defer m.timeRequest(r, 2*ms).stop()
	return m.callAPI(r.Context(), m.limited, ms)
}
