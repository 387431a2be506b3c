package native_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/tailprof/tailprof"
	"github.com/tailprof/tailprof/sampler/native"
)

func ExampleNew() {
	prof, err := tailprof.New(tailprof.Config{
		Native: native.New(native.Config{Blocklist: []string{"libc", "libgcc", "pthread", "vdso"}}),
	})
	if err != nil {
		log.Fatal(err)
	}
	defer prof.Close()
}

func ExampleAttachThread() {
	var decoderThread int // from gettid, as the C library reports it
	http.HandleFunc("/decode", func(_ http.ResponseWriter, r *http.Request) {
		detach, err := native.AttachThread(r.Context(), decoderThread)
		if err != nil {
			log.Print(err)
		}
		defer detach()
		// Hand the thread its work, and wait for it.
	})
}

func ExampleHandleOf() {
	// In a handler: C.encode(C.tailprof_handle(native.HandleOf(r.Context())), image)
	fmt.Println(native.HandleOf(context.Background()))
	// Output: 0
}
