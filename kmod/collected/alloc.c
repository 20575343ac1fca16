// SPDX-License-Identifier: GPL-2.0-only
/*
 * Allocation buffers and large objects, and the collecting that pays for them.
 *
 * An allocation that does not fit at once is starved. Other allocations wait
 * until none is, and the starved ones run one at a time. Each may collect with the
 * sole right to allocate, so -ENOMEM means that it does not fit beside live objects.
 */
#include "collected/cycle.h"
#include "collected/pacing.h"
#include "collected/pages.h"

/* During a cycle buffers are short, and so is the work that comes with each. */
#define SHORT_BUFFER	SZ_8K
#define LONG_BUFFER	SZ_32K

static bool reserve_memory(struct ralloc_collected_heap *heap, unsigned long bytes,
			   unsigned long npages)
{
	return ralloc_pacing_cost(heap, bytes, npages) <= heap->limit &&
	       !ralloc_free_blocks_fill(heap,
					ralloc_pacing_free_blocks_needed(heap, bytes, npages));
}

static bool may_allocate(const struct ralloc_mutator *mutator)
{
	return data_race(mutator->starved ? !mutator->heap->exclusive :
					    !mutator->heap->starved_count);
}

/* Wait for starved allocations, and take part in their flips. */
static int wait_until_may_allocate(struct ralloc_mutator *mutator)
{
	struct ralloc_collected_heap *heap = mutator->heap;
	int error = 0;

	while (!error && !may_allocate(mutator)) {
		if (heap->stopping) {
			/* Starved allocations share a timeout, instead of having one each in turn. */
			error = mutator->starved ? ralloc_mutator_stop_all(mutator) :
						   ralloc_mutator_yield(mutator);
			continue;
		}
		mutex_unlock(&heap->lock);
		if (wait_event_interruptible(heap->wait,
					     may_allocate(mutator) || data_race(heap->stopping)))
			error = -ERESTARTNOINTR;
		mutex_lock(&heap->lock);
	}
	return error;
}

/* Start a cycle if one is due and none has started since @flips, and pay for the allocation. */
static int pace_allocation(struct ralloc_mutator *mutator, u64 flips, unsigned long bytes,
			   unsigned long npages)
{
	struct ralloc_collected_heap *heap = mutator->heap;
	int error = 0;

	if (heap->phase == RALLOC_GC_IDLE && heap->stats.flips == flips && !heap->starved_count &&
	    ralloc_pacing_cost(heap, bytes, npages) > heap->trigger)
		error = ralloc_mutator_stop_all(mutator);
	if (error || heap->phase == RALLOC_GC_IDLE)
		return error;
	return ralloc_cycle_pay(heap, bytes * 2 + bytes / 7 + (npages << PAGE_SHIFT));
}

static unsigned long buffer_size(struct ralloc_collected_heap *heap, unsigned long bytes)
{
	if (heap->stress)
		return bytes;
	if (heap->phase != RALLOC_GC_IDLE ||
	    ralloc_pacing_cost(heap, LONG_BUFFER, 0) > heap->trigger)
		return SHORT_BUFFER;
	return LONG_BUFFER;
}

/* Start a buffer of up to @size bytes with an object of @bytes. */
static int alloc_small(struct ralloc_mutator *mutator, unsigned long bytes, unsigned long size,
		       u64 *object)
{
	struct ralloc_collected_heap *heap = mutator->heap;
	unsigned long start;

	if (bytes > heap->fresh_end - heap->fresh) {
		struct ralloc_run *block = ralloc_free_blocks_take(heap, &heap->blocks);

		ralloc_cpages_set(heap, block, RALLOC_PAGE_SMALL | heap->odd);
		heap->fresh = block->addr;
		heap->fresh_end = ralloc_run_end(block);
	}

	size = min(size, heap->fresh_end - heap->fresh);
	start = heap->to + heap->fresh;
	heap->fresh += size;
	heap->small_bytes += size;
	WRITE_ONCE(mutator->shared->cursor, start + bytes);
	WRITE_ONCE(mutator->shared->limit, heap->stopping ? 0 : start + size);
	*object = start + sizeof(u64);
	return 0;
}

/* Takes time in proportion to @npages, so it drops the lock. */
static struct ralloc_run *get_zeroed(struct ralloc_collected_heap *heap, unsigned long npages)
{
	struct ralloc_run *run;

	heap->large_pages += npages;
	while (ralloc_free_blocks_shrink(heap, heap->limit))
		cond_resched();
	mutex_unlock(&heap->lock);

	run = ralloc_cpages_get(heap, npages);
	for (unsigned long i = 0; run && !run->zeroed && i < npages; i++) {
		clear_page(ralloc_cpage_words(ralloc_cpage(heap, run->addr)[i]));
		cond_resched();
	}

	mutex_lock(&heap->lock);
	if (!run)
		heap->large_pages -= npages;
	return run;
}

