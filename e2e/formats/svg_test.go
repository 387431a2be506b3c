package formats

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/format/svg"
	"github.com/tailprof/tailprof/internal/testutil/formattest"
)

// user runs inside the picture, and leaves what it saw in an attribute.
const user = `<script><![CDATA[
const box = (name) => document.querySelector('g[data-name="' + name + '"]');
const click = (node) => node.dispatchEvent(new MouseEvent("click", {bubbles: true}));
const widths = () => ["all", "time.Sleep", "database/sql.(*DB).Query"].map((n) => Math.round(box(n).children[1].getBoundingClientRect().width));
const seen = [widths()];
click(box("sync.(*WaitGroup).Wait"));
seen.push(widths());
click(box("all"));
seen.push(widths());
window.prompt = () => "SHOP.";
click(document.getElementById("search"));
seen.push(document.getElementById("search").textContent, document.querySelectorAll("img").length);
document.documentElement.setAttribute("data-seen", seen.join(" | "));
]]></script></svg>`

func TestSVGZoomsAndSearchesInABrowser(t *testing.T) {
	chromium, err := exec.LookPath(cmp.Or(os.Getenv("TAILPROF_CHROMIUM"), "chromium"))
	if err != nil {
		t.Skip("Chromium is not installed")
	}
	d := formattest.Documents()["hostile"]
	d.Width = 1040 // a pixel for each 10 ms
	var out bytes.Buffer
	if err := svg.Write(&out, d); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "flame.svg")
	if err := os.WriteFile(file, bytes.Replace(out.Bytes(), []byte("</svg>"), []byte(user), 1), 0o666); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	dom, err := exec.CommandContext(ctx, chromium, "--headless", "--no-sandbox", "--disable-gpu",
		"--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom", "file://"+file).Output()
	if err != nil {
		t.Fatal(err)
	}
	const want = `data-seen="1020,90,890 | 1020,1020,0 | 1020,90,890 | 99.0% match | 0"`
	if got := regexp.MustCompile(`data-seen="[^"]*"`).Find(dom); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
