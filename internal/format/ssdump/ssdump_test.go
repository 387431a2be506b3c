package ssdump_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/folded"
	"github.com/tailprof/tailprof/internal/format/ssdump"
	"github.com/tailprof/tailprof/internal/testutil/formattest"
	"github.com/tailprof/tailprof/report"
)

func unhex(text string) []byte {
	data, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		panic(err)
	}
	return data
}

func written(t testing.TB, write func(io.Writer, *document.Document) error, d *document.Document) []byte {
	t.Helper()
	var buf bytes.Buffer
	if err := write(&buf, d); err != nil {
		t.Fatal(err)
	}
	return buf.Bytes()
}

func of(unit report.Unit, samples ...report.Sample) *document.Document {
	return &document.Document{Profile: &report.Profile{Unit: unit, Samples: samples}}
}

const (
	root  = " 00 01 06 06 4a564d 08 524f4f54 "
	nodeF = " 02 00 06 02 41 02 66 "
	nodeG = " 04 02 04 02 42 02 67 "
)

func TestExactBytes(t *testing.T) {
	d := of(report.Count,
		report.Sample{Stack: formattest.Stack("f@A"), Group: "GET", Value: 1},
		report.Sample{Stack: formattest.Stack("f@A", "g@B"), Group: "GET", Value: 2})
	for _, c := range []struct{ got, want []byte }{
		{written(t, ssdump.Write2, d), unhex(root + nodeF + nodeG)},
		{written(t, ssdump.Write3, d), unhex("02 06 474554 02" + root + "02" + nodeF + "02" + nodeG + "00 00")},
		{written(t, ssdump.Write3, of(report.Count)), unhex("00")},
		{written(t, ssdump.WriteD3, d), []byte(`{"name":"ROOT@JVM","value":3,"children":[{"name":"f@A","value":3,"children":[{"name":"g@B","value":2}]}]}`)},
	} {
		if !bytes.Equal(c.got, c.want) {
			t.Errorf("got  %q\nwant %q", c.got, c.want)
		}
	}
}

func TestAnyBlockLayoutIsRead(t *testing.T) {
	for _, text := range []string{
		"02 06 474554 06" + root + nodeF + nodeG + "00 00",
		"01 44 06 474554 03 26" + root + nodeF + "02" + nodeG + "00 00", // with sizes in bytes
	} {
		d, err := ssdump.Parse3(unhex(text))
		if err != nil || !ssdump.Is3(unhex(text)) {
			t.Fatalf("%s: %v", text, err)
		}
		if got := string(written(t, folded.Write, d)); got != "GET;f@A 1\nGET;f@A;g@B 2\n" {
			t.Errorf("%s: %q", text, got)
		}
	}
}

func TestGoNamesBecomeNameAndClass(t *testing.T) {
	stack := append(formattest.Stack("net/http.(*conn).serve", "main.main.func1", "example.com/a%2eb.Map[...]", "[unobserved]"),
		&report.Frame{Func: "deflate.part.0", Module: "/lib/libz.so"})
	d, err := ssdump.Parse2(written(t, ssdump.Write2, of(report.Count, report.Sample{Stack: stack, Value: 1})), "")
	if err != nil {
		t.Fatal(err)
	}
	want := "serve@net/http.(*conn);main.func1@main;Map[...]@example.com/a%2eb;[unobserved];deflate.part.0@libz.so 1\n"
	if got := string(written(t, folded.Write, d)); got != want {
		t.Errorf("got %q", got)
	}
}

func TestRoundingKeepsEverySubtree(t *testing.T) {
	const count = int64(10 * time.Millisecond)
	random := rand.New(rand.NewPCG(1, 2))
	subtrees := func(samples []report.Sample) map[string]int64 {
		sums := map[string]int64{}
		for _, s := range samples {
			path := s.Group
			sums[""] += s.Value
			sums[path] += s.Value
			for _, f := range s.Stack {
				path += ";" + f.Func
				sums[path] += s.Value
			}
		}
		return sums
	}
	for range 50 {
		var samples []report.Sample
		for range 200 {
			s := report.Sample{Group: fmt.Sprint("g", random.IntN(3)), Value: random.Int64N(count * 2 / 5)}
			for range 1 + random.IntN(5) {
				s.Stack = append(s.Stack, &report.Frame{Func: fmt.Sprint("f", random.IntN(3))})
			}
			samples = append(samples, s)
		}
		d, err := ssdump.Parse3(written(t, ssdump.Write3, of(report.Nanoseconds, samples...)))
		if err != nil {
			t.Fatal(err)
		}
		got, want := subtrees(d.Profile.Samples), subtrees(samples)
		if got[""] != (want[""]+count/2)/count {
			t.Fatalf("%d counts for %v", got[""], time.Duration(want[""]))
		}
		for path, ns := range want {
			if off := got[path]*count - ns; off <= -count || off >= count {
				t.Fatalf("%s: %d counts for %v", path, got[path], time.Duration(ns))
			}
		}
	}
}

func TestCountsMustFit32Bits(t *testing.T) {
	if err := ssdump.Write2(io.Discard, of(report.Count, report.Sample{Value: 1 << 31})); !strings.Contains(fmt.Sprint(err), "at most 2147483647") {
		t.Error(err)
	}
}

func TestBrokenTreesAreErrors(t *testing.T) {
	for text, want := range map[string]string{
		root + nodeG:                   "before its parent",
		root + nodeF + nodeF:           "two nodes have the id 1",
		root + "02 00 08 00 00":        "more samples than it has",
		root + "02 00 01 00 00":        "negative count",
		root + "02 00 02 01":           "negative length",
		root + "02 00 02 fe7f 41":      "truncated",
		root + "02 00 8080808010 0000": "32 bits",
		nodeF:                          "the root's is 0",
	} {
		if _, err := ssdump.Parse2(unhex(text), ""); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	if _, err := ssdump.Parse3(unhex("00 00")); !strings.Contains(fmt.Sprint(err), "follow the last group") {
		t.Error(err)
	}
}

func TestFileNames(t *testing.T) {
	from := time.Date(2021, 10, 30, 16, 18, 48, 576e6, time.FixedZone("", 2*3600))
	if got, want := ssdump.FileName3("12@a b*~_/é", from, from.Add(time.Hour)), "12%40a+b*%7E_%2F%C3%A9_20211030T141848576Z_20211030T151848576Z.ssdump3"; got != want {
		t.Errorf("got %s", got)
	}
	for name, want := range map[string]string{
		"d_x/p_1_2_GET+%2Fa%5Fb.ssdump2.gz": "GET /a_b", "a.b.SSDUMP2": "a.b", "100%.ssdump2": "100%", "a.ssdump3": "", "": "", ".gz": "",
	} {
		if got := ssdump.Label(name); got != want {
			t.Errorf("Label(%q) = %q, want %q", name, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(unhex(root + nodeF + nodeG))
	f.Add(unhex("01 44 06 474554 03 26" + root + nodeF + "02" + nodeG + "00 00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		ssdump.Is3(data)
		d, err := ssdump.Parse3(data)
		if err != nil {
			if d, err = ssdump.Parse2(data, ""); err != nil {
				return
			}
		}
		var buf bytes.Buffer
		if ssdump.Write3(&buf, d) != nil {
			return // repeated groups may add up past 32 bits
		}
		if again, err := ssdump.Parse3(buf.Bytes()); err != nil || again.Profile.Total() != d.Profile.Total() {
			t.Fatalf("after a round trip: %v", err)
		}
	})
}
