// Package collectortest tests sink/otlp against the OpenTelemetry Collector's own
// receiver. It is a module so that no user's build resolves the Collector.
package collectortest

import (
	"context"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.opentelemetry.io/collector/receiver/xreceiver"

	// A service that exports traces links these types, which must not clash with ours.
	_ "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/sink"
	"github.com/tailprof/tailprof/sink/otlp"
)

// startCollector returns the receiver's URL.
func startCollector(t *testing.T, consume xconsumer.ConsumeProfilesFunc) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	address := free.Addr().String()
	must(free.Close())

	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig()
	must(confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": address}).Unmarshal(config))
	consumer, err := xconsumer.NewProfiles(consume)
	must(err)
	receiver, err := factory.CreateProfiles(t.Context(), receivertest.NewNopSettings(factory.Type()), config, consumer)
	must(err)
	must(receiver.Start(t.Context(), componenttest.NewNopHost()))
	t.Cleanup(func() { must(receiver.Shutdown(context.Background())) })
	return "http://" + address
}

func slowHandler(http.ResponseWriter, *http.Request) { time.Sleep(500 * time.Millisecond) }

func TestLinkedSamplesAddUpToTheDuration(t *testing.T) {
	const traceID, spanID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	t.Setenv("OTEL_EXPORTER_OTLP_PROFILES_COMPRESSION", "gzip")
	received := make(chan pprofile.Profiles, 1)
	exporter, err := otlp.New(otlp.Config{Endpoint: startCollector(t, func(_ context.Context, p pprofile.Profiles) error {
		received <- p
		return nil
	})})
	if err != nil {
		t.Fatal(err)
	}
	rig := proftest.Start(t, tailprof.Config{Service: "shop", SLA: 100 * time.Millisecond, Sinks: []sink.Sink{exporter}})
	proftest.Get(t, rig.Serve(http.HandlerFunc(slowHandler)), "traceparent", "00-"+traceID+"-"+spanID+"-01")
	rep := rig.Next()

	var export pprofile.Profiles
	select {
	case export = <-received:
	case <-time.After(proftest.Patience):
		t.Fatalf("nothing arrived: %s", rig.Log())
	}
	d, resource := export.Dictionary(), export.ResourceProfiles().At(0)
	if name, _ := resource.Resource().Attributes().Get("service.name"); name.AsString() != "shop" {
		t.Errorf("the service is %q", name.AsString())
	}
	profile := resource.ScopeProfiles().At(0).Profiles().At(0)
	var verdict string
	for _, i := range profile.AttributeIndices().All() {
		if a := d.AttributeTable().At(int(i)); d.StringTable().At(int(a.KeyStrindex())) == "tailprof.verdict" {
			verdict = a.Value().AsString()
		}
	}
	if verdict == "" || verdict != rep.Verdict {
		t.Errorf("the verdict is %q, want %q", verdict, rep.Verdict)
	}
	var linked, inHandler time.Duration
	for _, s := range profile.Samples().All() {
		value := time.Duration(s.Values().At(0))
		if link := d.LinkTable().At(int(s.LinkIndex())); link.TraceID().String() == traceID && link.SpanID().String() == spanID {
			linked += value
		}
		if strings.Contains(functions(d, s), ".slowHandler;") {
			inHandler += value
		}
	}
	if linked != rep.Duration || time.Duration(profile.DurationNano()) != rep.Duration || inHandler == 0 {
		t.Errorf("%v linked, %v in the handler, of a profile of %d ns; the request took %v", linked, inHandler, profile.DurationNano(), rep.Duration)
	}
}

func functions(d pprofile.ProfilesDictionary, s pprofile.Sample) string {
	var names strings.Builder
	for _, i := range d.StackTable().At(int(s.StackIndex())).LocationIndices().All() {
		for _, line := range d.LocationTable().At(int(i)).Lines().All() {
			names.WriteString(d.StringTable().At(int(d.FunctionTable().At(int(line.FunctionIndex())).NameStrindex())) + ";")
		}
	}
	return names.String()
}
