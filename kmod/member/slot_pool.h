/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_MEMBER_SLOT_POOL_H
#define RALLOC_MEMBER_SLOT_POOL_H

#include <ralloc/layout.h>

#include "process/shared_buffer.h"

/* The most slots in one mapped stack. */
#define RALLOC_MAPPED_MAX_SLOTS	131072U

/*
 * The part of a member's buffer that holds the slots of its stacks, for all CPUs. So its
 * size depends on what is cached, and not on how many CPUs there are. Ranges are cut from
 * the end, and a freed one is reused for the same capacity. Offsets are in bytes.
 */
struct ralloc_slot_pool {
	struct ralloc_shared_buffer *buffer;
	struct xarray links;		/* the next free range, by range; its lock is the pool's */
	unsigned long free_lists[const_ilog2(RALLOC_MAPPED_MAX_SLOTS) + 1];	/* by order */
	unsigned long end;		/* of the ranges so far */
	unsigned long limit;		/* for @end: what the process has mapped */
	unsigned long requested_limit;	/* what the last range that did not fit needed */
};

static inline unsigned long ralloc_cpu_stacks_offset(unsigned int cpu)
{
	return RALLOC_CPU0_OFFSET + ((unsigned long)cpu << RALLOC_CPU_SHIFT);
}

void ralloc_slot_pool_init(struct ralloc_slot_pool *pool, struct ralloc_shared_buffer *buffer,
			   unsigned long limit);
void ralloc_slot_pool_destroy(struct ralloc_slot_pool *pool);
unsigned long ralloc_slot_pool_alloc(struct ralloc_slot_pool *pool, unsigned int capacity,
				     gfp_t gfp);
void ralloc_slot_pool_free(struct ralloc_slot_pool *pool, unsigned long offset,
			   unsigned int capacity);

#endif
