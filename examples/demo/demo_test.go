package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

// start runs the demo until the test ends, and returns its URL.
func start(t *testing.T, traffic bool) string {
	ctx, stop := context.WithCancel(context.Background())
	output, out := io.Pipe()
	o := options{addr: "127.0.0.1:0", dir: t.TempDir(), traffic: traffic}
	done := make(chan error, 1)
	go func() {
		defer out.Close()
		done <- run(ctx, o, out)
	}()
	t.Cleanup(func() {
		stop()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	line, _ := bufio.NewReader(output).ReadString('\n')
	go func() { _, _ = io.Copy(io.Discard, output) }()
	link := regexp.MustCompile(`(http://127\.0\.0\.1:\d+)/profiles\n`).FindStringSubmatch(line)
	if link == nil {
		t.Fatalf("the first line has no link: %q", line)
	}
	return link[1]
}

type page struct {
	proftest.Entry
	Related, Requests []proftest.Entry
}

func open(t *testing.T, url string) (p page) {
	status, body := proftest.Get(t, url+"?format=json")
	if err := json.Unmarshal([]byte(body), &p); status == http.StatusOK && err != nil {
		t.Errorf("%s: %v", url, err)
	}
	return p
}

// trace calls a route in a new trace, and returns the URL of that trace's page.
func trace(t *testing.T, base, route string) string {
	traceparent := newTraceparent()
	if err := fetch(t.Context(), base+route, traceparent); err != nil {
		t.Error(err)
	}
	return base + "/profiles/requests/" + traceparent[3:35]
}

// Retried, since its subject is real time: whether the demo's routes last long enough to be explained.
func TestEachVerdictNamesItsReason(t *testing.T) {
	base := start(t, false)
	reasons := map[string]string{
		"/sleep":    `sleeping at shop.go:\d+ \(\w+\.sleep\)`,
		"/invoice":  `computing on the CPU at shop.go:\d+ \(\w+\.stretchKey\)`,
		"/stock":    `waiting for a mutex at shop.go:\d+ .*showStock`,
		"/orders":   `waiting for a (database/sql )?connection.* at orders.go:\d+ .*countOrders.*archiveOrders`,
		"/items":    `in 200 like statements, SELECT .* order_id = \?, at orders.go:\d+ .*loadItems`,
		"/shipping": `in a call to 127.0.0.1:\d+ .*at shop.go:\d+ .*quoteShipping`,
		"/search":   `sleeping at shop.go:\d+ .*searchColdShard`,
		"/checkout": `in a call to .*/shop.Payments/Charge.* at payments.go:\d+`,
	}
	proftest.Retry(t, func() error {
		pages := make([]string, len(slowRoutes))
		var calls sync.WaitGroup
		for i, route := range slowRoutes {
			calls.Go(func() { pages[i] = trace(t, base, route) })
		}
		calls.Wait()
		for i, route := range slowRoutes {
			got := open(t, pages[i])
			if want := `^[\d.]+ m?s of [\d.]+ m?s ` + reasons[route]; reasons[route] == "" || !regexp.MustCompile(want).MatchString(got.Verdict) {
				return fmt.Errorf("%s: the verdict is %q, want %s", route, got.Verdict, want)
			}
		}
		return nil
	})
}

func TestOneTraceHasAProfileOfEachHop(t *testing.T) {
	base := start(t, false)
	url := trace(t, base, "/checkout")
	var shop page
	proftest.Eventually(t, "both hops have ended", func() bool {
		shop = open(t, url)
		return shop.State == "done" && len(shop.Related) > 0 && shop.Related[0].State == "done"
	})
	if shop.Name != "GET /checkout" || len(shop.Related) != 1 || shop.Related[0].Name != chargeMethod {
		t.Fatalf("the trace shows %+v", shop)
	}
	backend := open(t, base+"/profiles/requests/"+shop.Related[0].ID)
	if backend.Status != "OK" || !strings.Contains(backend.Verdict, "checkForFraud") || backend.TraceID != shop.TraceID {
		t.Errorf("the backend's profile is %+v", backend)
	}
	if _, text := proftest.Get(t, url+"?format=text"); !strings.Contains(text, "culprit: retrain") {
		t.Errorf("one lookup does not end at the backend's culprit:\n%s", text)
	}
	if _, html := proftest.Get(t, url, "Accept", "text/html"); !strings.Contains(html, "requests/"+backend.ID) {
		t.Errorf("the page does not link to %s", backend.ID)
	}
}

func TestEachTroubleShowsItsCulprit(t *testing.T) {
	base := start(t, false)
	for name, want := range map[string]struct{ list, victim, verdict string }{
		"incident": {"/", "GET /cart", `held by GET /export.*writeCSV`},
		"leak":     {"/", "GET /sales", `held by GET /report.*ended .* ago, taken at accounts.go`},
		"deadlock": {"/live", "GET /transfer", `deadlock.*GET /transfer`},
	} {
		if status, body := proftest.Get(t, base+"/start/"+name+"?seconds=60"); status != http.StatusOK {
			t.Fatalf("%s: %d %s", name, status, body)
		}
		proftest.Eventually(t, "the "+name+" shows", func() bool {
			return slices.ContainsFunc(open(t, base+"/profiles"+want.list).Requests, func(e proftest.Entry) bool {
				return e.Name == want.victim && regexp.MustCompile(want.verdict).MatchString(e.Verdict)
			})
		})
	}
	for query, want := range map[string]int{"": http.StatusConflict, "?seconds=0": http.StatusBadRequest} {
		if status, _ := proftest.Get(t, base+"/start/leak"+query); status != want {
			t.Errorf("starting again with %q gives %d", query, status)
		}
	}
}

func TestTheFirstPageIsNotEmpty(t *testing.T) {
	listed := open(t, start(t, true)+"/profiles/").Requests
	for _, route := range slowRoutes {
		if !slices.ContainsFunc(listed, func(e proftest.Entry) bool { return e.Name == "GET "+route && e.TraceID != "" }) {
			t.Errorf("%s is not among %+v", route, listed)
		}
	}
}
