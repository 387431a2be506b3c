package label

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"runtime/pprof"
	"unsafe"

	"github.com/tailprof/tailprof/internal/safe"
)

// keySpy learns the key that it is asked for.
type keySpy struct {
	context.Context
	key any
}

func (s *keySpy) Value(key any) any {
	s.key = key
	return nil
}

func selfTest() error {
	if errNotLinked != nil {
		return errNotLinked
	}
	result := make(chan error)
	// On a goroutine of its own, since it changes labels.
	go func() { result <- safe.Call(checkRuntime) }()
	if err := <-result; err != nil {
		return fmt.Errorf("the self-test failed on %s: %w", runtime.Version(), err)
	}
	return nil
}

func checkRuntime() error {
	spy := &keySpy{Context: context.Background()}
	host := pprof.WithLabels(spy, pprof.Labels("host", "kept"))
	value := host.Value(spy.key)
	if value == nil || !isLabelSet(reflect.TypeOf(value)) {
		return errors.New("labels have an unknown layout")
	}
	labelsKey, labelsType = spy.key, (*eface)(unsafe.Pointer(&value)).typ

	pprof.SetGoroutineLabels(host)
	if getLabels() != dataOf(value) {
		return errors.New("a goroutine's labels are not its context's")
	}
	m := &Marker{key: "tailprof_selftest"}
	mark := m.markFast(context.Background())
	if kept, _ := pprof.Label(&mark, "host"); kept != "kept" {
		return errors.New("runtime/pprof cannot read a mark")
	}
	pprof.SetGoroutineLabels(pprof.WithLabels(&mark, pprof.Labels("nested", "too")))
	if findToken(uintptr(getLabels()), m.key) != mark.token {
		return errors.New("a mark does not survive nesting")
	}
	return nil
}

// isLabelSet reports whether t points to a wrapped slice of pairs of strings.
func isLabelSet(t reflect.Type) bool {
	if t.Kind() != reflect.Pointer {
		return false
	}
	t = t.Elem()
	for t.Kind() == reflect.Struct && t.NumField() == 1 {
		t = t.Field(0).Type
	}
	if t.Kind() != reflect.Slice {
		return false
	}
	t = t.Elem()
	return t.Kind() == reflect.Struct && t.NumField() == 2 &&
		t.Field(0).Type.Kind() == reflect.String && t.Field(1).Type.Kind() == reflect.String
}
