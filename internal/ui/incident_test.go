package ui_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/ui"
	"github.com/tailprof/tailprof/report"
)

func TestFoldNeedsOneCauseAndOneTime(t *testing.T) {
	request := func(id, cause string, start, took time.Duration) report.Summary {
		return report.Summary{ID: id, Cause: cause, Start: time.Unix(1000, 0).Add(start * time.Second), Duration: took * time.Second}
	}
	var rows []string
	for _, in := range ui.Fold([]report.Summary{
		request("j", "lock", 500, 1), // long after the others
		request("i", "lock", 120, 2), // within the gap of the long one's end
		request("h", "pool", 7, 1),   // two are too few to fold
		request("g", "pool", 6, 1),
		request("f", "", 5, 1), // no cause is not a common cause
		request("e", "", 4, 1),
		request("d", "", 3, 1),
		request("c", "lock", 2, 1),
		request("b", "lock", 1, 100),
		request("a", "lock", 0, 3),
	}) {
		row := ""
		for _, s := range in.Requests {
			row += s.ID
		}
		rows = append(rows, row)
	}
	if got, want := strings.Join(rows, " "), "j baic h g f e d"; got != want {
		t.Errorf("rows %s, want %s", got, want)
	}
}
