package disk

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
)

// copyOf returns a copy of one of the project's fixtures, which are never rewritten.
func copyOf(t *testing.T, fixture string) string {
	dir := filepath.Join(t.TempDir(), "copy")
	storetest.Must(t, os.CopyFS(dir, os.DirFS(filepath.Join("../../../testdata", fixture))))
	return dir
}

const forever = 100 * 365 * 24 * time.Hour

func TestAStoredIncidentOpensWithAndWithoutItsIndex(t *testing.T) {
	indexed, bare := copyOf(t, "v1-incident"), copyOf(t, "v1-incident")
	storetest.Must(t, os.Remove(filepath.Join(bare, stateFolder, "index")))
	copied, err := OpenReadOnly(bare, nil)
	storetest.Must(t, err)
	for _, r := range []store.Reader{copied, open(t, Config{Dir: indexed, MaxAge: forever}), open(t, Config{Dir: bare, MaxAge: forever})} {
		in, _, err := store.FindIncident(t.Context(), r, "69a42a42313138bfce67", store.Filter{}, storetest.Later)
		storetest.Must(t, err)
		if got := fmt.Sprint(in.Requests, in.Saved, in.Routes, in.Culprit, " ", in.CulpritID); got != "100 3 [{GET /orders/{id} 98} {GET /cart 1} {GET /export 1}]GET /export in shop.writeCSV "+storetest.ID(1) {
			t.Errorf("got %s", got)
		}
	}
}

func TestRequestsThatTheFirstReleaseListedGetTheirKinds(t *testing.T) {
	f := open(t, Config{Dir: copyOf(t, "v1"), MaxAge: forever})
	records, err := f.Records(t.Context(), store.Filter{})
	storetest.Must(t, err)
	names := map[string]bool{}
	for _, r := range records.Requests {
		names[r.Name] = true
	}
	if unknown := f.where(func(e *entry) bool { return !e.is(isPeriod) && e.kind == 0 }); len(names) != 4 || len(unknown) > 0 {
		t.Errorf("the names %v, and %d entries without a kind", names, len(unknown))
	}
}

// The first release reads the journal record by record, and knows five flags.
func TestTheFirstReleaseSeesOnlyWhatItKnowsInTheJournal(t *testing.T) {
	f, _ := filled(t)
	file, err := os.ReadFile(f.journal.path)
	storetest.Must(t, err)
	theirs := newIndex(f.meter)
	for rest := file[headerSize:]; len(rest) > 0; {
		e, size := parseRecord(rest)
		if size == 0 {
			t.Fatalf("it cannot read %x", rest)
		}
		theirs.apply([]entry{e})
		rest = rest[size:]
	}
	if len(theirs.entries) != 3 || theirs.tables != 0 || len(f.index.entries) != 4 {
		t.Errorf("it lists %+v", theirs.entries)
	}
}

func TestHungRequestsKeepAnIncidentGoingWhileTheirProcessLives(t *testing.T) {
	f := open(t, Config{})
	storetest.Save(t, f, storetest.Report(1, storetest.Running), storetest.Report(2, storetest.Running), storetest.Report(3, storetest.Running))
	before := storetest.Incidents(t, f, store.Query{})[0]
	after := storetest.Incidents(t, f.reopen(t), store.Query{})[0]
	if !before.Ongoing || before.Running != 3 || after.Ongoing || after.Running != 0 || after.ID != before.ID || after.Requests != 3 {
		t.Errorf("first %+v, then %+v", before, after)
	}
}
