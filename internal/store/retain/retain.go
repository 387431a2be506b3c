// Package retain decides what a full store gives up first.
package retain

import (
	"cmp"
	"hash/crc32"
	"math"
	"slices"
	"time"
)

// How many items of one route and cause are kept before all the rest.
const (
	few         = 3
	fewCulprits = 10 * few
)

// countsWeight keeps the counts to a small part of a store that has other things to hold.
const countsWeight = 8

// Item is a capture, a period or a table of counts in a store.
type Item struct {
	Bytes    int64
	Duration time.Duration
	Saved    uint32 // a later save has a number at least as great
	Group    uint32
	Cause    uint32 // see [CauseOf]

	Period, Counts                bool
	Culprit, ClientSlow, Uploaded bool
}

// CauseOf returns a number for a request's route and cause. It is stored, and must not change.
func CauseOf(name, cause string) uint32 { return crc32.ChecksumIEEE([]byte(name + "\x00" + cause)) }

// standing is an item's claim to stay. In both fields, the greater goes first.
type standing struct {
	rank  int64 // among the few of its route and cause, or unranked
	depth int64 // the bytes that its group prefers to it
}

const unranked = math.MaxInt64

// Order returns the indexes of items, first to go first. Of items with the same
// Saved, the later in the slice counts as the newer.
//
// What was uploaded goes before what was not, and within each, what a slow
// client caused goes first. After that, the last to go are a few of every route
// and cause, and the culprits. Of the rest, each group prefers its newest and its
// slowest in turn, and the deepest goes first. So the largest group shrinks, and a
// rare one stays whole.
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

	standings := make([]standing, len(items))
	groups := 0
	for rest := order; len(rest) > 0; groups++ {
		n := 1
		for n < len(rest) && items[rest[n]].queue() == items[rest[0]].queue() {
			n++
		}
		measure(items, rest[:n], standings)
		rest = rest[n:]
	}
	for i, item := range items {
		if item.Counts {
			standings[i].depth *= countsWeight
		}
		// These speak for all groups, so periods may fill about a quarter of the store.
		if item.Period || item.Counts {
			standings[i].depth /= int64(max(1, groups/3))
		}
	}

	slices.SortFunc(order, func(a, b int32) int {
		x, y := standings[a], standings[b]
		if c := cmp.Or(cmp.Compare(items[a].tier(), items[b].tier()), cmp.Compare(y.rank, x.rank), cmp.Compare(y.depth, x.depth)); c != 0 {
			return c
		}
		return newer(b, a)
	})
	return order
}

// measure sets the standing of the items of one queue, which come newest first.
func measure(items []Item, newest []int32, standings []standing) {
	slowest := newest
	if first := items[newest[0]]; !first.Period && !first.Counts {
		slowest = slices.Clone(newest)
		slices.SortFunc(slowest, func(a, b int32) int {
			return cmp.Or(cmp.Compare(items[b].Duration, items[a].Duration), cmp.Compare(b, a))
		})
	}
	type class struct {
		cause   uint32
		culprit bool
	}
	met := map[class]int64{}
	ahead := int64(1) // from 1, so that 0 means "not measured yet"
	for turn := range newest {
		for _, i := range [...]int32{slowest[turn], newest[turn]} {
			if standings[i].depth != 0 {
				continue
			}
			c := class{items[i].Cause, items[i].Culprit}
			rank := met[c]
			if c.culprit {
				rank /= fewCulprits / few
			}
			if rank < few {
				met[c]++
			} else {
				rank = unranked
			}
			standings[i] = standing{rank, ahead}
			ahead += items[i].Bytes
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
	switch {
	case item.Counts:
		return -5 - item.tier()
	case item.Period:
		return -1 - item.tier()
	}
	return int64(item.Group)<<2 | item.tier()
}

// Headroom returns how much more than it must a store with this limit should
// free, so that the cost of [Order] is spread over many saves.
func Headroom(limit int64) int64 { return limit / 32 }
