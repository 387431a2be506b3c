// Workloads in C. Times are in microseconds.
#define _GNU_SOURCE
#include <alloca.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tailprof.h"

// A function keeps its frame if it is not inlined and makes no tail call.
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

long nativetestCallback(long handle);

static long now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}

static volatile long sink;

// These return the time that they took.
FRAME long compute(long micros) {
	long start = now();
	while (now() < start + micros) {
		for (int i = 0; i < 5000; i++) {
			sink += i;
		}
	}
	return now() - start;
}

FRAME long doze(long micros) {
	long start = now();
	usleep(micros);
	return now() - start;
}

static long computed, dozed;
FRAME long compute_then_doze(long micros) {
	computed = compute(micros);
	dozed = doze(micros);
	return 0;
}
long time_taken(long by_doze) { return by_doze ? dozed : computed; }

// The two innermost functions, for as long as a test wants. The wait is a
// system call made here, so that the C library's frames play no part.
static volatile int held;
long hold(long on) {
	held = on;
	return syscall(SYS_futex, &held, 1, 1 << 30, 0, 0, 0);
}

FRAME long spin(long unused) {
	while (held) {
		sink++;
	}
	return unused;
}

FRAME long block(long unused) {
	while (held) {
		syscall(SYS_futex, &held, 0, 1, 0, 0, 0);
	}
	return unused;
}

FRAME long fidget(long unused) {
	while (held) {
		doze(2000);
	}
	return unused;
}

static inline __attribute__((always_inline)) long inlined(long blocks) {
	return (blocks ? block(0) : spin(0)) + 1; // line of the inlined call
}

FRAME static long middle(long blocks) {
	volatile char room[200];
	room[0] = 1;
	return inlined(blocks) + room[0]; // line of the outer call
}

FRAME long outer(long blocks) { return middle(blocks); }

FRAME long with_alloca(long blocks) {
	volatile char *room = alloca(64 + (sink & 63));
	room[0] = 1;
	return (blocks ? block(0) : spin(0)) + room[0];
}

FRAME long above_alloca(long blocks) { return with_alloca(blocks); }

// Blocked, nothing has saved its frame pointer, and the stack holds a stale call.
FRAME long tip_alloca(long blocks) {
	doze(1);
	volatile char *room = alloca(512 + (sink & 63));
	room[0] = 1;
	while (held) {
		if (blocks) {
			syscall(SYS_futex, &held, 0, 1, 0, 0, 0);
		}
	}
	return room[0];
}

FRAME long realigned(long blocks) {
	volatile char aligned[64] __attribute__((aligned(64))), room[8 + (sink & 7)];
	aligned[0] = room[0] = 1;
	return outer(blocks) + aligned[0] + room[0];
}

FRAME static long recurse(long depth, long blocks) { return depth ? recurse(depth - 1, blocks) : outer(blocks); }
FRAME long deep(long blocks) { return recurse(500, blocks); }

static long handler_blocks;
FRAME static void on_signal(int signal) { sink = outer(handler_blocks) + signal; }
FRAME long in_handler(long blocks) {
	struct sigaction action = {.sa_handler = on_signal}, before;
	handler_blocks = blocks;
	sigaction(SIGUSR2, &action, &before);
	raise(SIGUSR2);
	return sigaction(SIGUSR2, &before, NULL);
}

FRAME long call_go(long handle) { return nativetestCallback(handle); }

// One thread at a time that C makes, on a small stack.
static pthread_t worker;
static sem_t started;
static long worker_id, worker_arg;
static long (*worker_body)(long);

FRAME static void *worker_main(void *unused) {
	(void)unused;
	pthread_setname_np(pthread_self(), "worker (1)");
	worker_id = syscall(SYS_gettid);
	sem_post(&started);
	return (void *)worker_body(worker_arg);
}

static long start(long (*body)(long), long arg) {
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 32 << 10);
	worker_body = body, worker_arg = arg;
	sem_init(&started, 0, 0);
	if (pthread_create(&worker, &small, worker_main, NULL) != 0 && pthread_create(&worker, NULL, worker_main, NULL) != 0) {
		abort(); // the race detector's thread-local data needs the larger stack
	}
	while (sem_wait(&started) != 0) {
	}
	return worker_id;
}

long join(long unused) {
	void *result;
	pthread_join(worker, &result);
	return (long)result + unused;
}

long start_outer(long blocks) { return start(outer, blocks); }

// count_interrupts makes blocking calls that SA_RESTART does not restart, with
// enough work between them for CPU timers to fire, and returns how many failed
// with EINTR. A negative count blocks all signals but within the calls.
FRAME static long count_interrupts(long calls) {
	sigset_t all, none, *mask = NULL;
	sigfillset(&all);
	sigemptyset(&none);
	block(0);
	if (calls < 0) {
		pthread_sigmask(SIG_BLOCK, &all, NULL);
		calls = -calls, mask = &none;
	}
	long interrupts = 0;
	for (long i = 0; i < calls; i++) {
		struct timespec brief = {0, 1000};
		compute(10);
		int result = i % 3 == 0 ? ppoll(NULL, 0, &brief, mask) : i % 3 == 1 ? nanosleep(&brief, NULL) : pselect(0, NULL, NULL, NULL, &brief, NULL);
		interrupts += result < 0 && errno == EINTR;
	}
	return interrupts;
}

long start_counting_interrupts(long calls) { return start(count_interrupts, calls); }

// As librdkafka starts its threads.
long start_masked(long blocks) {
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	long id = start(outer, blocks);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return id;
}

long attach_self(long handle) { return tailprof_attach(handle); }

long handler_of(long signal) {
	long action[4];
	syscall(SYS_rt_sigaction, signal, NULL, action, 8);
	return action[0];
}
