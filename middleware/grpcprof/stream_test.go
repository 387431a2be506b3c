package grpcprof_test

import (
	"errors"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/internal/testutil/grpctest"
	"github.com/tailprof/tailprof/internal/testutil/proftest"
	"github.com/tailprof/tailprof/middleware/grpcprof"
	"github.com/tailprof/tailprof/report"
)

func send(stream grpc.ServerStream) error { return stream.SendMsg(new(pb.StreamingOutputCallResponse)) }

// drain reads a stream to its end, and returns the number of its messages.
func drain(t *testing.T, stream grpc.ClientStream) (messages int) {
	t.Helper()
	for ; ; messages++ {
		err := stream.RecvMsg(new(pb.StreamingOutputCallResponse))
		if errors.Is(err, io.EOF) {
			return messages
		}
		must(t, err)
	}
}

func openStream(t *testing.T, client grpctest.Client, method string) (stream grpc.ClientStream) {
	var err error
	if method == duplex {
		stream, err = client.FullDuplexCall(t.Context())
	} else {
		stream, err = client.StreamingOutputCall(t.Context(), new(pb.StreamingOutputCallRequest))
	}
	must(t, err)
	return stream
}

func ticks(rig *proftest.Rig) float64 {
	var status struct{ Figures map[string]float64 }
	rig.JSON("/status?format=json", &status)
	return status.Figures["ticks"]
}

func TestAnOpenStreamIsNotSlowAndIsNotSampled(t *testing.T) {
	type release = <-chan struct{}
	for _, c := range []struct {
		name, method string
		handler      func(grpc.ServerStream, release) error
	}{
		{"it has sent a message", serverStream, func(s grpc.ServerStream, done release) error {
			defer poll(done)
			return send(s)
		}},
		{"it has sent its header", duplex, func(s grpc.ServerStream, done release) error {
			defer poll(done)
			return s.SendHeader(nil)
		}},
		{"it waits for the client", duplex, func(s grpc.ServerStream, _ release) error {
			_ = s.RecvMsg(new(pb.StreamingOutputCallRequest))
			return nil
		}},
		{"it waits for its first event", serverStream, func(_ grpc.ServerStream, done release) error {
			var watchers sync.WaitGroup
			watchers.Go(func() { <-done })
			watchers.Wait()
			return nil
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			const threshold = 500 * time.Millisecond
			entered, done := make(chan struct{}), make(chan struct{})
			handler := func(s grpc.ServerStream) error { close(entered); return c.handler(s, done) }
			rig, client := start(t, tailprof.Config{SLA: 2 * threshold}, grpctest.Service{ServerStream: handler, Duplex: handler})
			stream := openStream(t, client, c.method)
			<-entered
			awaitIdle(t, rig)
			before := ticks(rig)
			time.Sleep(threshold + slow)
			if taken := ticks(rig) - before; taken > 1 { // one may have been under way
				t.Errorf("%v ticks were taken", taken)
			}
			close(done)
			must(t, stream.CloseSend())
			drain(t, stream)
			if saved := rig.List("/"); len(saved) > 0 {
				t.Errorf("saved %+v", saved)
			}
			if left := rig.Figure("silent_streams"); (left == 1) != strings.Contains(c.name, "first event") {
				t.Errorf("%v streams are counted as silent", left)
			}
		})
	}
}

// poll waits in a way that stacks cannot tell from work.
func poll(done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		default:
			time.Sleep(10 * time.Millisecond)
		}
	}
}

func TestASlowStartBeforeAStreamOpensIsCaptured(t *testing.T) {
	for _, c := range []struct {
		name, method string
		open         func(grpc.ServerStream)
	}{
		{"by sending", serverStream, func(s grpc.ServerStream) { _ = send(s) }},
		{"by receiving", duplex, func(s grpc.ServerStream) { _ = s.RecvMsg(new(pb.StreamingOutputCallRequest)) }},
		{"by falling silent", serverStream, func(grpc.ServerStream) {}},
	} {
		t.Run(c.name, func(t *testing.T) {
			rig := proftest.Start(t, tailprof.Config{SLA: sla})
			handler := func(s grpc.ServerStream) error {
				linger(rig)
				c.open(s)
				<-s.Context().Done()
				return nil
			}
			client := grpctest.Start(t, grpctest.Service{ServerStream: handler, Duplex: handler}, grpcprof.ServerOptions(rig.Profiler)...)
			openStream(t, client, c.method)
			if r := rig.Next(); r.Name != c.method || r.State != report.Done || r.Status != "streaming" || !strings.Contains(r.Verdict, "dawdle") {
				t.Errorf("got %+v", r.Summary)
			}
		})
	}
}

func TestAStreamThatIsOptedInIsJudgedToItsEnd(t *testing.T) {
	handler := func(s grpc.ServerStream) error { return errors.Join(send(s), dawdle(s.Context()), send(s)) }
	rig, client := start(t, tailprof.Config{SLA: sla}, grpctest.Service{ServerStream: handler, Duplex: handler},
		grpcprof.WithStream(serverStream), grpcprof.WithStream(duplex))
	for _, method := range []string{serverStream, duplex} {
		if messages := drain(t, openStream(t, client, method)); messages != 2 {
			t.Errorf("%s: %d messages", method, messages)
		}
		if r := rig.Next(); r.Name != method || r.Status != "OK" || r.Duration < slow {
			t.Errorf("%s: got %+v", method, r.Summary)
		}
	}
}

func TestASlowStreamThatNoSampleSawIsStillJudged(t *testing.T) {
	handler := func(s grpc.ServerStream) error { time.Sleep(3 * slow); return send(s) }
	rig, client := start(t, tailprof.Config{SLA: sla, CPUBudget: 1e-6, Timeline: tailprof.TimelineOff}, grpctest.Service{ServerStream: handler})
	for range 3 { // the first spends the budget
		drain(t, openStream(t, client, serverStream))
	}
	if got := rig.Figure("slow_requests"); got != 3 {
		t.Errorf("%v of 3 were slow", got)
	}
}
