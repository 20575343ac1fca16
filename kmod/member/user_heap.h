/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What shared and private heaps have in common: size classes over a span, a
 * page map that processes can read, and members.
 */
#ifndef RALLOC_MEMBER_USER_HEAP_H
#define RALLOC_MEMBER_USER_HEAP_H

#include <ralloc/ioctl.h>
#include <ralloc/layout.h>

#include "core/class.h"
#include "member/reap_queue.h"
#include "process/command.h"
#include "process/heap_base.h"
#include "process/span.h"

/* The class of objects that are page runs of their own. */
#define RALLOC_LARGE	0

struct ralloc_alloc_spec;
struct ralloc_user_heap;

/**
 * struct ralloc_user_heap_ops - what differs between kinds of heap
 * @backing: Its @bind and @unbind call ralloc_user_heap_map_run() and its opposite.
 * @call_kind: RALLOC_CALL_SHARED or RALLOC_CALL_PRIVATE: the commands that it accepts.
 * @alloc: Wrap ralloc_member_try_alloc() in the kind's locking and reclaim.
 * @free: Free the live object at @addr, or with @check_only just test that it is one.
 * @join: Set up a new member, or refuse it.
 * @leave: The member has ended, and its reaper is still to come. Optional.
 * @reap: Release what an ended member held.
 * @reclaim: Free the objects that only wait for a timer. Optional, like all that follow.
 * @remove_exited: End the members in whose address spaces no task runs.
 * @trim: Release idle memory that is not in the heap's own span.
 * @expedite: There is memory pressure, and the arenas have just released their idle pages.
 * @is_releasing: Whether pages that the arenas have released are yet to reach the system.
 * @get_metadata_size: Bytes of the kind's own metadata.
 * @validate_run: Check the kind's state for a locked run.
 */
struct ralloc_user_heap_ops {
	struct ralloc_backing backing;
	unsigned int call_kind;
	bool (*alloc)(struct ralloc_member *member, const struct ralloc_alloc_spec *spec,
		      unsigned long *addr, bool *zeroed);
	int (*free)(struct ralloc_member *member, unsigned long addr, bool check_only);
	int (*join)(struct ralloc_member *member);
	void (*leave)(struct ralloc_member *member);
	void (*reap)(struct ralloc_member *member);
	void (*reclaim)(struct ralloc_user_heap *heap);
	void (*remove_exited)(struct ralloc_user_heap *heap);
	void (*trim)(struct ralloc_user_heap *heap);
	void (*expedite)(struct ralloc_user_heap *heap);
	bool (*is_releasing)(struct ralloc_user_heap *heap);
	unsigned long (*get_metadata_size)(struct ralloc_user_heap *heap);
	bool (*validate_run)(struct ralloc_user_heap *heap, struct ralloc_run *run);
};

/* Sizes are in bytes. */
struct ralloc_user_heap_config {
	unsigned long start, size;	/* of the address range */
	unsigned long limit;		/* on the memory that it holds */
	size_t max_cached;		/* the largest size class */
	size_t cache_budget;		/* of each member's tcache on each CPU */
	u32 max_fill_bytes;		/* of one refill */
	u32 max_slots;			/* of one stack */
	u32 max_streak;			/* see struct ralloc_tcache; zero for its default */
	unsigned long member_size;	/* see ralloc_member_size() */
};

struct ralloc_user_heap {
	struct ralloc_span span;
	struct ralloc_heap_base base;	/* descriptors and members have references */
	const struct ralloc_user_heap_ops *ops;
	struct ralloc_shared_buffer entries;	/* struct ralloc_map_entry, by page */
	spinlock_t pieces_lock;		/* for unmapping the pieces of split runs */

	struct ralloc_class *classes;
	unsigned int nr_classes;
	u32 max_fill_bytes;
	u32 max_slots;
	u32 max_streak;
	unsigned long member_size;
	size_t cache_budget;
	unsigned long longest;		/* pages of any run so far; a hint that only grows */
	atomic_long_t external_bytes;	/* in live blocks that are mappings of their own */
	bool purge_pending;		/* the result of a refill or flush */

	atomic_t reclaimer_count;	/* while it is not zero, ioctls bypass the caches */

	struct xarray members;		/* by number, until they have been reaped */
	u32 next_member;
	struct ralloc_reap_queue reap_queue;

	struct ralloc_pressure_entry *pressure_entry;
	struct work_struct reclaim_work;	/* holds a reference while it is queued */
};

static inline struct ralloc_user_heap *ralloc_user_heap_of_entry(struct ralloc_heap_entry *entry)
{
	return container_of(entry, struct ralloc_user_heap, base.entry);
}

static inline void ralloc_user_heap_get(struct ralloc_user_heap *heap)
{
	refcount_inc(&heap->base.entry.ref);
}

static inline bool ralloc_user_heap_tryget(struct ralloc_user_heap *heap)
{
	return refcount_inc_not_zero(&heap->base.entry.ref);
}

/* May sleep. */
static inline void ralloc_user_heap_put(struct ralloc_user_heap *heap)
{
	ralloc_heap_entry_put(&heap->base.entry);
}

static inline struct ralloc_user_heap *ralloc_user_heap_of(struct ralloc_heap *heap)
{
	return container_of(heap, struct ralloc_user_heap, span.heap);
}

static inline unsigned long ralloc_user_heap_start(const struct ralloc_user_heap *heap)
{
	return heap->span.map.base;
}

static inline unsigned long ralloc_user_heap_size(const struct ralloc_user_heap *heap)
{
	return heap->span.size << PAGE_SHIFT;
}

static inline unsigned long ralloc_user_heap_limit(const struct ralloc_user_heap *heap)
{
	return heap->span.limit << PAGE_SHIFT;
}

static inline unsigned long ralloc_user_heap_map_size(const struct ralloc_user_heap *heap)
{
	return PAGE_ALIGN(heap->span.size * sizeof(struct ralloc_map_entry));
}

static inline size_t ralloc_user_heap_max_cached(const struct ralloc_user_heap *heap)
{
	return heap->classes[heap->nr_classes - 1].geo.size;
}

static inline bool ralloc_user_heap_lock_run(struct ralloc_user_heap *heap, unsigned long addr,
					     struct ralloc_locked_run *locked)
{
	return ralloc_class_lock_run(heap->classes, heap->nr_classes, addr, locked);
}

int ralloc_user_heap_init(struct ralloc_user_heap *heap, const struct ralloc_user_heap_ops *ops,
			  const struct ralloc_user_heap_config *config);
void ralloc_user_heap_destroy(struct ralloc_user_heap *heap);

/* map_entry.c */
int ralloc_user_heap_map_run(struct ralloc_class *class, struct ralloc_run *run, u32 tags);
bool ralloc_user_heap_unmap_run(struct ralloc_class *class, struct ralloc_run *run,
				struct ralloc_map_entry *old);

#endif
