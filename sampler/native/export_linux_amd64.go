package native

// #include <stdint.h>
import "C"

import (
	"golang.org/x/sys/unix"

	"github.com/tailprof/tailprof/internal/safe"
)

// tailprof_move_thread is what tailprof.h calls. Copies of that header are
// compiled into users' libraries, so its name and signature never change.
//
//export tailprof_move_thread
func tailprof_move_thread(handle C.uint64_t) (attached C.int) {
	_ = safe.Call(func() error {
		if handles.move(unix.Gettid(), Handle(handle)) {
			attached = 1
		}
		return nil
	})
	return attached
}
