package pace

import "time"

// Which requests are worth sampling.
const (
	// A request this far past its threshold has had its share of the budget. It is
	// still sampled, but leaves enough for the next outlier.
	oldAge = 3 * time.Second
	// A request is unusual past this multiple of its route's 99th percentile. Without
	// that test a healthy 100 ms service would always be at risk, and the budget
	// gone when the outlier came.
	unusual = 1.5
)

// When to look at the running requests.
const (
	// How far to each side a sample stands for, unless the gap is longer.
	minReach = 100 * time.Millisecond
	// With every CPU taken the loop is late, and a sample stands for up to this much more.
	maxLate = time.Second
	// Looking goes on for this long after the last request, so that those of a busy
	// service need not wake the loop.
	linger = time.Second
	// The least gap between looks, for each running request: some hundred times what it costs.
	lookPerRequest = 30 * time.Microsecond
)

// How much of the budget sampling takes. Shares are of its rate.
const (
	// A fresh outlier gets this share, and what is in the bucket over spendOver. So
	// the gap grows as the bucket drains, and it never runs dry in the middle of a request.
	freshShare = 0.75
	spendOver  = 0.8 // seconds
	// Profiles beside the recorder leave it this much of the bucket.
	keptForRecorder = 0.6
	// Any other request at risk gets this share, which leaves the most for saving.
	steadyShare = 0.4
	// Below this level profiles all but cease.
	// Reading goes on: it costs little, and what is saved would be empty without it.
	deepDebt  = -0.5
	debtShare = 0.1
	// But it slows to a gap of so many Intervals, which by default is just within minReach.
	debtIntervals = 9
	// Stops of the world go on only if they are this brief: computing has no stack without one.
	briefStop = 5 * time.Millisecond
	// The requests of a stream are many, so each needs fewer samples.
	steadyIntervals = 4
	// A holder that matters is there for longer than so many intervals.
	censusIntervals = 3

	// Samples at random times explain the requests that are not slow.
	baselineShare     = 1.0 / 50
	baselineIntervals = 5
)

// How sampling's share is divided, where goroutines can be read one by one.
const (
	readPart = 0.4
	// For each of the rest: the scan for children, a stop of the world, a census, and a
	// profile for what cannot be read.
	otherPart = 0.2
)

// When the recorder runs for a request that has no claim to it. The two levels
// keep it from starting and stopping in turn.
const (
	spareToStart = 0.8
	spareToGoOn  = 0.4
)
