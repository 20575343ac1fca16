// SPDX-License-Identifier: GPL-2.0-only
/* Creating and destroying shared heaps. */
#include <linux/compat.h>
#include <linux/slab.h>

#include "shared/large_cache.h"
#include "shared/retired.h"
#include "shared/shared_member.h"
#include "shared/stream.h"

#define DEFAULT_LIMIT		(16UL * SZ_1G)
#define DEFAULT_LIMIT_32BIT	SZ_256M
/* The largest size class and each tcache's budget. Both are smaller in a small heap. */
#define MAX_CACHED		SZ_256K
#define BUDGET			SZ_16M

static struct ralloc_shared_heap *shared_heap_of_core(struct ralloc_heap *heap)
{
	return ralloc_shared_heap_of(ralloc_user_heap_of(heap));
}

static int shared_heap_take(struct ralloc_heap *heap, struct ralloc_run *run, unsigned long npages,
			    unsigned long align, int node, gfp_t gfp)
{
	struct ralloc_shared_heap *shared_heap = shared_heap_of_core(heap);

	/* The first try is an easy one. After it fails, the arenas are searched again. */
	if (!gfpflags_allow_blocking(gfp) && ralloc_large_cache_is_used(shared_heap) &&
	    ralloc_large_cache_flush(shared_heap))
		return -EAGAIN;
	return ralloc_store_take(&shared_heap->store, ralloc_span_of(heap), run, npages, align, gfp,
				 GFP_HIGHUSER_MOVABLE) ?: node;
}

static void shared_heap_give(struct ralloc_heap *heap, struct ralloc_run *run)
{
	ralloc_store_give(&shared_heap_of_core(heap)->store, ralloc_span_of(heap), run);
}

static int shared_heap_bind(struct ralloc_class *class, struct ralloc_run *run, gfp_t gfp)
{
	struct ralloc_tags *tags = &shared_heap_of_core(class->heap)->tags;
	long index = ralloc_tags_alloc(tags, run);
	int error;

	if (index < 0)
		return index;
	error = ralloc_user_heap_map_run(class, run, index);
	if (error)
		ralloc_tags_free(tags, index, run->nregs);
	else
		ralloc_account_force_charge(ralloc_user_heap_of(class->heap)->base.account,
					    sizeof(*run));
	return error;
}

static void shared_heap_unbind(struct ralloc_class *class, struct ralloc_run *run)
{
	struct ralloc_shared_heap *heap = shared_heap_of_core(class->heap);
	struct ralloc_map_entry entry;

	ralloc_account_uncharge(heap->user.base.account, sizeof(*run));
	if (ralloc_user_heap_unmap_run(class, run, &entry))
		ralloc_tags_free(&heap->tags, entry.tags,
				 run->split ? DIV_ROUND_UP(entry.bound, class->geo.step) :
					      run->nregs);
}

static void shared_heap_split(struct ralloc_class *class, unsigned int count)
{
	ralloc_account_force_charge(ralloc_user_heap_of(class->heap)->base.account,
				    count * sizeof(struct ralloc_run));
}

/* Free what only waits for a timer, or see it freed if the timer has just fired. */
void ralloc_shared_heap_reclaim(struct ralloc_user_heap *user)
{
	struct ralloc_shared_heap *heap = ralloc_shared_heap_of(user);

	ralloc_large_cache_flush(heap);
	flush_work(&heap->large_cache_work.work);
	ralloc_topics_collect(heap);
	ralloc_retired_reclaim(heap);
}

static void shared_heap_remove_exited(struct ralloc_user_heap *user)
{
	ralloc_shared_heap_remove_exited(ralloc_shared_heap_of(user), false);
}

static void shared_heap_trim(struct ralloc_user_heap *user)
{
	struct ralloc_shared_heap *heap = ralloc_shared_heap_of(user);

	ralloc_heap_trim(&heap->tags.span.heap);
	if (refcount_read(&heap->opens))
		ralloc_quota_await_ending(user->base.account->quota);
}

static unsigned long shared_heap_metadata(struct ralloc_user_heap *user)
{
	struct ralloc_shared_heap *heap = ralloc_shared_heap_of(user);
	struct ralloc_span *span = &heap->tags.span;

	return sizeof(struct ralloc_shared_heap) + PAGE_SIZE + ralloc_span_metadata(span) +
	       atomic_long_read(&span->heap.held) * (PAGE_SIZE + sizeof(struct ralloc_run)) +
	       atomic_long_read(&heap->object_bytes) + ralloc_watchers_get_size(heap);
}

static void release_heap(struct ralloc_heap_entry *entry)
{
	struct ralloc_user_heap *user = ralloc_user_heap_of_entry(entry);
	struct ralloc_shared_heap *heap = ralloc_shared_heap_of(user);

	cancel_delayed_work_sync(&heap->large_cache_work);
	ralloc_watchers_release(heap);
	ralloc_streams_destroy(heap);
	ralloc_retired_destroy(heap);
	ralloc_roots_destroy(heap, &heap->roots);
	ralloc_roots_destroy(heap, &heap->hashmaps);
	ralloc_user_heap_destroy(user);
	ralloc_tags_destroy(&heap->tags);
	ralloc_store_destroy(&heap->store);
	ida_destroy(&heap->sender_tags);
	/* The descriptor of an endpoint or a watcher can delay the account's last put. */
	ralloc_account_uncharge(user->base.account, heap->fixed_bytes);
	ralloc_heap_base_destroy(&user->base);
	kvfree(heap);
}

