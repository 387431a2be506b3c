package otlp

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	collectorpb "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	profilespb "go.opentelemetry.io/proto/slim/otlp/profiles/v1development"
	resourcepb "go.opentelemetry.io/proto/slim/otlp/resource/v1"

	"github.com/tailprof/tailprof/report"
)

const modulePath = "github.com/tailprof/tailprof/sink/otlp"

// encode makes an export of the request's critical path, so that the samples add
// up to its duration.
func encode(r *report.Report, resourceAttributes map[string]string) *collectorpb.ExportProfilesServiceRequest {
	d := newDictionary()
	wall := &profilespb.ValueType{TypeStrindex: d.text("wall"), UnitStrindex: d.text("nanoseconds")}
	id := sha256.Sum256([]byte(r.Instance + r.ID))
	profile := &profilespb.Profile{
		ProfileId:    id[:16],
		SampleType:   wall,
		PeriodType:   wall,
		Period:       int64(r.TickGap),
		TimeUnixNano: uint64(r.Start.UnixNano()),
		DurationNano: uint64(r.Duration),
		AttributeIndices: d.attributes(
			"tailprof.profile.id", r.ID,
			"tailprof.request.name", r.Name,
			"tailprof.request.status", r.Status,
			"tailprof.group", r.Group,
			"tailprof.verdict", r.Verdict,
			"tailprof.cause", r.Cause,
			"tailprof.culprit", r.Culprit,
		),
	}
	if r.CulpritProbable {
		yes := &commonpb.AnyValue{Value: &commonpb.AnyValue_BoolValue{BoolValue: true}}
		profile.AttributeIndices = append(profile.AttributeIndices, d.attribute("tailprof.culprit.probable", yes))
	}
	for _, s := range r.Profile(report.CriticalView).Samples {
		profile.Samples = append(profile.Samples, &profilespb.Sample{
			StackIndex:       d.stack(s.Stack),
			LinkIndex:        d.links.index(link(r.TraceID, r.SpanID)),
			AttributeIndices: d.attributes("tailprof.state", string(s.State), "tailprof.phase", s.Phase),
			Values:           []int64{s.Value},
		})
	}
	return &collectorpb.ExportProfilesServiceRequest{
		ResourceProfiles: []*profilespb.ResourceProfiles{{
			Resource: resource(r, resourceAttributes),
			ScopeProfiles: []*profilespb.ScopeProfiles{{
				Scope:    &commonpb.InstrumentationScope{Name: modulePath, Version: version()},
				Profiles: []*profilespb.Profile{profile},
			}},
		}},
		Dictionary: d.message(),
	}
}

// link has ids of full length, as strict receivers want; a missing one is all zeros.
func link(traceID, spanID string) *profilespb.Link {
	decode := func(text string, size int) []byte {
		if id, err := hex.DecodeString(text); err == nil && len(id) == size {
			return id
		}
		return make([]byte, size)
	}
	return &profilespb.Link{TraceId: decode(traceID, 16), SpanId: decode(spanID, 8)}
}

// resource prefers the environment's attributes, which the service's spans have
// too. But a service's name stands, unless it is only that of the program.
func resource(r *report.Report, fromEnvironment map[string]string) *resourcepb.Resource {
	all := map[string]string{
		"service.instance.id": r.Instance, "service.version": r.Build, "host.name": r.Host,
	}
	maps.Copy(all, fromEnvironment)
	if program := strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe"); all["service.name"] == "" || r.Service != program {
		all["service.name"] = r.Service
	}
	res := &resourcepb.Resource{}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if all[key] != "" {
			res.Attributes = append(res.Attributes, &commonpb.KeyValue{Key: valid(key), Value: stringValue(all[key])})
		}
	}
	return res
}

// version is this module's, if the binary knows it.
var version = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range info.Deps {
			if m.Path == modulePath && m.Replace == nil {
				return m.Version
			}
		}
	}
	return ""
})
