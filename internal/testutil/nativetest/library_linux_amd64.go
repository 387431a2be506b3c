package nativetest

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

extern long nativetestCallback(long);

static inline uintptr_t open_library(const char *path) { return (uintptr_t)dlopen(path, RTLD_NOW); }
static inline void close_library(uintptr_t library) { dlclose((void *)library); }
static inline void *find(uintptr_t library, const char *name) { return dlsym((void *)library, name); }
static inline long call(void *function, long arg) { return ((long (*)(long))function)(arg); }
*/
import "C"

import (
	"fmt"
	"runtime/cgo"
	"unsafe"
)

// Supported reports whether this build can load libraries.
const Supported = true

// Open loads a library.
func Open(path string) (*Library, error) {
	text := C.CString(path)
	defer C.free(unsafe.Pointer(text))
	handle := C.open_library(text)
	if handle == 0 {
		return nil, fmt.Errorf("cannot load %s", path)
	}
	return &Library{path, uintptr(handle)}, nil
}

// Close unloads the library.
func (l *Library) Close() { C.close_library(C.uintptr_t(l.handle)) }

// Call calls a function of the library.
func (l *Library) Call(name string, arg int64) int64 {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	function := C.find(C.uintptr_t(l.handle), text)
	if function == nil {
		panic("no function " + name + " in " + l.Path)
	}
	return int64(C.call(function, C.long(arg)))
}

// CallBack calls a function of the library, which passes its argument to
// nativetestCallback to run f.
func (l *Library) CallBack(name string, f func()) int64 {
	handle := cgo.NewHandle(f)
	defer handle.Delete()
	return l.Call(name, int64(handle))
}

//export nativetestCallback
func nativetestCallback(handle C.long) C.long {
	cgo.Handle(handle).Value().(func())()
	return 0
}
