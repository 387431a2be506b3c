package pproffmt_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/pprof/profile"

	"github.com/tailprof/tailprof/internal/format/document"
	"github.com/tailprof/tailprof/internal/format/input"
	"github.com/tailprof/tailprof/internal/format/period"
	"github.com/tailprof/tailprof/internal/format/pproffmt"
	"github.com/tailprof/tailprof/internal/testutil/formattest"
	"github.com/tailprof/tailprof/report"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %.2000v\nwant %.2000v", fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// rewritten returns a file as pprof would save it after a change, without our gzip header.
func rewritten(data []byte, change func(*profile.Profile)) []byte {
	p := must(profile.ParseData(data))
	change(p)
	var buf bytes.Buffer
	_ = p.Compact().Write(&buf)
	return buf.Bytes()
}

func parse(data []byte) (*document.Document, error) {
	return pproffmt.Parse(must(input.ReadAll(bytes.NewReader(data))))
}

// fill gives every field below v a value of its own.
func fill(v reflect.Value, next *int64) {
	*next++
	switch v.Kind() {
	case reflect.String:
		v.SetString(fmt.Sprint("text ", *next))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(*next)
	case reflect.Uint64:
		v.SetUint(1<<63 + uint64(*next))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), next)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0), next)
		fill(v.Index(1), next)
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"key": "value"}))
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			v.Set(reflect.ValueOf(time.Unix(1e9, *next).UTC()))
			return
		}
		for i := range v.NumField() {
			fill(v.Field(i), next)
		}
	default:
		panic("fill cannot make a " + v.Type().String())
	}
}

// A field that is added to the data model fails this until the schema has it too.
func TestEveryFieldIsStored(t *testing.T) {
	var (
		r *report.Report
		p *period.Period
	)
	fill(reflect.ValueOf(&r).Elem(), new(int64))
	fill(reflect.ValueOf(&p).Elem(), new(int64))
	p.Groups[0].Durations.First, p.Groups[1].Durations.First = 0, period.Buckets-2
	for _, r := range []*report.Report{r, formattest.HostileReport(), {}} {
		data := must(pproffmt.EncodeReport(r))
		wantEqual(t, must(pproffmt.DecodeReport(data)), r)
		wantEqual(t, must(pproffmt.DecodeSummary(bytes.NewReader(data))), r.Summary)
	}
	wantEqual(t, must(pproffmt.DecodePeriod(must(pproffmt.EncodePeriod(p)))), p)
}

// The fixtures are never rewritten: they stand for what users have on disk.
func TestVersion1FilesOpen(t *testing.T) {
	request, dump := must(os.ReadFile("testdata/v1-request.pb.gz")), must(os.ReadFile("testdata/v1-period.pb.gz"))
	wantEqual(t, must(pproffmt.DecodeReport(request)), formattest.Report())
	wantEqual(t, must(pproffmt.DecodeSummary(bytes.NewReader(request))), formattest.Report().Summary)
	wantEqual(t, must(pproffmt.DecodePeriod(dump)), formattest.Period())
	wantEqual(t, must(parse(dump)).Period, formattest.Period())

	wantEqual(t, must(pproffmt.DecodeReport(must(os.ReadFile("testdata/v1-request-with-culprit.pb.gz")))), formattest.ReportWithCulprit())
	wantEqual(t, must(pproffmt.DecodePeriod(must(os.ReadFile("testdata/v1-period-with-durations.pb.gz")))), formattest.PeriodWithDurations())
}

func TestSummariesNeedOnlyTheHeader(t *testing.T) {
	head := func(data []byte) io.Reader {
		return io.MultiReader(bytes.NewReader(data[:600]), iotest.ErrReader(errors.New("read past the header")))
	}
	r, p := formattest.Report(), formattest.Period()
	wantEqual(t, must(pproffmt.DecodeSummary(head(must(pproffmt.EncodeReport(r))))), r.Summary)
	counts := must(pproffmt.DecodePeriodCounts(head(must(pproffmt.EncodePeriod(p)))))
	p.Groups[1].Normal, p.Groups[1].Slow = nil, nil
	wantEqual(t, counts, p)
}

func TestSummariesWithoutTheHeader(t *testing.T) {
	r, p := formattest.Report(), formattest.Period()
	saved := rewritten(must(pproffmt.EncodeReport(r)), func(*profile.Profile) {})
	wantEqual(t, must(pproffmt.DecodeSummary(bytes.NewReader(saved))), r.Summary)

	r.Name, p.Service = strings.Repeat("n", 70_000), strings.Repeat("s", 70_000)
	wantEqual(t, must(pproffmt.DecodeSummary(bytes.NewReader(must(pproffmt.EncodeReport(r))))), r.Summary)
	counts := must(pproffmt.DecodePeriodCounts(bytes.NewReader(must(pproffmt.EncodePeriod(p)))))
	p.Groups[1].Normal, p.Groups[1].Slow = nil, nil
	wantEqual(t, counts, p)
}

func withEnvelope(json string) []byte {
	return rewritten(must(pproffmt.EncodeReport(formattest.Report())), func(p *profile.Profile) { p.Comments = []string{"#tailprof " + json} })
}

func TestNewerVersionIsAClearError(t *testing.T) {
	_, err := pproffmt.DecodeReport(withEnvelope(`{"report":["another shape"],"version":2}`))
	if !errors.Is(err, pproffmt.ErrNewer) || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("report: %v", err)
	}
	data := bytes.Replace(must(pproffmt.EncodeReport(formattest.Report())), []byte(`"version":1`), []byte(`"version":2`), 1)
	if _, err := pproffmt.DecodeSummary(bytes.NewReader(data)); !errors.Is(err, pproffmt.ErrNewer) {
		t.Errorf("summary: %v", err)
	}
}