/* A region has a tag exactly while it is out, and the tag names nobody who is gone. */
static bool validate_tags(struct ralloc_user_heap *heap, struct ralloc_run *run)
{
	for (unsigned int i = 0; i < run->nregs; i++) {
		u16 tag = READ_ONCE(run->tags[i]);

		if (test_bit(i, run->free) != (tag == RALLOC_TAG_FREE))
			return false;
		if (tag > RALLOC_TAG_MEMBER && !xa_load(&heap->members, tag & RALLOC_TAG_MEMBER))
			return false;
	}
	return true;
}

static const struct ralloc_user_heap_ops shared_heap_ops = {
	.backing = {
		.take = shared_heap_take,
		.give = shared_heap_give,
		.bind = shared_heap_bind,
		.unbind = shared_heap_unbind,
		.split = shared_heap_split,
		.longest = MAX_CACHED >> PAGE_SHIFT,
	},
	.call_kind = RALLOC_CALL_SHARED,
	.alloc = ralloc_shared_alloc,
	.free = ralloc_shared_free,
	.reclaim = ralloc_shared_heap_reclaim,
	.remove_exited = shared_heap_remove_exited,
	.trim = shared_heap_trim,
	.get_metadata_size = shared_heap_metadata,
	.join = ralloc_shared_member_join,
	.leave = ralloc_shared_member_leave,
	.reap = ralloc_shared_member_reap,
	.validate_run = validate_tags,
};

static int init_heap(struct ralloc_shared_heap *heap, unsigned long start, unsigned long size,
		     unsigned long limit)
{
	struct ralloc_user_heap_config config = {
		.start = start,
		.size = size,
		.limit = limit,
		.max_cached = clamp_t(size_t, rounddown_pow_of_two(limit / 64), PAGE_SIZE,
				      MAX_CACHED),
		.cache_budget = min_t(size_t, limit / 16, BUDGET),
		.max_fill_bytes = U32_MAX,
		.max_slots = RALLOC_TBIN_MAX_SLOTS,
		.member_size = ralloc_member_size(nr_cpu_ids * (unsigned long)SZ_512K),
	};
	struct ralloc_account *account = heap->user.base.account;
	int error;

	refcount_set(&heap->opens, 1);
	heap->access = (struct ralloc_access) { current_euid(), current_egid(), 0600 };
	mutex_init(&heap->usage_lock);
	mutex_init(&heap->lock);
	init_rwsem(&heap->publish_lock);
	ida_init(&heap->sender_tags);
	INIT_LIST_HEAD(&heap->members);
	ralloc_retired_init(heap);
	ralloc_streams_init(heap);
	ralloc_large_cache_init(heap);
	init_waitqueue_head(&heap->reclaim_wait);
	error = ralloc_user_heap_init(&heap->user, &shared_heap_ops, &config) ?:
		ralloc_watchers_init(heap) ?:
		ralloc_store_init(&heap->store, "ralloc", size) ?:
		ralloc_tags_init(&heap->tags, account, size);
	if (error)
		return error;
	ralloc_shared_heap_bind_buffer(heap, &heap->user.entries, 0);
	if (!ralloc_account_charge(account, sizeof(*heap)))
		return -ENOMEM;
	heap->fixed_bytes = atomic_long_read(&account->bytes);
	return 0;
}

/*
 * The limit is on memory. Live objects fragment the addresses between them, so a heap has
 * more of those: twice the limit, and more for a small heap. A 32-bit process has few to spare.
 */
static unsigned long get_range_size(unsigned long limit)
{
	unsigned long size = max_t(unsigned long, 2 * limit, min(16 * limit, limit + SZ_1G));

	if (in_compat_syscall())
		return max_t(unsigned long, limit,
			     min_t(unsigned long, 4 * limit, DEFAULT_LIMIT_32BIT));
	return ralloc_va_range_is_valid(0, size) ? min_t(unsigned long, size, RALLOC_MAX_LIMIT) :
						   limit;
}

/* Zero for @start or @limit means the default. The result is open once. */
struct ralloc_shared_heap *ralloc_shared_heap_create(unsigned long start, unsigned long limit)
{
	struct ralloc_shared_heap *heap;
	struct ralloc_heap_base *base;
	unsigned long size;
	int error;

	limit = limit ?: in_compat_syscall() ? DEFAULT_LIMIT_32BIT : DEFAULT_LIMIT;
	if (limit > RALLOC_MAX_LIMIT)
		return ERR_PTR(-EOVERFLOW);
	limit &= PAGE_MASK;
	if (limit < RALLOC_MIN_LIMIT || !ralloc_va_range_is_valid(start, limit))
		return ERR_PTR(-EDOM);
	/* A caller that chooses @start may be using the addresses after the limit. */
	size = start ? limit : get_range_size(limit);

	heap = kvzalloc(sizeof(*heap), RALLOC_USER_GFP);
	if (!heap)
		return ERR_PTR(-ENOMEM);
	base = &heap->user.base;
	error = ralloc_heap_base_init_shareable(base, &ralloc_shared_heap_inspect_ops, release_heap,
						&start, size);
	if (error) {
		kvfree(heap);
		return ERR_PTR(error);
	}
	error = init_heap(heap, start, size, limit) ?: ralloc_heap_table_add(&base->entry);
	if (error) {
		ralloc_heap_base_close(base);
		return ERR_PTR(error);
	}
	return heap;
}
