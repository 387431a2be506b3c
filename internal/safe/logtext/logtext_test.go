package logtext

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/big"
	"net"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

type secret string

func (secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "***") }

type order struct {
	ID     int
	Key    secret
	Wait   time.Duration
	Next   *order
	labels map[string]any
}

func TestSmallValuesReadAsInFmt(t *testing.T) {
	o := &order{ID: 7, Key: "hunter2", Wait: time.Second, labels: map[string]any{"b": nil, "a": []int{1}}}
	for _, value := range []any{
		nil, o, *o, []*order{o, nil}, &o.ID, []byte("hi"), [2]bool{}, map[int]string{10: "x", 9: "y"}, map[uint8]float32{2: 0.1, 1: 2}, complex(1, 2),
		io.EOF, errors.Join(io.EOF, io.EOF), net.IPv4(127, 0, 0, 1), &url.URL{Path: "/x"}, (*url.URL)(nil), big.NewInt(5), secret("hunter2"), make(chan int),
	} {
		if got, want := show(slog.AnyValue(value)), fmt.Sprint(value); got != want {
			t.Errorf("%T reads %q, want %q", value, got, want)
		}
	}
}

// endless is a group of itself, twice, under no key.
type endless struct{}

func (e endless) LogValue() slog.Value { return slog.GroupValue(slog.Any("", e), slog.Any("", e)) }

type panicking struct{}

func (panicking) String() string { panic("boom") }

func TestWorkIsBoundedForAnyValue(t *testing.T) {
	const many = 1 << 20
	cyclicMap, cyclicSlice, wide := map[string]any{}, make([]any, 2), map[int]int{}
	cyclicMap["a"], cyclicMap["b"], cyclicSlice[0], cyclicSlice[1] = cyclicMap, cyclicMap, cyclicSlice, cyclicSlice
	for i := range many / 8 {
		wide[i] = i
	}
	text := strings.Repeat("x", 8*many)
	for name, c := range map[string]struct {
		attr  slog.Attr
		start string
	}{
		"cyclic map":    {slog.Any("v", cyclicMap), `v="map[a:map[a:`},
		"cyclic slice":  {slog.Any("v", &cyclicSlice), `v="&[[[`},
		"endless group": {slog.Any("v", endless{}), ""},
		"empty members": {slog.Attr{Key: "v", Value: slog.GroupValue(make([]slog.Attr, many/8)...)}, ""},
		"bytes":         {slog.Any("v", make([]byte, many)), `v="[0 0 0`},
		"no bytes":      {slog.Any("v", make([][0]struct{}, 1000*many)), `v="[[] []`},
		"map":           {slog.Any("v", wide), `v="map[`},
		"string":        {slog.Any("v", []string{text}), "v=[xxx"},
		"key":           {slog.Group(text, text, 1), "xxx"},
		"error":         {slog.Any("v", errors.New(text)), "v=xxx"},
		"joined errors": {slog.Any("v", errors.Join(slices.Repeat([]error{io.EOF}, many)...)), `v="<large *errors.joinError>"`},
		"buffer":        {slog.Any("v", bytes.NewBufferString(text)), `v="<large *bytes.Buffer>"`},
		"number":        {slog.Any("v", new(big.Int).Lsh(big.NewInt(1), 8*many)), `v="<large *big.Int>"`},
		"panic":         {slog.Any("v", panicking{}), `v="<panic: boom>"`},
	} {
		var attrs Attrs
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		attrs.Add("", c.attr)
		runtime.ReadMemStats(&after)
		if got, spent := attrs.String(), after.TotalAlloc-before.TotalAlloc; len(got) > Limit || !strings.HasPrefix(got, c.start) || spent > 256<<10 {
			t.Errorf("%s: allocated %d bytes for %d of text: %.60s", name, spent, len(got), got)
		}
	}
}
