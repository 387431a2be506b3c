package unsaved_test

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/store/incident"
	"github.com/tailprof/tailprof/internal/store/unsaved"
)

var epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func record(cause string, at time.Time, requests int) incident.Record {
	return incident.Count{Kind: incident.Kind{Name: "GET /cart", Cause: cause}, First: at, Last: at.Add(time.Second), Requests: requests}.Record()
}

func TestEveryRequestIsInOneBoundedTable(t *testing.T) {
	c, latest := unsaved.Counter{MaxBytes: 1 << 30}, map[uint64]*unsaved.Table{}
	for second := range 200 {
		now := epoch.Add(time.Duration(second) * time.Second)
		c.Add(record("pool", now, 99), now)
		c.Add(record(fmt.Sprint(second, strings.Repeat("<", 5000)), now, 1), now)
		err := c.Flush(func(table *unsaved.Table, file []byte) error {
			read, err := unsaved.Decode(bytes.NewReader(file))
			if err == nil && !reflect.DeepEqual(read, table) {
				t.Fatalf("wrote %+v, read %+v", table, read)
			}
			latest[table.ID] = read
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	requests, rows := 0, 0
	for _, table := range latest {
		requests, rows = requests+table.Requests(), rows+len(table.Rows)
	}
	if requests != 20_000 || rows > 260 {
		t.Errorf("%d requests in %d rows", requests, rows)
	}
}

func TestCountsWaitForAFailingStoreOrAreDroppedAloud(t *testing.T) {
	c := unsaved.Counter{MaxBytes: 4096}
	dropped, saved := 0, 0
	for minute := range 20 {
		now := epoch.Add(time.Duration(minute) * time.Minute)
		dropped += c.Add(record("pool", now, 10), now)
		if c.Flush(func(*unsaved.Table, []byte) error { return errors.New("full") }) == nil {
			t.Fatal("no error")
		}
	}
	if err := c.Flush(func(table *unsaved.Table, _ []byte) error { saved += table.Requests(); return nil }); err != nil || saved != 80 || dropped != 120 {
		t.Errorf("saved %d and dropped %d: %v", saved, dropped, err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add((&unsaved.Table{Opened: epoch, Rows: []incident.Record{record("pool", epoch, 3)}}).Encode())
	f.Add([]byte(`{"version":1,"kinds":[{}],"rows":[[0,1,9223372036854775806,1073741824],[0,0,0,1]]}`))
	f.Add([]byte(`{"version":1,"kinds":[{}],"rows":[[1,1,1,1]]}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		table, err := unsaved.Decode(bytes.NewReader(file))
		if err != nil {
			return
		}
		for _, in := range incident.Detect(table.Rows, epoch) {
			sum := 0
			_, plot := in.Plot(60)
			for _, n := range plot {
				sum += n
			}
			if sum != in.Requests || len(plot) > 60 {
				t.Errorf("%d requests are plotted as %v", in.Requests, plot)
			}
		}
	})
}