func TestAddedFieldsAreIgnored(t *testing.T) {
	r := must(pproffmt.DecodeReport(withEnvelope(`{"version":1,"report":{"id":"a","new":1,"critical":[[0,5,0,0,0,0,0,0,0,99]]}}`)))
	wantEqual(t, r.Critical, []report.Interval{{End: 5}})
}

func TestDamagedAndForeignFiles(t *testing.T) {
	for want, data := range map[string][]byte{
		"a frame that it does not hold":  withEnvelope(`{"version":1,"report":{"stacks":[[3]]}}`),
		"a stack that it does not hold":  withEnvelope(`{"version":1,"report":{"critical":[[0,1,-4]]}}`),
		"a word that it does not hold":   withEnvelope(`{"version":1,"report":{"frames":[{"func":1}]}}`),
		"a negative duration":            withEnvelope(`{"version":1,"report":{"critical":[[0,-1]]}}`),
		"more than 64 bits":              withEnvelope(`{"version":1,"report":{"critical":[[0,4000000000,0,0,0,0,0,4000000000]]}}`),
		"no format version":              withEnvelope(`{}`),
		"damaged":                        withEnvelope(`{"version":1,`),
		"not the profile of one request": must(pproffmt.EncodePeriod(formattest.Period())),
		"pprof file":                     []byte("notes\n"),
	} {
		if _, err := pproffmt.DecodeReport(data); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFilteredFileIsNoLongerTheRequest(t *testing.T) {
	var buf bytes.Buffer
	if err := pproffmt.Write(&buf, document.OfReport(formattest.Report(), report.AllView)); err != nil {
		t.Fatal(err)
	}
	if d := must(parse(buf.Bytes())); d.Report == nil || d.View != report.AllView {
		t.Errorf("the view is %q", d.View)
	}
	d := must(parse(rewritten(buf.Bytes(), func(p *profile.Profile) { p.Sample = p.Sample[:1] })))
	if d.Report != nil || d.Profile.Total() != 8900e6 {
		t.Errorf("report %v, total %d", d.Report != nil, d.Profile.Total())
	}
}

func TestSamplesAloneKeepEveryFrame(t *testing.T) {
	want := formattest.Report().Profile(report.CriticalView)
	var buf bytes.Buffer
	if err := pproffmt.Write(&buf, &document.Document{Profile: want}); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, must(parse(buf.Bytes())).Profile, want)
}

func FuzzEnvelope(f *testing.F) {
	for _, data := range [][]byte{must(pproffmt.EncodeReport(formattest.ReportWithCulprit())), must(pproffmt.EncodePeriod(formattest.PeriodWithDurations()))} {
		comments := must(profile.ParseData(data)).Comments
		f.Add(strings.TrimPrefix(comments[len(comments)-1], "#tailprof "))
	}
	f.Fuzz(func(t *testing.T, json string) {
		var buf bytes.Buffer
		_ = (&profile.Profile{Comments: []string{"#tailprof " + json}}).WriteUncompressed(&buf)
		if r, err := pproffmt.DecodeReport(buf.Bytes()); err == nil {
			if total := r.Profile(report.AllView).Total(); total < 0 {
				t.Errorf("a total of %d", total)
			}
			_, _ = pproffmt.EncodeReport(r) // a year past 9999 is an error, but nothing panics
		}
		if p, err := pproffmt.DecodePeriod(buf.Bytes()); err == nil {
			period.Merge(p)
		}
	})
}

func FuzzHeader(f *testing.F) {
	f.Add(must(pproffmt.EncodeReport(formattest.Report())))
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, err := pproffmt.DecodeSummary(bytes.NewReader(data))
		piecemeal, err2 := pproffmt.DecodeSummary(iotest.OneByteReader(bytes.NewReader(data)))
		if (err == nil) != (err2 == nil) || whole.ID != piecemeal.ID {
			t.Errorf("%v, %v; a byte at a time %v, %v", whole, err, piecemeal, err2)
		}
	})
}

// busyReport has n intervals over 20 stacks of 30 frames.
func busyReport(n int) *report.Report {
	r := formattest.Report()
	var stacks []report.Stack
	var callers report.Stack
	for i := range 25 {
		callers = append(callers, &report.Frame{Func: fmt.Sprint("example.com/shop.caller", i), File: "/src/shop/callers.go", Line: i})
	}
	for i := range 20 {
		stacks = append(stacks, slices.Concat(callers, formattest.Stack(strings.Fields(fmt.Sprintf("a%d b%[1]d c%[1]d d%[1]d e%[1]d", i))...)))
	}
	r.Critical = nil
	for i := range n {
		at := time.Duration(i) * 1234567
		r.Critical = append(r.Critical, report.Interval{Start: at, End: at + 1234567, Stack: stacks[i*7%20], State: report.Blocked, Source: report.Exact})
	}
	r.Lanes[0].Intervals = r.Critical
	return r
}

func BenchmarkEncodeReport(b *testing.B) {
	for _, n := range []int{20, 1000} {
		b.Run(fmt.Sprint(n, "_intervals"), func(b *testing.B) {
			r, size := busyReport(n), 0
			b.ReportAllocs()
			for b.Loop() {
				size = len(must(pproffmt.EncodeReport(r)))
			}
			b.ReportMetric(float64(size), "file-bytes")
		})
	}
}

func BenchmarkDecodeSummary(b *testing.B) {
	data := must(pproffmt.EncodeReport(busyReport(1000)))
	b.ReportAllocs()
	for b.Loop() {
		must(pproffmt.DecodeSummary(bytes.NewReader(data)))
	}
}
