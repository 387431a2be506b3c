package label

import (
	"context"
	"math/rand/v2"
	"runtime"
	"testing"
	"unsafe"
)

func TestFastPathIsUsedWhereLinked(t *testing.T) {
	if Fast() != (errNotLinked == nil) {
		t.Fatal(WhyNotFast())
	}
	if G() != 0 && idOffset() == 0 {
		t.Error("the goroutine id's offset was not found")
	}
	if got, want := GoroutineID(), printedID(); got != want || got == 0 {
		t.Errorf("goroutine id %d, want %d", got, want)
	}
}

func TestForeignLabelPointersAreSurvived(t *testing.T) {
	if !Fast() {
		t.Skip("only the fast path reads label pointers itself")
	}
	m := NewMarker()
	defer m.Release()
	defer setLabels(getLabels())
	random := rand.New(rand.NewPCG(1, 2))
	text := []byte("not a label at all, but readable memory of some length...........")
	for range 300 {
		foreign := &[4]uintptr{uintptr(random.Uint64()) >> random.IntN(64), uintptr(random.IntN(3)), 4}
		if random.IntN(3) == 0 {
			foreign[0] = uintptr(unsafe.Pointer(&text[0]))
		}
		setLabels(unsafe.Pointer(foreign))
		mark := m.Mark(context.Background())
		mark.Apply(context.Background()).Restore()
		if getLabels() != unsafe.Pointer(foreign) {
			t.Fatal("the foreign pointer was not put back")
		}
		if token := m.TokenAt(Pointer()); token != 0 {
			t.Fatalf("a foreign pointer reads as the mark %x", token)
		}
	}
	runtime.GC()
}
