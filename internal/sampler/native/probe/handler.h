#ifndef TAILPROF_HANDLER_H
#define TAILPROF_HANDLER_H

#include <stdint.h>

enum {
	TP_SIGSETXID = 33,
	TP_SLOTS = 256,
	TP_PINS = 12,
	TP_REGS = 17,
	TP_RED_ZONE = 128,
	TP_STACK_BYTES = 64 << 10,
};

// Go owns a slot unless it is ARMED or BUSY, and the handler while it is BUSY.
enum { TP_IDLE, TP_ARMED, TP_BUSY, TP_FULL };

struct tp_slot {
	uint32_t state;
	int32_t thread;
	int32_t timer;
	int32_t tries;
	int32_t pin_count;
	struct { uintptr_t addr, value; } pins[TP_PINS];

	uint64_t regs[TP_REGS]; // in DWARF's order
	int64_t size;
	unsigned char stack[TP_STACK_BYTES]; // from TP_RED_ZONE below the stack pointer
};

// Functions that return an int return a negative errno if they fail.
uintptr_t tp_handler_of(int signal);
int tp_links_psx(void);
int tp_install(int signal);
int tp_installed(void);
int tp_uninstall(void);
struct tp_slot *tp_slot_at(int index);
int tp_create_timer(struct tp_slot *slot, int clock);
int tp_start_timer(struct tp_slot *slot);
void tp_delete_timer(struct tp_slot *slot);

#endif
