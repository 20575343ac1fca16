// SPDX-License-Identifier: GPL-2.0-only
/*
 * The slow paths of per-CPU caches: refill when empty, flush when full, and
 * growth. A tbin starts small and grows for two reasons.
 *
 * One-way traffic doubles the batch size every few batches, so what a refill
 * fetches in vain stays a small part of what was used.
 *
 * A refill that follows flushes has fetched back what there was no room for, so
 * the capacity grows by that much. Objects that are freed and not wanted again
 * therefore never enlarge a cache.
 */
#include <linux/sizes.h>

#include "core/tcache.h"
#include "core/tcache_gc.h"
#include "core/trace.h"

#define FIRST_SLOTS	16
#define FIRST_BYTES	SZ_16K
/* For a compact class, whose slots would otherwise be a noticeable part of its memory. */
#define COMPACT_STREAK	64
#define FILL_PARTS	16
#define MIN_FILL_BYTES	((unsigned long)SZ_32K)
/* Traffic is counted in objects, plus a toll for each refill or flush. */
#define GC_TRAFFIC	65536
#define GC_TOLL		16
/* A tbin that has had no part in this much traffic may be sitting on its budget. */
#define STALE_TRAFFIC	4096

/*
 * CPUs share their node's first arena, which wastes the least memory, until
 * they find it locked.
 */
unsigned int ralloc_tcache_arena(struct ralloc_tcache *tcache, struct ralloc_heap *heap)
{
	int node = ralloc_memory_node(cpu_to_node(tcache->cpu));

	if (!READ_ONCE(tcache->spread)) {
		unsigned int first = ralloc_heap_arena(heap, node, 0);

		if (!spin_is_locked(&heap->arenas[first].lock))
			return first;
		WRITE_ONCE(tcache->spread, true);
	}
	return ralloc_heap_arena(heap, node, tcache->cpu);
}

/*
 * The budget is spent, so halve the next tbin if it has more than @bytes. If it
 * has less but may be idle, let the GC look at it early.
 */
static void take_budget(struct ralloc_tcache *tcache, size_t bytes)
{
	struct ralloc_tbin *other;

	rcu_read_lock();
	other = ralloc_tcache_next(tcache);
	if (other) {
		unsigned int capacity = data_race(ralloc_stack_capacity(&other->stack));
		unsigned int now = READ_ONCE(tcache->traffic);

		if (is_power_of_2(capacity) && capacity * ralloc_tbin_weight(other) > bytes) {
			ralloc_tbin_shrink(other, capacity / 2);
		} else if (now - READ_ONCE(other->seen_at) > STALE_TRAFFIC) {
			WRITE_ONCE(other->seen_at, now);
			ralloc_tcache_gc_visit(other);
		}
	}
	rcu_read_unlock();
}

/* Grow from @old_capacity slots towards @new_capacity. No tbin gets more than half the budget. */
static noinline void grow_tbin(struct ralloc_tbin *tbin, unsigned int old_capacity,
			       unsigned int new_capacity, gfp_t gfp)
{
	struct ralloc_tcache *tcache = tbin->tcache;
	size_t weight = ralloc_tbin_weight(tbin), budget = READ_ONCE(tcache->budget);
	size_t max_capacity = min_t(size_t, budget / 2 / weight, tcache->max_slots);

	if (!max_capacity)
		return;
	new_capacity = min(roundup_pow_of_two(new_capacity), rounddown_pow_of_two(max_capacity));
	if (new_capacity <= old_capacity)
		return;

	if (data_race(tcache->bytes) + (new_capacity - old_capacity) * weight > budget) {
		new_capacity = max(2 * old_capacity, 1U);
		take_budget(tcache, new_capacity * weight);
		if (data_race(tcache->bytes) + (new_capacity - old_capacity) * weight > budget)
			return;
	}
	if (ralloc_tbin_resize(tbin, new_capacity, gfp))
		ralloc_tcache_gc_schedule(tcache);
	else if (tbin->mapped)
		/* Its slots may be mapped by the next refill, which then tries again. */
		data_race(tbin->spilled = new_capacity - old_capacity);
}

/*
 * Note that the tbin, which is entered, was too empty or too full for @need
 * objects. Leave it, adapt its size, and return how many objects to move.
 */
static unsigned int adapt_tbin(struct ralloc_tbin *tbin, unsigned int need, bool empty, gfp_t gfp)
{
	unsigned int capacity = ralloc_stack_capacity(&tbin->stack), new_capacity = capacity;
	struct ralloc_tcache *tcache = tbin->tcache;
	unsigned int fill = tbin->fill, before, traffic;

	if (unlikely(!capacity)) {
		new_capacity = clamp_t(size_t, FIRST_BYTES / ralloc_tbin_weight(tbin), 1,
				       FIRST_SLOTS);
		fill = max(new_capacity / 2, 1U);
		tbin->spilled = 0;
	} else if (++tbin->streak >= (tbin->class->compact ? COMPACT_STREAK : tcache->max_streak)) {
		tbin->streak = 0;
		fill = min(2 * fill, ralloc_tbin_max_fill(tbin));
		new_capacity = max(new_capacity, 2 * fill);
		fill = min(fill, capacity);
	}
	tbin->fill = fill;

	if (empty) {
		new_capacity = max(new_capacity, capacity + tbin->spilled);
		tbin->spilled = 0;
		tbin->ran_empty = true;
	} else {
		tbin->spilled = min(tbin->spilled + max(fill, need), tcache->max_slots);
		tbin->ran_full = true;
	}
	ralloc_tbin_leave(tbin);

	if (new_capacity > capacity)
		grow_tbin(tbin, capacity, new_capacity, gfp);

	before = READ_ONCE(tcache->traffic);
	traffic = before + max(fill, need) + GC_TOLL;
	WRITE_ONCE(tcache->traffic, traffic);
	WRITE_ONCE(tbin->seen_at, traffic);
	if (unlikely(traffic / GC_TRAFFIC != before / GC_TRAFFIC))
		ralloc_tcache_gc_step(tcache);
	return min(fill, data_race(ralloc_stack_capacity(&tbin->stack)));
}

