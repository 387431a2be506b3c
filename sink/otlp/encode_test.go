package otlp_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	profilespb "go.opentelemetry.io/proto/slim/otlp/profiles/v1development"
	"google.golang.org/protobuf/proto"

	"github.com/tailprof/tailprof/report"
	"github.com/tailprof/tailprof/sink"
	"github.com/tailprof/tailprof/sink/otlp"
)

// reader spells an export out, and notes which entries of the dictionary it used.
type reader struct {
	*profilespb.ProfilesDictionary
	used map[string]bool
}

func entry[T any](r reader, table []T, i int32) T {
	r.used[fmt.Sprintf("%T %d", table, i)] = true
	return table[i]
}

func (r reader) text(i int32) string { return entry(r, r.StringTable, i) }

func spell(v *commonpb.AnyValue) string {
	if v.GetBoolValue() {
		return "true"
	}
	return v.GetStringValue()
}

func (r reader) attributes(indices []int32) (all []string) {
	for _, i := range indices {
		a := entry(r, r.AttributeTable, i)
		all = append(all, r.text(a.KeyStrindex)+"="+spell(a.Value))
	}
	return all
}

func (r reader) sample(s *profilespb.Sample) string {
	link := entry(r, r.LinkTable, s.LinkIndex)
	text := fmt.Sprintf("%v %x/%x %v", s.Values, link.TraceId, link.SpanId, r.attributes(s.AttributeIndices))
	for _, i := range entry(r, r.StackTable, s.StackIndex).LocationIndices {
		location := entry(r, r.LocationTable, i)
		text += fmt.Sprint("\n  ", r.attributes(location.AttributeIndices))
		if m := entry(r, r.MappingTable, location.MappingIndex); location.MappingIndex != 0 {
			text += fmt.Sprintf(" %s+%#x %v", r.text(m.FilenameStrindex), location.Address, r.attributes(m.AttributeIndices))
		}
		for _, line := range location.Lines {
			f := entry(r, r.FunctionTable, line.FunctionIndex)
			text += fmt.Sprintf(" %s %s:%d", r.text(f.NameStrindex), r.text(f.FilenameStrindex), line.Line)
		}
	}
	return text
}

// checkTable holds a table to the schema's rules.
func checkTable[T any](t *testing.T, r reader, table []T, zero T, equal func(a, b T) bool) {
	t.Helper()
	if len(table) == 0 || !equal(table[0], zero) {
		t.Errorf("%T does not begin with the zero value", table)
	}
	for i := 1; i < len(table); i++ {
		if !r.used[fmt.Sprintf("%T %d", table, i)] {
			t.Errorf("%T has an unused entry: %v", table, table[i])
		}
		if slices.ContainsFunc(table[:i], func(e T) bool { return equal(e, table[i]) }) {
			t.Errorf("%T has an entry twice: %v", table, table[i])
		}
	}
}

func same[M proto.Message](a, b M) bool { return proto.Equal(a, b) }

// exported sends a report, checks the dictionary, and returns the export as text.
func exported(t *testing.T, rep *report.Report) string {
	t.Helper()
	server := startReceiver(t)
	if err := newSink(t, otlp.Config{Endpoint: server.URL}).Save(t.Context(), sink.Capture{Report: rep}); err != nil {
		t.Fatal(err)
	}
	export := server.got(t, 1)[0].export
	r := reader{export.Dictionary, map[string]bool{}}
	var lines []string
	for _, a := range export.ResourceProfiles[0].Resource.Attributes {
		lines = append(lines, a.Key+"="+spell(a.Value))
	}
	p := export.ResourceProfiles[0].ScopeProfiles[0].Profiles[0]
	lines = append(lines, fmt.Sprintf("%s in %s from %d for %d, id of %d bytes",
		r.text(p.SampleType.TypeStrindex), r.text(p.SampleType.UnitStrindex), p.TimeUnixNano, p.DurationNano, len(p.ProfileId)))
	lines = append(lines, r.attributes(p.AttributeIndices)...)
	for _, s := range p.Samples {
		lines = append(lines, r.sample(s))
	}
	checkTable(t, r, r.StringTable, "", func(a, b string) bool { return a == b })
	checkTable(t, r, r.AttributeTable, &profilespb.KeyValueAndUnit{}, same)
	checkTable(t, r, r.LinkTable, &profilespb.Link{TraceId: make([]byte, 16), SpanId: make([]byte, 8)}, same)
	checkTable(t, r, r.MappingTable, &profilespb.Mapping{}, same)
	checkTable(t, r, r.FunctionTable, &profilespb.Function{}, same)
	checkTable(t, r, r.LocationTable, &profilespb.Location{}, same)
	checkTable(t, r, r.StackTable, &profilespb.Stack{}, same)
	return strings.Join(lines, "\n")
}

func TestExport(t *testing.T) {
	t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "service.name=other, k8s.pod.name=shop%2C1")
	const want = `k8s.pod.name=shop,1
service.instance.id=one
service.name=shop
wall in nanoseconds from 1700000000000000000 for 3000000000, id of 16 bytes
tailprof.profile.id=00000000000000a1
tailprof.request.name=GET /caf�
tailprof.verdict=2.0 s of 3.0 s waiting for a mutex
tailprof.culprit=GET /export
tailprof.culprit.probable=true
[2000000000] 4bf92f3577b34da6a3ce929d0e0e4736/00f067aa0ba902b7 [tailprof.state=blocked]
  [profile.frame.type=go] sync.(*Mutex).Lock mutex.go:46
  [profile.frame.type=go] shop.total shop.go:20 shop.checkout shop.go:10
[1000000000] 4bf92f3577b34da6a3ce929d0e0e4736/00f067aa0ba902b7 [tailprof.state=syscall tailprof.phase=zip]
  [profile.frame.type=native] /lib/libz.so+0x1234 [process.executable.build_id.gnu=abcd]
  [profile.frame.type=go] shop.checkout shop.go:10`
	if got := exported(t, checkout()); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestRequestWithoutATraceIsNotLinked(t *testing.T) {
	rep := checkout()
	rep.TraceID, rep.SpanID = "", ""
	if got := exported(t, rep); strings.Count(got, strings.Repeat("0", 32)+"/"+strings.Repeat("0", 16)) != 2 {
		t.Error(got)
	}
}

func TestOversizedProfileIsNotSent(t *testing.T) {
	server, rep := startReceiver(t), checkout()
	rep.Verdict = strings.Repeat("x", 20<<20)
	err := newSink(t, otlp.Config{Endpoint: server.URL}).Save(t.Context(), sink.Capture{Report: rep})
	wantError(t, err, "the limit is")
	server.got(t, 0)
}

func TestUnnamedServiceTakesTheNameOfItsSpans(t *testing.T) {
	t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "service.name=checkout")
	rep := checkout()
	rep.Service = "otlp.test"
	if got := exported(t, rep); !strings.Contains(got, "service.name=checkout\n") {
		t.Error(got)
	}
}
