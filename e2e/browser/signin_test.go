package browser

import (
	"mime"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/testutil/webtest"
	"github.com/tailprof/tailprof/internal/web"
)

func TestSigningInKeepsTheView(t *testing.T) {
	c := webtest.Shop(t)
	c.Authorize = web.Secret("one view")
	b := newTab(t, serve(t, web.New(c)))
	link := checkoutPage + "?service=shop#view=all&find=price"
	b.open(link)
	b.submit("#secret", "wrong")
	b.submit("#secret", "one view")
	if b.url() != link {
		t.Errorf("signing in led to %s, want %s", b.url(), link)
	}
	b.wantText("#matched", "1 s, 7.1%")
}

func TestSigningInBehindAProxysPrefix(t *testing.T) {
	for _, behind := range []string{"", "/", "/profiles", "/profiles/"} {
		c := webtest.Shop(t)
		c.Authorize = web.Secret("behind " + behind + ".")
		backend, _ := url.Parse(serve(t, web.New(c)))
		proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(backend)
			r.SetXForwarded()
			r.Out.URL.Path = strings.ReplaceAll(behind+strings.TrimPrefix(r.In.URL.Path, "/ops/slow"), "//", "/")
		}}
		mux := http.NewServeMux()
		mux.Handle("/ops/slow", proxy)
		mux.Handle("/ops/slow/", proxy)
		// The browser looks ahead for the assets before the page has put its URL right.
		mux.HandleFunc("/ops/assets/", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", mime.TypeByExtension(path.Ext(r.URL.Path)))
		})
		b := newTab(t, serve(t, mux))
		b.open("/ops/slow?min=6s")
		b.submit("#secret", "behind "+behind+".")
		b.wantCount("#scatter circle", 1)
		b.follow("#requests a.row", "")
		b.wantText(".box.root", "10 s")
		if behind == "/" {
			// Signed in by now. The page loads itself again, which may fail a step that is under way.
			_ = b.driver.navigate(b.origin + "/ops/slow?min=6s")
			for dots, began := 0, time.Now(); dots != 1; time.Sleep(50 * time.Millisecond) {
				if err := b.driver.evaluate(`document.querySelectorAll("#scatter circle").length`, &dots); time.Since(began) > time.Minute {
					t.Fatal("the page did not get its script", err)
				}
			}
		}
	}
}
