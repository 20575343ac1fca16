/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_KERNEL_KERNEL_HEAP_H
#define RALLOC_KERNEL_KERNEL_HEAP_H

#include <linux/ralloc.h>

#include "core/tcache.h"

/* The most that one CPU keeps cached, over all caches. */
#define RALLOC_KERNEL_BUDGET	SZ_4M

/* Kinds of page that must not be mixed each have a heap. All share the tcaches. */
enum ralloc_memory {
	RALLOC_MEMORY_NORMAL,
	RALLOC_MEMORY_RECLAIMABLE,
	RALLOC_MEMORY_DMA,
	RALLOC_MEMORY_DMA32,
	RALLOC_MEMORY_KINDS
};

struct ralloc_kernel_heap {
	struct ralloc_heap heap;
	gfp_t gfp;		/* added to every request for pages */
};

extern struct ralloc_kernel_heap ralloc_kernel_heaps[RALLOC_MEMORY_KINDS];
DECLARE_PER_CPU(struct ralloc_tcache, ralloc_ktcache);

#define ralloc_for_each_kernel_heap(heap)				\
	for (struct ralloc_kernel_heap *heap = ralloc_kernel_heaps;	\
	     heap < ralloc_kernel_heaps + RALLOC_MEMORY_KINDS; heap++)

static inline struct ralloc_kernel_heap *ralloc_kernel_heap_of(struct ralloc_heap *heap)
{
	return container_of(heap, struct ralloc_kernel_heap, heap);
}

/* ralloc_page.home is this plus the node. */
extern unsigned long ralloc_home_secret;

int ralloc_kernel_heap_init(void);
void ralloc_kernel_heap_exit(void);

/* pages.c */
int ralloc_pages_take(struct ralloc_heap *heap, struct ralloc_run *run, unsigned long npages,
		      unsigned long align, int node, gfp_t gfp);
void ralloc_pages_give(struct ralloc_heap *heap, struct ralloc_run *run);

/* inspect.c */
int ralloc_kernel_inspect_init(void);
void ralloc_kernel_inspect_exit(void);

/* reclaim.c */
void ralloc_reclaim_stacks(bool may_sleep);
void ralloc_reclaim_all(void);

int ralloc_reclaim_init(void);
void ralloc_reclaim_exit(void);

#endif
