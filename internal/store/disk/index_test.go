package disk

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"unique"

	"github.com/tailprof/tailprof/internal/store"
	"github.com/tailprof/tailprof/internal/store/unsaved"
	"github.com/tailprof/tailprof/internal/testutil/storetest"
)

func TestIndexAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	x, model := newIndex(meter{block: 1}), map[string]entry{}
	for range 2000 {
		changes := make([]entry, 1+random.IntN(6))
		for i := range changes {
			e := entry{
				Position: store.Position{Start: random.Int64N(8), ID: random.Uint64N(2)},
				folder:   unique.Make([]string{"a", "b"}[random.IntN(2)]), size: random.Uint32N(100),
			}
			model[e.path()] = e
			if random.IntN(2) == 0 {
				delete(model, e.path())
				e = e.with(isGone)
			}
			changes[i] = e
		}
		x.apply(changes)
		want, fresh := slices.SortedFunc(maps.Values(model), compare), newIndex(x.meter)
		for _, e := range want {
			fresh.count(e, +1)
		}
		if !slices.Equal(x.entries, want) || x.bytes != fresh.bytes {
			t.Fatalf("got %v (%d bytes), want %v (%d)", x.entries, x.bytes, want, fresh.bytes)
		}
	}
}

func FuzzJournalRecord(f *testing.F) {
	f.Add(appendRecord(nil, captureEntry(storetest.Report(1).Summary)))
	f.Add(appendRecord(nil, periodEntry(storetest.Period("a", 0))))
	f.Add(appendRecord(nil, entry{folder: unique.Make("../x")}))
	f.Fuzz(func(t *testing.T, record []byte) {
		if e, size := parseRecord(record); size > 0 && (!bytes.Equal(appendRecord(nil, e), record[:size]) || !filepath.IsLocal(e.path())) {
			t.Errorf("%x reads as %+v", record, e)
		}
	})
}

func FuzzJournalEntry(f *testing.F) {
	table := countsEntry(&unsaved.Table{ID: 7, Opened: storetest.Epoch})
	for _, e := range []entry{captureEntry(storetest.Report(1, storetest.Culprit).Summary), table, table.with(isGone)} {
		f.Add(appendEntry(nil, e))
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		e, size := parseEntry(record)
		if size == 0 {
			return
		}
		if again, _ := parseEntry(appendEntry(nil, e)); again.is(isGone) != e.is(isGone) || !e.is(isGone) && again != e || !filepath.IsLocal(e.path()) {
			t.Errorf("%x reads as %+v, and then as %+v", record, e, again)
		}
	})
}

func FuzzNames(f *testing.F) {
	f.Add("period_20260301T120001.000000000Z_0000000000000001.pb.gz")
	for _, key := range hostileKeys {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if e, ok := parseName(text); ok && e.name() != text {
			t.Errorf("%q reads as %q", text, e.name())
		}
		if folder := folderOf(text); !isFolderName(folder) || folder == rootFolder {
			t.Errorf("%q has the folder %q", text, folder)
		}
	})
}
