package otel

import (
	"context"
	"testing"

	"go.opentelemetry.io/otel"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
)

func collect(t *testing.T, reader sdkmetric.Reader) (counters, gauges map[string]float64) {
	var collected metricdata.ResourceMetrics
	if err := reader.Collect(t.Context(), &collected); err != nil {
		t.Fatal(err)
	}
	counters, gauges = map[string]float64{}, map[string]float64{}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			switch data := m.Data.(type) {
			case metricdata.Sum[float64]:
				counters[m.Name] = data.DataPoints[0].Value
			case metricdata.Gauge[float64]:
				gauges[m.Name] = data.DataPoints[0].Value
			}
		}
	}
	return counters, gauges
}

func expectStatusAsMetrics(t *testing.T, rig *proftest.Rig, reader sdkmetric.Reader) {
	rig.Profile(func(context.Context) { dawdle() })
	var before, after struct{ Figures map[string]float64 }
	rig.JSON("/status?format=json", &before)
	counters, gauges := collect(t, reader)
	rig.JSON("/status?format=json", &after)
	for name, least := range before.Figures {
		count, isCounter := counters["tailprof."+name]
		if _, isGauge := gauges["tailprof."+name]; isCounter == isGauge {
			t.Errorf("%s is not one metric", name)
		}
		if isCounter && (count < least || count > after.Figures[name]) {
			t.Errorf("%s is %v, while /status went from %v to %v", name, count, least, after.Figures[name])
		}
	}
	if counters["tailprof.ticks"] == 0 {
		t.Errorf("no ticks among %v", counters)
	}

	if err := rig.Close(); err != nil {
		t.Fatal(err)
	}
	if counters, gauges = collect(t, reader); len(counters)+len(gauges) > 0 {
		t.Errorf("a closed profiler reports %v and %v", counters, gauges)
	}
}

func TestStatusFiguresAreMetricsOfTheGivenProvider(t *testing.T) {
	reader := sdkmetric.NewManualReader()
	rig := proftest.Start(t, tailprof.Config{SLA: sla, MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))})
	expectStatusAsMetrics(t, rig, reader)
}

// The global provider can be set only once, so repeats of the test share it.
var (
	globalReader   = sdkmetric.NewManualReader()
	globalProvider = sdkmetric.NewMeterProvider(sdkmetric.WithReader(globalReader))
)

func TestStatusFiguresAreMetricsOfAGlobalProviderThatIsSetLater(t *testing.T) {
	rig := proftest.Start(t, tailprof.Config{SLA: sla})
	otel.SetMeterProvider(globalProvider)
	expectStatusAsMetrics(t, rig, globalReader)
}
