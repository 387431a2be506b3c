// Package scene has the incidents: for each, a small ticket service with a planted
// fault, the load that brings it out, and what a right verdict says.
package scene

import (
	"slices"
	"time"
)

// Threshold is how long a request may take before it is slow.
const Threshold = 200 * time.Millisecond

// Scene is one incident.
type Scene struct {
	Name, Title string
	// Victims is the load whose slow requests are judged. It begins before the incident.
	Victims Load
	// Causes is the load that makes the incident, besides the scene's own jobs.
	Causes []Load
	// Hangs is set if the victims never end.
	Hangs bool

	// Culprits are the names of which a right culprit has one. With none, it is
	// wrong to name anybody.
	Culprits []string
	// Function is the code to blame, or that the time is spent in.
	Function string
	// Says are what a right verdict or its culprit must also have: of each, any one
	// of the alternatives that "|" separates.
	Says []string

	// units is how many holds at once leave the victims nothing; 0 if nothing is held.
	units int
	// build adds the routes, and returns what starts the scene's jobs, or nil.
	build func(*service) (begin func())
}

// Load is requests to one path: PerSecond of them whatever the answers, or one
// after the other from each of Clients, or just one from each if Once is set.
type Load struct {
	Path               string
	PerSecond, Clients int
	Once               bool
	// Stagger is the time between one client's start and the next's.
	Stagger time.Duration
}

// All are the scenes, in the order of the table.
var All = slices.Concat(poolScenes, lockScenes, leakScenes, hangScenes, shortageScenes, blamelessScenes)

// Bystanders is the load beside every scene: healthy requests, and a long poll
// that is older than any culprit.
var Bystanders = []Load{{Path: "/health", PerSecond: 100}, {Path: "/updates", Clients: 1, Once: true}}

const ms = time.Millisecond
