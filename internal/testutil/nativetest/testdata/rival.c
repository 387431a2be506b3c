// A library that wants glibc's signal too. Like libcap's psx, it puts its handler
// first whenever it is called, and forwards to the one that it found there.
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct action {
	void (*handler)(int, siginfo_t *, void *);
	unsigned long flags;
	void *restorer;
	uint64_t mask;
} found;

static void handle(int signal, siginfo_t *info, void *context) { found.handler(signal, info, context); }

long take_signal(long signal) {
	struct action now;
	syscall(SYS_rt_sigaction, signal, NULL, &now, sizeof now.mask);
	if (now.handler == handle) {
		return 0;
	}
	found = now;
	now.handler = handle;
	syscall(SYS_rt_sigaction, signal, &now, NULL, sizeof now.mask);
	return 1;
}
