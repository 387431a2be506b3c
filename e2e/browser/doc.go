// Package browser tests the pages of /profiles in Chromium, which it looks for
// in $TAILPROF_CHROMIUM and on PATH, or with TAILPROF_BROWSER=firefox in Firefox.
// Without the browser the tests are skipped, unless $CI is set. With
// $TAILPROF_SCREENSHOTS set to a directory, they save a picture of every page there.
//
// The pages are in internal/ui. Check their scripts with npm ci && npm run lint.
package browser