/* A new object counts as reached and scanned. */
static void install_large_object(struct ralloc_collected_heap *heap, struct ralloc_run *run,
				 unsigned long slots, unsigned long kind)
{
	unsigned long *entry = ralloc_cpage(heap, run->addr);
	unsigned long start = RALLOC_GC_LARGE_OFFSET / sizeof(u64);

	ralloc_pagemap_set(&heap->span.map, run->addr, run->npages, run, NULL);
	ralloc_cpages_set(heap, run, kind | heap->odd);
	*entry |= heap->odd ? RALLOC_PAGE_MARK_ODD : 0;
	for (; slots; entry++, start = 0) {
		union ralloc_crossing crossing = {
			.start = start,
			.end = min(start + slots, RALLOC_PAGE_WORDS),
			.header = RALLOC_PAGE_WORDS,
		};

		*entry |= RALLOC_PAGE_SLOTS;
		*ralloc_cpage_crossing(*entry) = crossing.word;
		slots -= crossing.end - start;
	}
	list_add(&run->link, &heap->large);
}

static int alloc_large(struct ralloc_collected_heap *heap, struct ralloc_ioc_gc_alloc *arg,
		       unsigned long npages)
{
	bool pinned = arg->head.flags & RALLOC_GC_ALLOC_PINNED;
	struct ralloc_run *run = get_zeroed(heap, npages);

	if (!run)
		return -ENOMEM;
	install_large_object(heap, run, arg->slots,
			     pinned ? RALLOC_PAGE_PINNED : RALLOC_PAGE_LARGE);
	arg->object = (pinned ? ralloc_collected_heap_pinned(heap) : heap->to) + run->addr +
		      RALLOC_GC_LARGE_OFFSET;
	return 0;
}

/* One of @buffer_size and @npages is zero. */
struct alloc_request {
	struct ralloc_ioc_gc_alloc *arg;
	unsigned long buffer_size;
	unsigned long npages;
};

static int try_alloc(struct ralloc_mutator *mutator, const struct alloc_request *request)
{
	struct ralloc_ioc_gc_alloc *arg = request->arg;

	if (!reserve_memory(mutator->heap, request->buffer_size, request->npages))
		return -ENOMEM;
	if (request->npages)
		return alloc_large(mutator->heap, arg, request->npages);
	return alloc_small(mutator, (1 + arg->words) * sizeof(u64), request->buffer_size,
			   &arg->object);
}

static int alloc_exclusive(struct ralloc_mutator *mutator, const struct alloc_request *request)
{
	struct ralloc_collected_heap *heap = mutator->heap;
	int error = ralloc_cycle_finish(heap) ?: try_alloc(mutator, request);

	if (error == -ENOMEM)
		error = ralloc_cycle_collect(mutator) ?: try_alloc(mutator, request);
	if (error != -ENOMEM || !request->npages)
		return error;

	/* The cgroup or the user's quota may be full of free blocks. */
	WRITE_ONCE(heap->fragmented, false);
	error = ralloc_cycle_trim(heap) ?: try_alloc(mutator, request);
	if (error != -ENOMEM || !READ_ONCE(heap->fragmented))
		return error;

	/* Blocks are scattered over the span. A cycle moves the used ones to repacked ones. */
	error = ralloc_free_blocks_repack(heap) ?: try_alloc(mutator, request);
	if (error == -ENOMEM)
		error = ralloc_cycle_collect(mutator) ?: ralloc_free_blocks_repack(heap) ?:
			try_alloc(mutator, request);
	return error;
}

static int alloc_starved(struct ralloc_mutator *mutator, const struct alloc_request *request)
{
	struct ralloc_collected_heap *heap = mutator->heap;
	int error;

	mutator->starved = true;
	heap->starved_count++;
	error = wait_until_may_allocate(mutator);
	if (!error) {
		heap->exclusive = true;
		error = alloc_exclusive(mutator, request);
		heap->exclusive = false;
	}
	heap->starved_count--;
	mutator->starved = error == -ERESTARTNOINTR;
	wake_up_all(&heap->wait);
	return error;
}

int ralloc_collected_heap_alloc(struct ralloc_mutator *mutator, struct ralloc_ioc_gc_alloc *arg)
{
	bool pinned = arg->head.flags & RALLOC_GC_ALLOC_PINNED;
	struct ralloc_collected_heap *heap = mutator->heap;
	struct alloc_request request = { .arg = arg };
	u64 flips = heap->stats.flips;
	int error;

	if (arg->words > RALLOC_GC_MAX_LIMIT / sizeof(u64))
		return -EOVERFLOW;
	if (arg->slots > (pinned ? 0 : arg->words))
		return -ERANGE;
	if (arg->words * sizeof(u64) >= heap->limit)
		return -ENOMEM;

	/* A starved allocation that is restarted must not let others allocate after its flip. */
	error = mutator->starved ? 0 : ralloc_mutator_poll(mutator);
	if (error)
		return error;
	if (pinned || arg->words > RALLOC_GC_MAX_WORDS)
		request.npages = PFN_UP(RALLOC_GC_LARGE_OFFSET + arg->words * sizeof(u64));
	else
		request.buffer_size = buffer_size(heap, (1 + arg->words) * sizeof(u64));

	if (!mutator->starved) {
		error = pace_allocation(mutator, flips, request.buffer_size, request.npages) ?:
			wait_until_may_allocate(mutator) ?: try_alloc(mutator, &request);
		if (error != -ENOMEM)
			return error;
	}
	return alloc_starved(mutator, &request);
}
