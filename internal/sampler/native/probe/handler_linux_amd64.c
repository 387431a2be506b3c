//go:build cgo

#define _GNU_SOURCE
#include "handler.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <ucontext.h>

// Never unmapped, since a handler may still be running when the last user
// closes. Only the pages in use take memory.
static struct tp_slot *slots;
static int our_signal;

// The kernel's struct sigaction.
static struct action {
	void (*handler)(int, siginfo_t *, void *);
	unsigned long flags;
	void *restorer;
	uint64_t mask;
} previous[_NSIG];

// raw calls the kernel directly. Through libc, the handler would change errno,
// and might run the dynamic linker on a small stack.
static long raw(long number, long a, long b, long c, long d, long e) {
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
	__asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
	return number;
}

static int set_action(int signal, const struct action *to, struct action *from) {
	return raw(SYS_rt_sigaction, signal, (long)to, (long)from, sizeof to->mask, 0);
}

// Pins are in Go's heap, which stays mapped.
static int pins_hold(const struct tp_slot *slot) {
	for (int i = 0; i < slot->pin_count; i++) {
		if (__atomic_load_n((uintptr_t *)slot->pins[i].addr, __ATOMIC_RELAXED) != slot->pins[i].value) {
			return 0;
		}
	}
	return 1;
}

static void copy_thread(struct tp_slot *slot, const greg_t *regs) {
	static const unsigned char order[TP_REGS] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
		REG_R8, REG_R9, REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};
	for (int i = 0; i < TP_REGS; i++) {
		slot->regs[i] = regs[order[i]];
	}
	// The kernel's copy stops where the stack ends; ours would fault.
	struct iovec to = {slot->stack, TP_STACK_BYTES};
	struct iovec from = {(void *)(regs[REG_RSP] - TP_RED_ZONE), TP_STACK_BYTES};
	slot->size = raw(SYS_process_vm_readv, slot->thread, (long)&to, 1, (long)&from, 1);
}

// forward gives a signal that the host sent to whoever would have got it.
static void forward(int signal, siginfo_t *info, void *context) {
	if (previous[signal].handler == NULL) { // SIG_DFL
		set_action(signal, &previous[signal], NULL);
		raise(signal);
	} else {
		previous[signal].handler(signal, info, context);
	}
}

static void handle(int signal, siginfo_t *info, void *context) {
	struct tp_slot *slot = info->si_value.sival_ptr;
	if (info->si_code != SI_TIMER || (uintptr_t)slot - (uintptr_t)slots >= TP_SLOTS * sizeof *slot) {
		forward(signal, info, context);
		return;
	}
	uint32_t armed = TP_ARMED;
	if (!__atomic_compare_exchange_n(&slot->state, &armed, TP_BUSY, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
		return;
	}
	uint32_t next = TP_IDLE;
	if (slot->thread != raw(SYS_gettid, 0, 0, 0, 0, 0)) {
		next = TP_ARMED; // a late signal for the slot's former thread
	} else if (pins_hold(slot)) {
		copy_thread(slot, ((ucontext_t *)context)->uc_mcontext.gregs);
		next = TP_FULL;
	} else if (--slot->tries > 0 && tp_start_timer(slot) == 0) {
		next = TP_ARMED;
	}
	__atomic_store_n(&slot->state, next, __ATOMIC_RELEASE);
}

uintptr_t tp_handler_of(int signal) {
	struct action now;
	return set_action(signal, NULL, &now) == 0 ? (uintptr_t)now.handler : (uintptr_t)SIG_ERR;
}

// Of libcap's psx, which takes glibc's signal anew at each of its calls.
extern long psx_syscall3(long, long, long, long) __attribute__((weak));

int tp_links_psx(void) { return psx_syscall3 != NULL; }

int tp_install(int signal) {
	if (slots == NULL) {
		void *memory = mmap(NULL, TP_SLOTS * sizeof *slots, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		if (memory == MAP_FAILED) {
			return -errno;
		}
		madvise(memory, TP_SLOTS * sizeof *slots, MADV_NOHUGEPAGE);
		slots = memory;
	}
	// First, so that the handler never runs before it can forward.
	int error = set_action(signal, NULL, &previous[signal]);
	if (error != 0) {
		return error;
	}
	our_signal = signal;
	if (signal == TP_SIGSETXID) {
		// Its sigaction refuses this signal. We keep its way back from a handler.
		struct action ours = {handle, previous[signal].flags | SA_SIGINFO | SA_ONSTACK | SA_RESTART, previous[signal].restorer, UINT64_MAX};
		return set_action(signal, &ours, NULL);
	}
	struct sigaction ours = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
	sigfillset(&ours.sa_mask);
	return sigaction(signal, &ours, NULL) == 0 ? 0 : -errno;
}

int tp_installed(void) { return tp_handler_of(our_signal) == (uintptr_t)handle; }

int tp_uninstall(void) {
	if (!tp_installed()) {
		return 0;
	}
	// Ignoring a signal discards those pending, which the host must not get.
	// But glibc must lose none of its own, and it disregards ours.
	if (our_signal != TP_SIGSETXID) {
		set_action(our_signal, &(struct action){.handler = (void *)SIG_IGN}, NULL);
	}
	return set_action(our_signal, &previous[our_signal], NULL);
}

struct tp_slot *tp_slot_at(int index) { return &slots[index]; }

int tp_create_timer(struct tp_slot *slot, int clock) {
	// The kernel's struct sigevent; C libraries disagree on the thread's field.
	struct { void *value; int signal, notify, thread, pad[11]; } event = {slot, our_signal, SIGEV_THREAD_ID, slot->thread, {0}};
	return raw(SYS_timer_create, clock, (long)&event, (long)&slot->timer, 0, 0);
}

int tp_start_timer(struct tp_slot *slot) {
	// Were it due at once, the kernel would send the signal from this call, to a
	// thread that may be about to block. It fires at a clock tick in any case.
	struct itimerspec soon = {.it_value = {.tv_nsec = 100 * 1000}};
	return raw(SYS_timer_settime, slot->timer, 0, (long)&soon, 0, 0);
}

void tp_delete_timer(struct tp_slot *slot) { raw(SYS_timer_delete, slot->timer, 0, 0, 0, 0); }
