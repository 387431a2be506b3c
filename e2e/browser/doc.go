// Package browser tests the pages of /profiles in Chromium, which it looks for
// in $TAILPROF_CHROMIUM and on PATH. Without one the tests are skipped, unless
// $CI is set. With $TAILPROF_SCREENSHOTS set to a directory, they save a picture
// of every page there.
package browser
