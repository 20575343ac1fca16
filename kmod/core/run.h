/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_CORE_RUN_H
#define RALLOC_CORE_RUN_H

#include <linux/rbtree.h>

#include "core/geometry.h"

/*
 * A stretch of pages: free in a run set, or cut into regions in a bin.
 *
 * @owner is that set or bin, and its lock protects the other fields. @owner
 * changes only under that lock, and is NULL while the run is in transit.
 * Descriptors are type-stable under RCU, so one found through the page map may
 * be read; it can be trusted once @owner is seen to be what the reader locked.
 */
struct ralloc_run {
	void *owner;
	unsigned long addr;	/* of its first region, which is in its first page */
	u32 npages:29;
	u32 split:1;		/* is one piece of a run; see split.c */
	u32 aged:1;		/* not allocated from since the last scan for empty pages */
	u32 zeroed:1;		/* not written to since the backing supplied it */
	u16 nregs;
	u16 nfree;
	union {
		struct rb_node node;		/* partly used: in the bin's tree */
		struct {
			struct list_head link;	/* full, parked or free */
			struct list_head age;	/* parked: in the arena's queue */
		};
		struct {			/* waiting out a grace period */
			struct rcu_head rcu;
			struct ralloc_bin *bin;
		};
	};
	union {			/* set by the backing */
		u16 *tags;	/* one per region, which userland can write */
		struct page *page;
	};
	DECLARE_BITMAP(free, RALLOC_RUN_REGIONS);
};

static inline unsigned long ralloc_run_bytes(const struct ralloc_run *run)
{
	return (unsigned long)run->npages << PAGE_SHIFT;
}

/* This is @addr, unless the run is split. */
static inline unsigned long ralloc_run_start(const struct ralloc_run *run)
{
	return run->addr & PAGE_MASK;
}

static inline unsigned long ralloc_run_end(const struct ralloc_run *run)
{
	return ralloc_run_start(run) + ralloc_run_bytes(run);
}

struct ralloc_run *ralloc_run_alloc(gfp_t gfp);
void ralloc_run_free(struct ralloc_run *run);
unsigned int ralloc_run_take(struct ralloc_run *run, unsigned long stride, unsigned long *objs,
			     unsigned int requested_count, u16 tag);
bool ralloc_run_valid(const struct ralloc_run *run, const struct ralloc_geometry *geo);

int ralloc_runs_init(void);
void ralloc_runs_exit(void);

#endif
