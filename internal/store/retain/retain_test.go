package retain_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/store/retain"
)

func TestOrder(t *testing.T) {
	for name, c := range map[string]struct {
		items []retain.Item
		want  []int32
	}{
		"the slowest and the newest stay longest": {
			[]retain.Item{{Duration: 3}, {Duration: 9}, {Duration: 8}, {Duration: 2}, {Duration: 1}, {Duration: 1}},
			[]int32{3, 0, 4, 2, 5, 1},
		},
		"the larger group shrinks first": {
			[]retain.Item{{Group: 1}, {Group: 2}, {Group: 2}, {Group: 2}},
			[]int32{1, 2, 0, 3},
		},
		"uploaded first, then slow clients": {
			[]retain.Item{{}, {ClientSlow: true}, {Uploaded: true}, {Uploaded: true, ClientSlow: true}},
			[]int32{3, 2, 1, 0},
		},
		"the order of saving beats the order of starts": {
			[]retain.Item{{Saved: 9, Period: true}, {Saved: 1, Period: true}, {Saved: 2, Period: true, Duration: time.Hour}},
			[]int32{1, 2, 0},
		},
	} {
		for i := range c.items {
			c.items[i].Bytes = 10
		}
		if got := retain.Order(c.items); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestPeriodsKeepAQuarterBesideManyFullGroups(t *testing.T) {
	var items []retain.Item
	for i := range 3000 {
		items = append(items, retain.Item{Bytes: 10, Group: uint32(i % 30)}, retain.Item{Bytes: 10, Period: true})
	}
	periods := 0
	for _, i := range retain.Order(items)[len(items)-1000:] {
		if items[i].Period {
			periods++
		}
	}
	if periods < 200 || periods > 300 {
		t.Errorf("%d of the last 1000 to go are periods", periods)
	}
}
