/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The allocator core's structures.
 *
 * A heap has several arenas and any number of size classes. Each class has one
 * bin in each arena. Pages move through these states:
 *
 *   backing --take--> free run --bind--> in use <--> parked
 *      ^               |    ^                          |
 *      +-----give------+    +---------unbind-----------+
 *
 * A run whose regions are all free is parked: its bin can have it back at no
 * cost, and its arena reuses parked runs, oldest first, before it takes more
 * pages. Free and parked pages are idle. Those that stay idle for a whole decay
 * period go back to the backing. Empty pages of a partly used run become a free run
 * when it is split.
 *
 * An arena's lock protects its free runs, its bins and their runs. It is taken
 * with interrupts off, never inside another lock of the core, and the backing
 * is never called under it.
 */
#ifndef RALLOC_CORE_HEAP_H
#define RALLOC_CORE_HEAP_H

#include <linux/mutex.h>
#include <linux/spinlock.h>

#include "core/runset.h"
#include "core/workqueue.h"

struct ralloc_class;
struct ralloc_heap;

/**
 * struct ralloc_backing - where a heap's pages come from
 * @take: Describe in @run at least @npages new pages, which start at a multiple
 *	of @align pages. Return the node that they are on, or an error.
 * @give: Take back the pages of @run, and its descriptor. May sleep.
 * @bind: Prepare @run, which nobody else can see yet, to serve @class. Optional.
 * @unbind: Undo @bind, without sleeping.
 * @split: @count more pieces of a bound run are going to be passed to @unbind. Does not
 *	sleep. Optional: without it, a run keeps all its pages while it has an object.
 * @longest: Runs of a bin that holds much may be lengthened to this many pages.
 */
struct ralloc_backing {
	int (*take)(struct ralloc_heap *heap, struct ralloc_run *run, unsigned long npages,
		    unsigned long align, int node, gfp_t gfp);
	void (*give)(struct ralloc_heap *heap, struct ralloc_run *run);
	int (*bind)(struct ralloc_class *class, struct ralloc_run *run, gfp_t gfp);
	void (*unbind)(struct ralloc_class *class, struct ralloc_run *run);
	void (*split)(struct ralloc_class *class, unsigned int count);
	unsigned int longest;
};

struct ralloc_arena {
	spinlock_t lock;		/* see above */
	bool decaying;			/* @decay is queued or running */
	int node;
	struct ralloc_heap *heap;
	struct list_head parked;	/* oldest first */
	unsigned long parked_pages;
	struct list_head dirty_bins;	/* those that may have runs with empty pages */
	struct list_head dense_bins;	/* likewise, but with too few for decay to scan */
	unsigned long idle_low;		/* fewest idle pages in this decay period */
	struct ralloc_runset free;
	struct delayed_work decay;
	struct mutex split_lock;	/* one scan at a time; taken before @lock */
} ____cacheline_aligned_in_smp;

struct ralloc_heap {
	const struct ralloc_backing *backing;
	struct ralloc_pagemap *map;
	struct ralloc_arena *arenas;	/* @per_node for each node in turn */
	unsigned int nr_arenas;
	unsigned int per_node;
	atomic_long_t held;		/* pages taken and not given back */
	atomic_long_t given;		/* pages given back, ever */
};

struct ralloc_bin {
	struct ralloc_arena *arena;
	struct ralloc_class *class;
	struct ralloc_run *active;	/* partly used, and first to be filled from */
	struct rb_root partial;		/* other partly used runs, by address */
	struct list_head full;
	struct list_head parked;	/* newest first */
	unsigned long nr_runs;
	unsigned long npages;		/* of all its runs */
	unsigned long parked_pages;
	unsigned long used;		/* regions that are out: live or cached */
	struct list_head dirty_link;	/* in @dirty_bins or @dense_bins, or empty */
	bool watched;			/* the next change is to put it in @dirty_bins */
};

struct ralloc_class {
	struct ralloc_geometry geo;
	struct ralloc_heap *heap;
	struct ralloc_bin *bins;	/* one per arena */
	const void *key;		/* for the page map */
	unsigned int align;		/* of runs, in pages */
	bool typesafe;			/* runs outlive a grace period before reuse */
	bool compact;			/* see ralloc_class_make_compact() */
};

/*
 * Who is taking or returning regions, in a heap that has tags. Regions get
 * @tag as they leave a bin and must still have it when they return. The byte of
 * @marks that covers a run is set whenever regions are taken from it.
 */
struct ralloc_holder {
	u16 tag;
	u8 mark_shift;
	u8 *marks;
};

int ralloc_heap_init(struct ralloc_heap *heap, const struct ralloc_backing *backing,
		     struct ralloc_pagemap *map, unsigned int most_per_node, gfp_t gfp);
void ralloc_heap_stop_decay(struct ralloc_heap *heap);
void ralloc_heap_destroy(struct ralloc_heap *heap);
unsigned long ralloc_heap_release(struct ralloc_heap *heap, unsigned long npages);
void ralloc_heap_trim(struct ralloc_heap *heap);
unsigned long ralloc_heap_idle(struct ralloc_heap *heap);
bool ralloc_heap_valid(struct ralloc_heap *heap);

/* @node, or the nearest to it if it has no memory. */
static inline int ralloc_memory_node(int node)
{
	if (!IS_ENABLED(CONFIG_NUMA) || likely(node_state(node, N_MEMORY)))
		return node;
	if (!node_online(node))
		node = numa_node_id();
	return zonelist_node_idx(node_zonelist(node, GFP_KERNEL)->_zonerefs);
}

/* Which of @node's arenas serves @cpu. Pass zero for the first. */
static inline unsigned int ralloc_heap_arena(const struct ralloc_heap *heap, int node,
					     unsigned int cpu)
{
	return node * heap->per_node + (cpu & (heap->per_node - 1));
}

#endif
