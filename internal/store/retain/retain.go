// Package retain decides what a full store gives up first.
package retain

import (
	"cmp"
	"slices"
	"time"
)

// Item is a capture or a period in a store.
type Item struct {
	Bytes    int64
	Duration time.Duration
	Saved    uint32 // a later save has a number at least as great
	Group    uint32

	Period, ClientSlow, Uploaded bool
}

// Order returns the indexes of items, first to go first. Of items with the same
// Saved, the later in the slice counts as the newer.
//
// What was uploaded goes before what was not, and within each, what a slow
// client caused goes first. After that, an item's depth is the number of bytes
// that its group prefers to it, taking the newest and the slowest in turn, and the
// deepest goes first. So the largest group shrinks, and a rare one stays whole.
func Order(items []Item) []int32 {
	order := make([]int32, len(items))
	for i := range order {
		order[i] = int32(i)
	}
	newer := func(a, b int32) int { return cmp.Or(cmp.Compare(items[b].Saved, items[a].Saved), cmp.Compare(b, a)) }
	slices.SortFunc(order, func(a, b int32) int {
		if c := cmp.Compare(items[a].queue(), items[b].queue()); c != 0 {
			return c
		}
		return newer(a, b)
	})

	depth := make([]int64, len(items))
	groups := 0
	for rest := order; len(rest) > 0; groups++ {
		n := 1
		for n < len(rest) && items[rest[n]].queue() == items[rest[0]].queue() {
			n++
		}
		measure(items, rest[:n], depth)
		rest = rest[n:]
	}
	// Periods speak for all groups, so they may fill about a quarter of the store.
	for i, item := range items {
		if item.Period {
			depth[i] /= int64(max(1, groups/3))
		}
	}

	slices.SortFunc(order, func(a, b int32) int {
		if c := cmp.Or(cmp.Compare(items[a].tier(), items[b].tier()), cmp.Compare(depth[b], depth[a])); c != 0 {
			return c
		}
		return newer(b, a)
	})
	return order
}

// measure sets the depth of the items of one queue, which come newest first.
func measure(items []Item, newest []int32, depth []int64) {
	slowest := newest
	if !items[newest[0]].Period {
		slowest = slices.Clone(newest)
		slices.SortFunc(slowest, func(a, b int32) int {
			return cmp.Or(cmp.Compare(items[b].Duration, items[a].Duration), cmp.Compare(b, a))
		})
	}
	ahead := int64(1) // from 1, so that 0 means "not measured yet"
	for rank := range newest {
		for _, i := range [...]int32{slowest[rank], newest[rank]} {
			if depth[i] == 0 {
				depth[i] = ahead
				ahead += items[i].Bytes
			}
		}
	}
}

func (item Item) tier() int64 {
	var tier int64
	if !item.Uploaded {
		tier += 2
	}
	if !item.ClientSlow {
		tier++
	}
	return tier
}

// queue identifies the items that compete with one another.
func (item Item) queue() int64 {
	if item.Period {
		return -1 - item.tier()
	}
	return int64(item.Group)<<2 | item.tier()
}

// Headroom returns how much more than it must a store with this limit should
// free, so that the cost of [Order] is spread over many saves.
func Headroom(limit int64) int64 { return limit / 32 }
