package browser

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/chromedp/chromedp/kb"
)

// firefoxPrefs keep the browser off the network.
const firefoxPrefs = `user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
`

func startFirefox() (open browser, stop func(), err error) {
	path, err := lookPath("firefox-esr", "firefox")
	if err != nil {
		return nil, nil, err
	}
	profile, err := os.MkdirTemp("", "tailprof-firefox")
	if err != nil {
		return nil, nil, err
	}
	running, kill := context.WithCancel(context.Background())
	cmd := exec.CommandContext(running, path, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0")
	cmd.Env = append(os.Environ(), "HOME="+profile)
	stop = func() {
		kill()
		_ = cmd.Wait() // it was killed
		os.RemoveAll(profile)
	}
	impatient := time.AfterFunc(2*time.Minute, kill)
	defer impatient.Stop()
	b, err := connectFirefox(running, cmd, profile)
	if err != nil {
		stop()
		return nil, nil, err
	}
	return b.openTab, stop, nil
}

func connectFirefox(ctx context.Context, cmd *exec.Cmd, profile string) (*bidi, error) {
	stderr, err := cmd.StderrPipe()
	if err = errors.Join(err, os.WriteFile(filepath.Join(profile, "user.js"), []byte(firefoxPrefs), 0o600)); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		url, ok := strings.CutPrefix(lines.Text(), "WebDriver BiDi listening on ")
		if !ok {
			continue
		}
		go func() { _, _ = io.Copy(io.Discard, stderr) }()
		b, err := dialBiDi(ctx, url+"/session")
		if err != nil {
			return nil, err
		}
		events := []string{"log.entryAdded", "browsingContext.load", "browsingContext.userPromptOpened", "network.beforeRequestSent", "network.responseCompleted"}
		return b, errors.Join(b.call(ctx, "session.new", object{"capabilities": object{}}, nil), b.call(ctx, "session.subscribe", object{"events": events}, nil))
	}
	return nil, errors.New("firefox ended before it listened")
}

type firefoxTab struct {
	*bidi
	ctx    context.Context
	id     string
	loaded chan struct{}
}

func (b *bidi) openTab(ctx context.Context, w *watch) (driver, func(), error) {
	var created struct{ Context string }
	if err := b.call(ctx, "browsingContext.create", object{"type": "tab"}, &created); err != nil {
		return nil, nil, err
	}
	f := firefoxTab{b, ctx, created.Context, make(chan struct{}, 1)}
	b.listen(f.id, func(method string, e bidiEvent) {
		switch method {
		case "browsingContext.load":
			select {
			case f.loaded <- struct{}{}:
			default:
			}
		case "network.beforeRequestSent":
			w.request(e.Request.URL)
		case "network.responseCompleted":
			if e.Response.Status >= 400 && e.Navigation == "" {
				w.fault("status %d: %s", e.Response.Status, e.Request.URL)
			}
		default:
			w.fault("%s: %s%s", method, e.Text, e.Message)
		}
	})
	return f, func() { _ = b.call(context.WithoutCancel(ctx), "browsingContext.close", object{"context": f.id}, nil) }, nil
}

func (f firefoxTab) do(method string, params object, result any) error {
	params["context"] = f.id
	return f.call(f.ctx, method, params, result)
}

func (f firefoxTab) navigate(url string) error {
	return errors.Join(f.do("browsingContext.activate", object{}, nil), f.do("browsingContext.navigate", object{"url": url, "wait": "complete"}, nil))
}

func (f firefoxTab) loading(action func()) error {
	select {
	case <-f.loaded:
	default:
	}
	action()
	select {
	case <-f.loaded:
		return nil
	case <-f.ctx.Done():
		return f.ctx.Err()
	}
}

func (f firefoxTab) evaluate(script string, result any) error {
	type evaluated struct {
		Result           struct{ Handle, Value any }
		ExceptionDetails struct{ Text string }
	}
	target := object{"context": f.id}
	var first, second evaluated
	if err := f.call(f.ctx, "script.evaluate", object{"expression": script, "target": target, "awaitPromise": true, "resultOwnership": "root"}, &first); err != nil {
		return err
	}
	if text := first.ExceptionDetails.Text; text != "" {
		return errors.New(text)
	}
	if result == nil {
		return nil
	}
	encoded, _ := json.Marshal(first.Result.Value)
	// The protocol has its own encoding of objects, and the page's policy forbids eval.
	if handle := first.Result.Handle; handle != nil {
		stringify := object{"functionDeclaration": "v => JSON.stringify(v)", "arguments": []object{{"handle": handle}}, "target": target, "awaitPromise": false}
		if err := f.call(f.ctx, "script.callFunction", stringify, &second); err != nil {
			return err
		}
		text, _ := second.Result.Value.(string)
		encoded = []byte(text)
	}
	return json.Unmarshal(encoded, result)
}

func (f firefoxTab) perform(device string, actions []object) error {
	return f.do("input.performActions", object{"actions": []object{{"type": device, "id": device, "actions": actions}}}, nil)
}

func (f firefoxTab) mouse(pressed bool, points ...point) error {
	var actions []object
	for i, p := range points {
		actions = append(actions, object{"type": "pointerMove", "x": p.x, "y": p.y})
		if pressed && i == 0 {
			actions = append(actions, object{"type": "pointerDown", "button": 0})
		}
	}
	if pressed {
		actions = append(actions, object{"type": "pointerUp", "button": 0})
	}
	return f.perform("pointer", actions)
}

var webDriverKeys = strings.NewReplacer(kb.Tab, "\uE004", kb.Enter, "\uE006", kb.Escape, "\uE00C",
	kb.ArrowLeft, "\uE012", kb.ArrowUp, "\uE013", kb.ArrowRight, "\uE014", kb.ArrowDown, "\uE015")

func (f firefoxTab) keys(text string) error {
	var actions []object
	for _, key := range webDriverKeys.Replace(text) {
		actions = append(actions, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	return f.perform("key", actions)
}

func (f firefoxTab) resize(width, height int) error {
	return f.do("browsingContext.setViewport", object{"viewport": object{"width": width, "height": height}}, nil)
}

// setScheme forces the page's scheme, where Chromium is told the system's.
func (f firefoxTab) setScheme(scheme string) error {
	return f.evaluate("document.documentElement.style.colorScheme = "+quote(scheme), nil)
}

func (f firefoxTab) screenshot() ([]byte, error) {
	var shot struct{ Data []byte }
	err := f.do("browsingContext.captureScreenshot", object{"origin": "document"}, &shot)
	return shot.Data, err
}
