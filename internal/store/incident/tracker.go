package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/tailprof/tailprof/report"
)

const (
	// SummaryEvery is how often an incident that goes on is [Continuing].
	SummaryEvery = time.Minute

	maxTracked = 1000 // records; past it, further kinds of requests are not followed
	// A running request is saved again within this time, or else it has ended unseen.
	runningPatience = 45 * time.Second
)

// Change is what has become of an incident.
type Change int

// The values of [Change].
const (
	Begun      Change = iota
	Continuing        // a summary is due, or the culprit has become known
	Ended
)

// Event is something to tell of an incident.
type Event struct {
	Change Change
	*Incident
}

// Tracker follows incidents as they happen, by the rule and with the ids of
// [Detect]. It folds like requests together, so an incident's Has and Plot mean
// little. The zero value is ready, and is not safe for concurrent use.
type Tracker struct {
	records []Record
	running map[uint64]Record
	latest  map[foldKey]int // in records
	told    []told
	changed bool
	nextDue time.Time
}

type foldKey struct {
	Kind
	saved bool
}

type told struct {
	*Incident
	at time.Time
}

// AddSaved takes in a report that was saved, partial or final.
func (t *Tracker) AddSaved(s report.Summary) {
	r := RecordOf(s)
	t.Discard(s.ID)
	if !r.Running {
		t.fold(r)
		return
	}
	if t.running == nil {
		t.running = map[uint64]Record{}
	}
	if len(t.running) < maxTracked {
		t.running[r.ID] = r
	}
}

// AddCount takes in requests that were not saved.
func (t *Tracker) AddCount(c Count) { t.fold(c.Record()) }

// Discard forgets the partial report of a request.
func (t *Tracker) Discard(id string) {
	delete(t.running, RecordOf(report.Summary{ID: id}).ID)
	t.changed = true
}

// fold joins r with the last of its kind, unless there is a gap between them.
func (t *Tracker) fold(r Record) {
	t.changed = true
	if t.latest == nil {
		t.latest = map[foldKey]int{}
	}
	kind := foldKey{*r.Kind, r.Saved}
	if i, ok := t.latest[kind]; ok {
		into := &t.records[i]
		if (span{into.Start, into.End}).distance(span{r.Start, r.End}) <= Gap {
			into.Start, into.End, into.Requests = min(into.Start, r.Start), max(into.End, r.End), into.Requests+r.Requests
			if r.HeldUpOthers {
				into.ID, into.HeldUpOthers = r.ID, true
			}
			return
		}
	}
	if len(t.records) < maxTracked {
		t.latest[kind] = len(t.records)
		t.records = append(t.records, r)
	}
}

// Poll returns what there is to tell by now. Call it about once a second.
func (t *Tracker) Poll(now time.Time) []Event {
	if !t.changed && (len(t.records)+len(t.running) == 0 || now.Before(t.nextDue)) {
		return nil
	}
	t.changed, t.nextDue = false, now.Add(time.Second)
	all := slices.Clone(t.records)
	for id, r := range t.running {
		if now.UnixNano()-r.End > int64(runningPatience) {
			delete(t.running, id)
			r.Running = false
		}
		all = append(all, r)
	}
	incidents := Detect(all, now)

	// Of incidents that have merged, the one told of first speaks for all.
	earlier := map[*Incident]told{}
	var events []Event
	for _, was := range t.told {
		if in := Find(incidents, was.ID); in == nil {
			events = append(events, Event{Ended, was.Incident})
		} else {
			earlier[in] = cmp.Or(earlier[in], was)
		}
	}
	t.told = nil
	for _, in := range slices.Backward(incidents) {
		was, known := earlier[in]
		switch {
		case !known:
			was, events = told{in, now}, append(events, Event{Begun, in})
		case in.Ongoing && (now.Sub(was.at) >= SummaryEvery || was.Culprit == "" && in.Culprit != ""):
			was, events = told{in, now}, append(events, Event{Continuing, in})
		}
		if in.Ongoing {
			t.told = append(t.told, was)
		} else {
			events = append(events, Event{Ended, in})
		}
	}
	t.forget(all, now)
	return events
}

// forget keeps only the records that a further request could still join.
func (t *Tracker) forget(all []Record, now time.Time) {
	t.records = t.records[:0]
	clear(t.latest)
	for _, r := range cluster(all, now) {
		for _, m := range r.members {
			if !m.Running && now.UnixNano()-r.end <= int64(Gap) {
				t.fold(m.Record)
			}
		}
	}
	t.changed = false
}
