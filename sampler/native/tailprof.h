/*
 * Attaches a thread that C or C++ code started to a request that tailprof
 * profiles. Copy this file into your project.
 *
 * There is nothing to link. In a program without the Go package
 * github.com/tailprof/tailprof/sampler/native, and on platforms other than
 * Linux amd64, the functions do nothing.
 *
 * They call into Go, so do not use them in a signal handler or after fork.
 */
#ifndef TAILPROF_H
#define TAILPROF_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A request, from native.HandleOf in Go. It is safe to keep for ever; 0 is none. */
typedef uint64_t tailprof_handle;

#if defined(__linux__) && defined(__x86_64__)
int tailprof_move_thread(tailprof_handle request) __attribute__((weak, visibility("default")));
#endif

/*
 * Counts the calling thread as working for a request, instead of the one that
 * it was last attached to here. That lasts until tailprof_detach, the end of
 * the request or the exit of the thread. Returns 0 if the request has ended.
 */
static inline int tailprof_attach(tailprof_handle request) {
#if defined(__linux__) && defined(__x86_64__)
	return tailprof_move_thread ? tailprof_move_thread(request) : 0;
#else
	(void)request;
	return 0;
#endif
}

/* Ends what tailprof_attach began on the calling thread. */
static inline void tailprof_detach(void) { tailprof_attach(0); }

#ifdef __cplusplus
}
#endif

#endif
