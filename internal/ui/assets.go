package ui

import (
	"crypto/sha256"
	"encoding/base64"
	"html/template"
	"io/fs"
	"regexp"
	"strings"
	"sync"
)

const (
	commonPolicy = "default-src 'none'; img-src data:; base-uri 'none'; form-action 'self'"

	// NoFraming completes a policy that is sent as a header; a meta tag cannot say it.
	NoFraming = "; frame-ancestors 'none'"
)

// ServedPolicy returns the Content-Security-Policy of a page that loads its assets.
func ServedPolicy() string {
	return commonPolicy + "; script-src 'self' 'sha256-" + mountScript().hash + "'; style-src 'self'" + NoFraming
}

// StandalonePolicy returns the Content-Security-Policy of a page that carries
// its assets: it allows exactly those.
func StandalonePolicy() string {
	return commonPolicy + "; script-src 'sha256-" + script().hash + "' 'sha256-" + mountScript().hash + "'; style-src 'sha256-" + style().hash + "'"
}

// Bundle is all the scripts, or all the styles, as one file.
type Bundle struct {
	Text, ContentType string
	Version           string // changes with Text
	hash              string
}

// Asset returns the bundle that a page loads by this name.
func Asset(name string) (Bundle, bool) {
	switch name {
	case "app.js":
		return script(), true
	case "app.css":
		return style(), true
	}
	return Bundle{}, false
}

// The scripts are ES modules, joined into one by dropping their imports and
// exports, so that building tailprof needs no JavaScript tools. Top-level names
// must therefore be unique, and only the call of main runs at load.
var script = sync.OnceValue(func() Bundle {
	moduleSyntax := regexp.MustCompile(`(?m)^import [^;]*;\n|^export `)
	return bundle(moduleSyntax.ReplaceAllString(join("scripts/*.js"), "")+"main();\n", "text/javascript; charset=utf-8")
})

// mountScript runs before any relative URL is used. A proxy may serve the mount
// point as /ops/slow, which the server cannot see, and then only with a final
// slash do the links, the assets and the sign-in form stay below it. A browser
// looks ahead for the assets, so a page that links to them must load again, once.
var mountScript = sync.OnceValue(func() Bundle {
	return bundle(`{
const folder = new URL(location.href);
folder.pathname += "/";
if (!location.pathname.endsWith("/") && new URL(document.currentScript.dataset.base, location.href).pathname !== folder.pathname) {
  history.replaceState(null, "", folder);
  if (document.currentScript.dataset.reload && performance.getEntriesByType("navigation")[0].type !== "reload") location.reload();
}
}`, "")
})

var style = sync.OnceValue(func() Bundle { return bundle(join("styles/*.css"), "text/css; charset=utf-8") })

func join(pattern string) string {
	// Embedded files, and a fixed pattern: neither call can fail.
	names, _ := fs.Glob(files, pattern)
	var all strings.Builder
	for _, name := range names {
		text, _ := files.ReadFile(name)
		all.Write(text)
	}
	// A checkout may have CRLF line ends, which a browser changes before it hashes.
	return strings.ReplaceAll(all.String(), "\r\n", "\n")
}

func bundle(text, contentType string) Bundle {
	sum := sha256.Sum256([]byte(text))
	return Bundle{text, contentType, base64.RawURLEncoding.EncodeToString(sum[:6]), base64.StdEncoding.EncodeToString(sum[:])}
}

// Assets returns the elements that give the page its styles and scripts.
func (c *Chrome) Assets() map[string]any {
	return map[string]any{
		"Policy": StandalonePolicy(), "Mount": template.JS(mountScript().Text),
		"CSS": template.CSS(style().Text), "CSSVersion": style().Version,
		"JS": template.JS(script().Text), "JSVersion": script().Version,
	}
}
