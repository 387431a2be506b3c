package reporttest

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"os"
	"path"
	"reflect"
	"strings"

	"github.com/tailprof/tailprof/report"
)

// A recorded value is gzipped JSON. Each stack stands once, in Stacks, and the
// value has in its place one frame whose Line is the index.
type recorded[T any] struct {
	Frames []*report.Frame
	Stacks [][]int
	Value  *T
}

// Save writes a value, such as an observation, to a file.
func Save[T any](name string, value *T) error {
	// Through JSON for a copy, whose stacks may be changed.
	file := recorded[T]{Value: new(T)}
	data, err := json.Marshal(value)
	if err = errors.Join(err, json.Unmarshal(data, file.Value)); err != nil {
		return err
	}
	frames, stacks := map[report.Frame]int{}, map[string]int{}
	mapStacks(reflect.ValueOf(file.Value), func(s report.Stack) report.Stack {
		var numbers []int
		for _, f := range s {
			if _, known := frames[*f]; !known {
				frames[*f], file.Frames = len(file.Frames), append(file.Frames, withoutFolders(*f))
			}
			numbers = append(numbers, frames[*f])
		}
		key, _ := json.Marshal(numbers)
		if _, known := stacks[string(key)]; !known {
			stacks[string(key)], file.Stacks = len(file.Stacks), append(file.Stacks, numbers)
		}
		return report.Stack{{Line: stacks[string(key)]}}
	})
	out, err := os.Create(name)
	if err != nil {
		return err
	}
	zip := gzip.NewWriter(out)
	return errors.Join(json.NewEncoder(zip).Encode(file), zip.Close(), out.Close())
}

// withoutFolders leaves of a frame's paths what does not depend on the machine.
func withoutFolders(f report.Frame) *report.Frame {
	kept := strings.LastIndexByte(f.File, '/')
	if version := strings.Index(f.File, "@v"); version >= 0 {
		kept = strings.LastIndexByte(f.File[:version], '/')
	}
	if f.File = f.File[kept+1:]; f.Module != "" {
		f.Module = path.Base(f.Module)
	}
	return &f
}

// Load reads what Save wrote.
func Load[T any](name string) (*T, error) {
	in, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	zip, err := gzip.NewReader(in)
	if err != nil {
		return nil, err
	}
	var file recorded[T]
	if err := json.NewDecoder(zip).Decode(&file); err != nil {
		return nil, err
	}
	stacks := make([]report.Stack, len(file.Stacks))
	for i, numbers := range file.Stacks {
		for _, n := range numbers {
			stacks[i] = append(stacks[i], file.Frames[n])
		}
	}
	mapStacks(reflect.ValueOf(file.Value), func(s report.Stack) report.Stack { return stacks[s[0].Line] })
	return file.Value, nil
}

func mapStacks(v reflect.Value, change func(report.Stack) report.Stack) {
	switch {
	case v.Type() == reflect.TypeFor[report.Stack]():
		if v.Len() > 0 {
			v.Set(reflect.ValueOf(change(v.Interface().(report.Stack))))
		}
	case v.Kind() == reflect.Pointer && !v.IsNil():
		mapStacks(v.Elem(), change)
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			mapStacks(v.Index(i), change)
		}
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				mapStacks(v.Field(i), change)
			}
		}
	}
}
