package otlp

import (
	"math"
	"slices"
	"strings"

	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	profilespb "go.opentelemetry.io/proto/slim/otlp/profiles/v1development"
	"google.golang.org/protobuf/proto"

	"github.com/tailprof/tailprof/report"
)

// dictionary is the tables of one export. By the schema's rules each begins with
// its zero value, and has no entry twice and none that is unused.
type dictionary struct {
	texts     table[string]
	attrs     table[*profilespb.KeyValueAndUnit]
	links     table[*profilespb.Link]
	mappings  table[*profilespb.Mapping]
	functions table[*profilespb.Function]
	locations table[*profilespb.Location]
	stacks    table[*profilespb.Stack]
}

func newDictionary() *dictionary {
	return &dictionary{
		texts:     newTable("", func(s string) string { return s }),
		attrs:     newTable(&profilespb.KeyValueAndUnit{}, wire),
		links:     newTable(link("", ""), wire),
		mappings:  newTable(&profilespb.Mapping{}, wire),
		functions: newTable(&profilespb.Function{}, wire),
		locations: newTable(&profilespb.Location{}, wire),
		stacks:    newTable(&profilespb.Stack{}, wire),
	}
}

func (d *dictionary) message() *profilespb.ProfilesDictionary {
	return &profilespb.ProfilesDictionary{
		StringTable: d.texts.entries, AttributeTable: d.attrs.entries, LinkTable: d.links.entries,
		MappingTable: d.mappings.entries, FunctionTable: d.functions.entries,
		LocationTable: d.locations.entries, StackTable: d.stacks.entries,
	}
}

func (d *dictionary) text(s string) int32 { return d.texts.index(valid(s)) }

func (d *dictionary) attribute(key string, value *commonpb.AnyValue) int32 {
	return d.attrs.index(&profilespb.KeyValueAndUnit{KeyStrindex: d.text(key), Value: value})
}

// attributes takes keys and values in turn, and leaves out empty values.
func (d *dictionary) attributes(keysAndValues ...string) []int32 {
	var indices []int32
	for pair := range slices.Chunk(keysAndValues, 2) {
		if pair[1] != "" {
			indices = append(indices, d.attribute(pair[0], stringValue(pair[1])))
		}
	}
	return indices
}

// stack lists locations from the leaf. A frame shares one with those inlined into it.
func (d *dictionary) stack(s report.Stack) int32 {
	var (
		locations []int32
		lines     []*profilespb.Line
	)
	for i, f := range slices.Backward(s) {
		if f.Func != "" || f.File != "" {
			function := d.functions.index(&profilespb.Function{NameStrindex: d.text(f.Func), FilenameStrindex: d.text(f.File)})
			lines = append(lines, &profilespb.Line{FunctionIndex: function, Line: int64(f.Line)})
		}
		if !f.Inlined || i == 0 {
			locations, lines = append(locations, d.location(f, lines)), nil
		}
	}
	return d.stacks.index(&profilespb.Stack{LocationIndices: locations})
}

func (d *dictionary) location(f *report.Frame, lines []*profilespb.Line) int32 {
	location, frameType := &profilespb.Location{Lines: lines}, "go"
	if f.Module != "" {
		// The file is mapped at 0, so an address is an offset in it.
		frameType, location.Address = "native", f.Offset
		location.MappingIndex = d.mappings.index(&profilespb.Mapping{
			MemoryLimit: math.MaxInt64, FilenameStrindex: d.text(f.Module),
			AttributeIndices: d.attributes("process.executable.build_id.gnu", f.BuildID),
		})
	}
	location.AttributeIndices = d.attributes("profile.frame.type", frameType)
	return d.locations.index(location)
}

// table numbers values by their keys.
type table[T any] struct {
	entries []T
	indices map[string]int32
	key     func(T) string
}

func newTable[T any](zero T, key func(T) string) table[T] {
	return table[T]{entries: []T{zero}, indices: map[string]int32{key(zero): 0}, key: key}
}

func (t *table[T]) index(value T) int32 {
	key := t.key(value)
	i, ok := t.indices[key]
	if !ok {
		i = int32(len(t.entries))
		t.indices[key], t.entries = i, append(t.entries, value)
	}
	return i
}

// wire is a message's encoding. Only invalid text could make that fail.
func wire[M proto.Message](m M) string {
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	return string(data)
}

func stringValue(s string) *commonpb.AnyValue {
	return &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: valid(s)}}
}

// valid returns s as UTF-8, which protobuf requires.
func valid(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