static unsigned int push_batch(struct ralloc_tbin *tbin, const unsigned long *objs,
			       unsigned int count)
{
	if (!ralloc_tbin_enter(tbin))
		return 0;
	count = ralloc_stack_push(&tbin->stack, objs, count);
	ralloc_tbin_leave(tbin);
	return count;
}

static unsigned int fetch_batch(struct ralloc_tbin *tbin, unsigned long *objs,
				unsigned int requested_count, const struct ralloc_request *req)
{
	const struct ralloc_tcache_ops *ops = tbin->tcache->ops;
	unsigned int got = ops->withdraw ?
				   ops->withdraw(tbin, objs, min(requested_count, RALLOC_BATCH)) :
				   0;

	return got ?: ralloc_class_alloc(tbin->class, objs, requested_count, req);
}

/* Where batches are limited in bytes, they are also to be a small part of their bin. */
static unsigned int limit_fill(const struct ralloc_tbin *tbin, unsigned int fill,
			       unsigned int arena)
{
	const struct ralloc_class *class = tbin->class;
	unsigned long bytes = (data_race(class->bins[arena].npages) << PAGE_SHIFT) / FILL_PARTS;

	return min_t(unsigned long, fill, max(bytes, MIN_FILL_BYTES) / class->geo.size);
}

/* Fetch @fill objects. The first @requested_count go to @objs, and their number is returned. */
static noinline unsigned int refill_tbin(struct ralloc_tbin *tbin, unsigned long *objs,
					 unsigned int requested_count, unsigned int fill,
					 struct ralloc_request *req)
{
	unsigned long batch[RALLOC_BATCH] __uninitialized;
	unsigned int got = 0;

	while (fill) {
		unsigned int n = fetch_batch(tbin, batch, fill, req);
		unsigned int used = min(n, requested_count - got), left;

		if (!n)
			break;
		ralloc_slots_copy(objs + got, batch, used);
		got += used;
		left = n - used - push_batch(tbin, batch + used, n - used);
		if (unlikely(left)) {
			ralloc_tbin_return(tbin, batch + used, left);
			break;
		}
		if (n < min(fill, RALLOC_BATCH) || got < requested_count)
			break;
		fill -= n;
		/* What remains is only for the cache. */
		req->gfp = ralloc_easy_gfp(req->gfp);
	}
	return got;
}

/*
 * Allocate @requested_count objects, or fewer if memory runs out. Those that come from a
 * mapped tbin are as untrusted as its slots.
 */
unsigned int ralloc_tbin_alloc(struct ralloc_tbin *tbin, unsigned long *objs,
			       unsigned int requested_count, gfp_t gfp)
{
	struct ralloc_request req = { .gfp = gfp, .holder = tbin->tcache->holder };
	unsigned int got = 0, fill = 0, n = 1;

	if (likely(ralloc_tbin_enter(tbin))) {
		got = ralloc_stack_pop(&tbin->stack, objs, requested_count);
		if (got == requested_count) {
			ralloc_tbin_leave(tbin);
			return got;
		}
		fill = adapt_tbin(tbin, requested_count - got, true, gfp);
	}

	trace_ralloc_refill(tbin, max(fill, requested_count - got));
	req.arena = ralloc_tcache_arena(tbin->tcache, tbin->class->heap);
	if (unlikely(tbin->tcache->fill_bytes != U32_MAX))
		fill = limit_fill(tbin, fill, req.arena);
	if (fill > requested_count - got) {
		n = refill_tbin(tbin, objs + got, requested_count - got, fill, &req);
		got += n;
		req.gfp = gfp;
	}
	while (n && got < requested_count) {
		n = fetch_batch(tbin, objs + got, requested_count - got, &req);
		got += n;
	}
	return got;
}

/* Free up to RALLOC_BATCH objects, and clobber @objs. @gfp is for growing the tbin. */
void ralloc_tbin_free(struct ralloc_tbin *tbin, unsigned long *objs, unsigned int count, gfp_t gfp)
{
	if (likely(ralloc_tbin_enter(tbin))) {
		unsigned int capacity = ralloc_stack_capacity(&tbin->stack), fill;
		bool one_way = tbin->spilled == RALLOC_TBIN_MAX_SLOTS && tbin->tcache->ops->deposit;

		count -= ralloc_stack_push(&tbin->stack, objs, count);
		if (!count) {
			ralloc_tbin_leave(tbin);
			return;
		}
		fill = adapt_tbin(tbin, count, false, gfp);
		if (fill >= count && data_race(ralloc_stack_capacity(&tbin->stack)) <= capacity)
			ralloc_tbin_flush(tbin, fill,
					  one_way ? RALLOC_FLUSH_SURPLUS : RALLOC_FLUSH_NEWEST);
		count -= push_batch(tbin, objs, count);
	}
	if (count)
		ralloc_tbin_return(tbin, objs, count);
}
