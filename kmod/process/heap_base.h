/* SPDX-License-Identifier: GPL-2.0-only */
/* What every heap that a process creates has: an owner, an account and an address range. */
#ifndef RALLOC_PROCESS_HEAP_BASE_H
#define RALLOC_PROCESS_HEAP_BASE_H

#include "process/account.h"
#include "process/heap_table.h"

struct ralloc_heap_base {
	struct ralloc_heap_entry entry;
	struct ralloc_account *account;	/* the creator's; NULL for a private heap */
	unsigned long va_start;		/* for ralloc_va_range_release(), or zero */
};

void ralloc_heap_base_init(struct ralloc_heap_base *base, const struct ralloc_inspect_ops *ops,
			   void (*release)(struct ralloc_heap_entry *entry));
int ralloc_heap_base_init_shareable(struct ralloc_heap_base *base,
				    const struct ralloc_inspect_ops *ops,
				    void (*release)(struct ralloc_heap_entry *entry),
				    unsigned long *address, unsigned long size);
void ralloc_heap_base_close(struct ralloc_heap_base *base);
void ralloc_heap_base_destroy(struct ralloc_heap_base *base);
void ralloc_heap_base_wait_all(void);

/* va_range.c */
bool ralloc_va_range_is_valid(u64 base, u64 bytes);
unsigned long ralloc_va_range_reserve(unsigned long bytes, unsigned long *reservation);
void ralloc_va_range_release(unsigned long base);

#endif
