package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tailprof/tailprof/e2e/cmd/incidents/backend"
	"github.com/tailprof/tailprof/e2e/cmd/incidents/scene"
)

const (
	calm         = time.Second     // before the incident
	saving       = 2 * time.Second // after it, for the last victims to end and be saved
	leastVictims = 3
)

// play runs one scene. One whose victims hang has two rows: for /live, and for the partial files.
func play(sc scene.Scene, o options) ([]row, error) {
	dir, err := os.MkdirTemp("", "incidents")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	backends, stopBackends, err := backend.Start()
	if err != nil {
		return nil, err
	}
	defer stopBackends()
	svc, err := startService(scene.Setup{Scene: sc.Name, Dir: filepath.Join(dir, "profiles"), Backends: backends, Idle: o.idle, TimelineOff: !o.timeline})
	if err != nil {
		return nil, err
	}
	defer svc.stop()
	load := newSender(svc.App)
	defer load.close()

	budgetShare, err := runIncident(svc, load, sc, o.length)
	if err != nil {
		return nil, err
	}
	if !sc.Hangs {
		load.stopSending()
		time.Sleep(saving)
	}
	var found scene.Findings
	if err := svc.get("/victims", &found); err != nil {
		return nil, fmt.Errorf("the scene did not come about: %w", err)
	}
	type view struct{ route, suffix string }
	victims, views := found.Ended, []view{{"/", ""}}
	if sc.Hangs {
		victims, views = found.Hanging, []view{{"/live", ": in `/live`"}, {"/", ": in partial files"}}
	}
	var rows []row
	for _, v := range views {
		entries, err := svc.list(v.route)
		if err != nil {
			return nil, err
		}
		// A request that is listed before it is saved has no full verdict yet.
		entries = slices.DeleteFunc(entries, func(e entry) bool { return !sc.Hangs && e.State != "done" })
		r := score(sc, victims, entries)
		r.title, r.budgetShare = sc.Title+v.suffix, budgetShare
		rows = append(rows, r)
	}
	if failure := load.failure.Load(); failure != nil {
		return rows, *failure
	}
	if len(victims) < leastVictims {
		return rows, fmt.Errorf("the scene did not come about: it had %d victims", len(victims))
	}
	return rows, nil
}

// runIncident returns the share of its CPU budget that tailprof spent meanwhile.
func runIncident(svc *service, load *sender, sc scene.Scene, length time.Duration) (budgetShare float64, _ error) {
	load.start(scene.Bystanders...)
	load.start(sc.Victims)
	time.Sleep(calm)
	before, err := svc.cost()
	if err != nil {
		return 0, err
	}
	if err := svc.get("/begin", nil); err != nil {
		return 0, err
	}
	load.start(sc.Causes...)
	time.Sleep(length)
	after, err := svc.cost()
	return (after.seconds - before.seconds) / (after.rate * after.at.Sub(before.at).Seconds()), err
}
