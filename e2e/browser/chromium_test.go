package browser

import (
	"context"
	"encoding/json"
	"os"
	"strings"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

func startChromium() (open browser, stop func(), err error) {
	path, err := lookPath(os.Getenv("TAILPROF_CHROMIUM"), "chromium", "chromium-browser", "google-chrome")
	if err != nil {
		return nil, nil, err
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	root, stopBrowser := chromedp.NewContext(allocator)
	stop = func() { stopBrowser(); stopAllocator() }
	if err := chromedp.Do(root); err != nil {
		stop()
		return nil, nil, err
	}
	return func(ctx context.Context, w *watch) (driver, func(), error) {
		tab, closeTab := chromedp.NewContext(root, chromedp.WithListener(chromiumListener(w)))
		context.AfterFunc(ctx, closeTab)
		return chromiumTab{tab}, closeTab, nil
	}, stop, nil
}

func chromiumListener(w *watch) func(any) {
	var document string
	return func(event any) {
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			w.fault("%v", &chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails})
		case *runtime.EventConsoleAPICalled:
			w.fault("the page wrote to the console")
		case *page.EventJavascriptDialogOpening:
			w.fault("a dialog opened: %s", e.Message)
		case *log.EventEntryAdded:
			// Chromium logs an error page's own status.
			if url, _, _ := strings.Cut(e.Entry.URL, "#"); e.Entry.Source != "network" || url != document {
				w.fault("%s: %s %s", e.Entry.Level, e.Entry.Text, e.Entry.URL)
			}
		case *network.EventRequestWillBeSent:
			if e.Type == network.ResourceTypeDocument {
				document = e.Request.URL
			}
			w.request(e.Request.URL)
		}
	}
}

type chromiumTab struct{ ctx context.Context }

func (c chromiumTab) navigate(url string) error { return chromedp.Do(c.ctx, chromedp.Navigate(url)) }

func (c chromiumTab) loading(action func()) error {
	_, err := chromedp.RunResponse(c.ctx, chromedp.Func(func(context.Context, *chromedp.Target) error { action(); return nil }))
	return err
}

func (c chromiumTab) evaluate(script string, result any) error {
	if result == nil {
		return chromedp.Do(c.ctx, chromedp.Evaluate[chromedp.Void](script, chromedp.EvalAwaitPromise))
	}
	value, err := chromedp.Run(c.ctx, chromedp.Evaluate[[]byte](script, chromedp.EvalAwaitPromise))
	if err != nil {
		return err
	}
	return json.Unmarshal(value, result)
}

func (c chromiumTab) mouse(pressed bool, points ...point) error {
	first, last := points[0], points[len(points)-1]
	switch {
	case !pressed:
		return chromedp.Do(c.ctx, chromedp.MouseEvent(chromedp.MouseMoved, last.x, last.y))
	case first == last:
		return chromedp.Do(c.ctx, chromedp.MouseClickXY(last.x, last.y))
	}
	return chromedp.Do(c.ctx,
		chromedp.MouseEvent(chromedp.MousePressed, first.x, first.y, chromedp.ButtonLeft, chromedp.ClickCount(1)),
		chromedp.MouseEvent(chromedp.MouseMoved, last.x, last.y, chromedp.ButtonLeft),
		chromedp.MouseEvent(chromedp.MouseReleased, last.x, last.y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
}

func (c chromiumTab) keys(text string) error { return chromedp.Do(c.ctx, chromedp.KeyEvent(text)) }

func (c chromiumTab) resize(width, height int) error {
	return chromedp.Do(c.ctx, chromedp.EmulateViewport(int64(width), int64(height)))
}

func (c chromiumTab) setScheme(scheme string) error {
	_, err := chromedp.Call(c.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	return err
}

func (c chromiumTab) screenshot() ([]byte, error) {
	return chromedp.Run(c.ctx, chromedp.FullScreenshot(100))
}
