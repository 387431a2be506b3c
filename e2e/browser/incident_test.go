package browser

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
	"github.com/tailprof/tailprof/middleware"
)

func stormTab(t *testing.T) *tab {
	c := webtest.Shop(t)
	c.Documents = nil
	webtest.Storm(t, &c)
	return newTab(t, serve(t, web.New(c)))
}

func TestTheFirstScreenSaysWhatIsWrong(t *testing.T) {
	b := stormTab(t)
	b.checkLooks("storm", "/profiles/")
	b.must(b.driver.resize(375, 667))
	b.wantText(".incident", "still going: 2,999 requests on 2 routes waited for a database/sql connection.",
		"The culprit is GET /export in shop.writeCSV.", "61 of 3,000 saved")
	if plot := b.rect(".incident svg", ""); plot.Y+plot.Height > 667 || b.count(".ongoing rect") < 20 {
		t.Errorf("the plot is at %+v, with %d bars", plot, b.count(".ongoing rect"))
	}
	b.wantText(".folded summary", "61 of 3,000 requests", webtest.StormCulprit)
	b.follow(".blames a", "")
	b.wantText("#held-up", "held up 2,999 requests")

	b.follow("nav a", "Incidents")
	b.wantCount(".incident", 2)
	b.checkLooks("incidents", b.url())
	b.follow(".incident a.what", "")
	b.wantBox("shop.saveOrder", 0, 60.0/115)
	b.wantText("#examples a.row", "GET /export", "held up")
	b.checkLooks("incident", b.url())
	b.follow(".routes a", "GET /basket")
	b.wantCount("#requests .scroll > a.row", 20)
}

func TestOneRouteOfAGroup(t *testing.T) {
	b := stormTab(t)
	b.open("/profiles/?group=GET")
	b.wantCount("#requests a.row", 61)
	b.setFilter("route", "/orders")
	b.wantCount("#requests a.row", 40)
}

// With only saved requests to go by, as after a kill before the first period ends.
func TestGroupsWithoutAPeriod(t *testing.T) {
	c, _ := webtest.Config()
	webtest.Storm(t, &c)
	b := newTab(t, serve(t, web.New(c)))
	b.open("/profiles/groups")
	b.wantText("#groups", "GET at least 3,000 3,000 –", "waiting for a database/sql connection")
	b.follow("#groups a", "GET")
	b.wantText("#flame", "shop.saveOrder")
	b.wantText(".answer", "3,000 of at least 3,000 requests slow", "Some normal requests may not be counted")
}

func TestPagingRightAfterABurstShowsEveryRequestOnce(t *testing.T) {
	const burst = 120
	prof, err := tailprof.New(tailprof.Config{SLA: 40 * time.Millisecond, Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer prof.Close()
	b := newTab(t, serve(t, prof.Handler()))
	var running sync.WaitGroup
	for i := range burst {
		// The slowest are saved first, and are not the newest.
		h := middleware.HTTP(prof)(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Duration(30+i*37%100) * time.Millisecond) }))
		running.Go(func() {
			h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, fmt.Sprint("/", i), nil))
		})
	}
	running.Wait()

	seen, rows := map[string]bool{}, 0
	for b.open("/profiles/?limit=30"); ; b.follow("a[rel=next]", "") {
		for _, link := range eval[[]string](b, `[...document.querySelectorAll("#requests a.row")].map(e => e.pathname)`) {
			seen[link], rows = true, rows+1
		}
		if b.count("a[rel=next]") == 0 {
			break
		}
	}
	// A busy machine may count some without saving them.
	if want := burst - int(prof.Status().Figures["dropped_captures"]); len(seen) < want || rows != len(seen) {
		t.Errorf("%d rows of %d requests, want %d", rows, len(seen), want)
	}
	b.follow("nav a", "Groups")
	b.wantText("#groups tbody", fmt.Sprintf("%[1]d %[1]d 100.0%%", burst), " ms")
}
