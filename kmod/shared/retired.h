/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_SHARED_RETIRED_H
#define RALLOC_SHARED_RETIRED_H

#include "shared/shared_heap.h"

/* An object and its parts, which change hands together. */
struct ralloc_group {
	struct list_head link;
	u64 pinned_at;		/* the last scan that found any of them pinned */
	size_t size;		/* of this structure, in bytes */
	unsigned int count;
	struct ralloc_part {
		struct rb_node node;
		struct ralloc_group *group;
		unsigned long addr;
		u16 old_tag;	/* its tag before the exchange */
	} parts[];
};

#define ralloc_for_each_part(part, group)					\
	for (struct ralloc_part *part = (group)->parts;				\
	     part < (group)->parts + (group)->count; part++, cond_resched())

struct ralloc_group *ralloc_group_alloc(struct ralloc_shared_heap *heap, unsigned int max_count,
					bool force);
void ralloc_group_free(struct ralloc_shared_heap *heap, struct ralloc_group *group);

void ralloc_retired_init(struct ralloc_shared_heap *heap);
void ralloc_retired_destroy(struct ralloc_shared_heap *heap);
void ralloc_retired_reclaim(struct ralloc_shared_heap *heap);

/* These need the heap's lock. */
void ralloc_retired_reclaim_locked(struct ralloc_shared_heap *heap);
void ralloc_group_retire(struct ralloc_shared_heap *heap, struct ralloc_group *group);
bool ralloc_group_pinned(struct ralloc_shared_heap *heap, struct ralloc_group *group,
			 const u64 *ignore);

/* slot.c */
struct page *ralloc_pin_heap_page(struct ralloc_user_heap *heap, u64 addr, size_t align);
int ralloc_slot_exchange(struct ralloc_member *member, struct ralloc_ioc_exchange *arg);

#endif
