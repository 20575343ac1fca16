// SPDX-License-Identifier: GPL-2.0-only
/* Creating and destroying private heaps, and their backing. */
#include <linux/cred.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "private/huge_pages.h"
#include "private/purge.h"

/* Pages that are never touched cost nothing here, so large objects can have classes too. */
#define MAX_CACHED	SZ_16M
/* A request costs as much as 50 cached pairs of calls, so batches grow at once. */
#define MAX_FILL_BYTES	SZ_256K
#define MAX_STREAK	1

static struct ralloc_private_heap *private_heap_of_core(struct ralloc_heap *heap)
{
	return ralloc_private_heap_of(ralloc_user_heap_of(heap));
}

static int private_heap_take(struct ralloc_heap *heap, struct ralloc_run *run, unsigned long npages,
			     unsigned long align, int node, gfp_t gfp)
{
	unsigned long huge_page_pages = PFN_DOWN(RALLOC_HUGE_PAGE_SIZE);

	if (ralloc_purge_reuse(private_heap_of_core(heap), run, npages, align))
		return node;
	/* A large block brings the rest of its huge page, so that it can merge with the next. */
	if (npages > huge_page_pages && align == 1 &&
	    !ralloc_span_take(ralloc_span_of(heap), run, ALIGN(npages, huge_page_pages), 1, false))
		return node;
	return ralloc_span_take(ralloc_span_of(heap), run, npages, align, false) ?: node;
}

static void private_heap_give(struct ralloc_heap *heap, struct ralloc_run *run)
{
	ralloc_purge_queue(private_heap_of_core(heap), run);
}

static int private_heap_bind(struct ralloc_class *class, struct ralloc_run *run, gfp_t gfp)
{
	return ralloc_user_heap_map_run(class, run, 0);
}

static void private_heap_unbind(struct ralloc_class *class, struct ralloc_run *run)
{
	struct ralloc_map_entry entry;

	ralloc_user_heap_unmap_run(class, run, &entry);
}

/* The pieces of a run share nothing but their entries in the page map. */
static void private_heap_split(struct ralloc_class *class, unsigned int count)
{
}

/* Purge now, unless the caller is the process, which can do that better itself. */
static void private_heap_trim(struct ralloc_user_heap *user)
{
	struct ralloc_private_heap *heap = ralloc_private_heap_of(user);

	ralloc_purge_requeue_retained(heap);
	if (current->mm == heap->mm)
		return;
	ralloc_purge_expedite(heap);
	wait_event_killable(heap->purged, !READ_ONCE(heap->purging));
}

static void private_heap_expedite(struct ralloc_user_heap *user)
{
	ralloc_purge_expedite(ralloc_private_heap_of(user));
	ralloc_private_heap_release_all(ralloc_private_heap_of(user));
	ralloc_purge_expedite(ralloc_private_heap_of(user));
}

static bool private_heap_is_releasing(struct ralloc_user_heap *user)
{
	return work_busy(&user->reclaim_work) || READ_ONCE(ralloc_private_heap_of(user)->purging);
}

static int private_heap_join(struct ralloc_member *member)
{
	struct ralloc_private_heap *heap = ralloc_private_heap_of(member->heap);

	heap->cred = get_current_cred();
	mmgrab(member->vma.mm);
	WRITE_ONCE(heap->mm, member->vma.mm);
	return ralloc_heap_table_add(&member->heap->base.entry);
}

static void private_heap_reap(struct ralloc_member *member)
{
	ralloc_purge_stop(ralloc_private_heap_of(member->heap));
}

static void release_heap(struct ralloc_heap_entry *entry)
{
	struct ralloc_user_heap *user = ralloc_user_heap_of_entry(entry);
	struct ralloc_private_heap *heap = ralloc_private_heap_of(user);

	ralloc_purge_stop(heap);
	ralloc_span_discard_runs(&heap->unmapped);
	ralloc_span_discard_runs(&heap->foreign);
	ralloc_user_heap_destroy(user);
	if (heap->mm)
		mmdrop(heap->mm);
	put_cred(heap->cred);
	ralloc_heap_base_destroy(&user->base);
	kvfree(heap);
}

static const struct ralloc_user_heap_ops private_heap_ops = {
	.backing = {
		.take = private_heap_take,
		.give = private_heap_give,
		.bind = private_heap_bind,
		.unbind = private_heap_unbind,
		.split = private_heap_split,
	},
	.call_kind = RALLOC_CALL_PRIVATE,
	.alloc = ralloc_private_alloc,
	.free = ralloc_private_free,
	.trim = private_heap_trim,
	.expedite = private_heap_expedite,
	.is_releasing = private_heap_is_releasing,
	.join = private_heap_join,
	.reap = private_heap_reap,
};

struct ralloc_private_heap *ralloc_private_heap_create(unsigned long member_vma_start,
						       unsigned long limit)
{
	unsigned long map_size = (limit >> PAGE_SHIFT) * sizeof(struct ralloc_map_entry);
	unsigned long map_end = ralloc_private_heap_map_address(member_vma_start) + map_size;
	struct ralloc_user_heap_config config = {
		.start = ALIGN(map_end + PAGE_SIZE, SZ_2M),
		.size = limit,
		.limit = limit,
		.max_cached = MAX_CACHED,
		.cache_budget = RALLOC_PRIVATE_CACHE_BUDGET,
		.max_fill_bytes = MAX_FILL_BYTES,
		.max_slots = RALLOC_MAPPED_MAX_SLOTS,
		.max_streak = MAX_STREAK,
		.member_size = ralloc_private_member_size(),
	};
	struct ralloc_private_heap *heap = kvzalloc(sizeof(*heap), RALLOC_USER_GFP);

	if (!heap)
		return NULL;
	heap->member_vma_start = member_vma_start;
	mutex_init(&heap->grow_lock);
	ralloc_runset_init(&heap->unmapped, &heap->user.span.map);
	ralloc_runset_init(&heap->foreign, &heap->user.span.map);
	ralloc_purge_setup(heap);
	ralloc_heap_base_init(&heap->user.base, &ralloc_private_heap_inspect_ops, release_heap);
	if (ralloc_user_heap_init(&heap->user, &private_heap_ops, &config)) {
		ralloc_user_heap_put(&heap->user);
		return NULL;
	}
	return heap;
}
