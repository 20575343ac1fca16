// SPDX-License-Identifier: GPL-2.0-only
/* The phases of a collection cycle, and the steps that callers take through them. */
#include <linux/sched/signal.h>

#include "collected/copy.h"
#include "collected/cycle.h"
#include "collected/pacing.h"

/* Other steps, as the bytes that could be scanned in the same time. */
#define WEAK_WORK	32
#define UNMAP_WORK	SZ_8K
#define BLOCK_WORK	128
#define RUN_WORK	512
#define PAGE_WORK	16

/* The work between chances for others to take the lock. */
#define SLICE		SZ_16K

/* Start a cycle. The heap is idle, and no mutator is running. */
int ralloc_cycle_flip(struct ralloc_collected_heap *heap)
{
	unsigned long reserve = ralloc_pacing_reserve_blocks(heap->small_bytes, heap->large_pages);

	if (ralloc_free_blocks_fill(heap, reserve))
		return -ENOMEM;
	heap->reserved = reserve;
	ralloc_pacing_set_pace(heap);

	heap->stats.flips++;
	heap->phase = RALLOC_GC_SCAN;
	heap->odd ^= RALLOC_PAGE_ODD;
	heap->from = heap->to;
	heap->to = heap->base + heap->stats.flips % heap->views * heap->view_size;
	heap->from_bytes = heap->small_bytes;
	heap->fresh = 0;
	heap->fresh_end = 0;
	list_splice_init(&heap->blocks, &heap->from_blocks);
	list_splice_init(&heap->large, &heap->from_large);
	swap(heap->mapped, heap->from_mapped);
	heap->unmapped = 0;

	ralloc_roots_forward(heap);
	return ralloc_collected_heap_error(heap);
}

static bool sweep_step(struct ralloc_collected_heap *heap)
{
	struct ralloc_run *run;

	run = list_first_entry_or_null(&heap->from_blocks, struct ralloc_run, link);
	if (run) {
		ralloc_free_blocks_add(heap, run);
		heap->debt -= BLOCK_WORK;
		return true;
	}

	run = list_first_entry_or_null(&heap->from_large, struct ralloc_run, link);
	if (!run)
		return false;
	if (*ralloc_cpage(heap, run->addr) & RALLOC_PAGE_PINNED)
		ralloc_barrier_unmap_pinned(heap, run);
	heap->large_pages -= run->npages;
	heap->debt -= RUN_WORK + run->npages * PAGE_WORK;
	ralloc_cpages_put(heap, run);
	return true;
}

/* From-space is gone, so only the copies of it count. */
static void account_cycle(struct ralloc_collected_heap *heap)
{
	unsigned long copied = heap->copy_blocks * RALLOC_CBLOCK_SIZE - heap->padding;

	heap->small_bytes += copied - heap->from_bytes;
	heap->copy_blocks = 0;
	heap->reserved = 0;
	heap->padding = 0;
	heap->stats.copied += copied;
	heap->stats.live = heap->small_bytes + (heap->large_pages << PAGE_SHIFT);
	ralloc_pacing_set_trigger(heap);
}

static void run_step(struct ralloc_collected_heap *heap)
{
	switch (heap->phase) {
	case RALLOC_GC_SCAN:
		ralloc_scan_step(heap);
		break;
	case RALLOC_GC_WEAK:
		heap->debt -= WEAK_WORK;
		if (!ralloc_weak_step(heap))
			heap->phase = RALLOC_GC_UNMAP;
		break;
	case RALLOC_GC_UNMAP:
		heap->debt -= UNMAP_WORK;
		if (!ralloc_barrier_unmap_step(heap))
			heap->phase = RALLOC_GC_SWEEP;
		break;
	case RALLOC_GC_SWEEP:
		if (!sweep_step(heap)) {
			account_cycle(heap);
			heap->phase = RALLOC_GC_TRIM;
		}
		break;
	case RALLOC_GC_TRIM:
		heap->debt -= RUN_WORK;
		if (!ralloc_free_blocks_shrink(heap,
					       heap->trigger + heap->trigger / RALLOC_PACING_SLACK))
			heap->phase = RALLOC_GC_IDLE;
		break;
	case RALLOC_GC_IDLE:
		break;
	}
}

/* Do about @bytes of work, if there is that much, without dropping the lock. */
int ralloc_cycle_work(struct ralloc_collected_heap *heap, unsigned long bytes)
{
	long goal = heap->debt - bytes;

	while (heap->debt > goal && heap->phase != RALLOC_GC_IDLE && !heap->stats.poison)
		run_step(heap);
	return ralloc_collected_heap_error(heap);
}

static int yield_lock(struct ralloc_collected_heap *heap)
{
	mutex_unlock(&heap->lock);
	cond_resched();
	mutex_lock(&heap->lock);
	return fatal_signal_pending(current) ? -EINTR : 0;
}

/*
 * Do the work that comes with adding @cost, less what traps and collector threads
 * have done ahead. Nobody pays for another's allocation. May drop the lock.
 */
int ralloc_cycle_pay(struct ralloc_collected_heap *heap, unsigned long cost)
{
	long due = min_t(size_t, size_mul(cost, heap->pace) / RALLOC_PACE_UNIT, 2 * heap->limit);
	int error = 0;

	heap->debt += due;
	while (!error && heap->phase != RALLOC_GC_IDLE && due > 0 && heap->debt > 0) {
		long before = heap->debt;

		error = ralloc_cycle_work(heap, min_t(long, min(due, before), SLICE));
		due -= before - heap->debt;
		error = error ?: yield_lock(heap);
	}
	return error;
}

/* The caller is a running mutator, so no other cycle starts while the lock is dropped. */
int ralloc_cycle_finish(struct ralloc_collected_heap *heap)
{
	int error = 0;

	while (!error && heap->phase != RALLOC_GC_IDLE)
		error = ralloc_cycle_work(heap, SLICE) ?: yield_lock(heap);
	return error;
}

/* Give the system everything but the objects and the reserve. Drops the lock. */
int ralloc_cycle_trim(struct ralloc_collected_heap *heap)
{
	int error = 0;

	while (!error && ralloc_free_blocks_shrink(heap, 0))
		error = yield_lock(heap);
	mutex_unlock(&heap->lock);
	ralloc_heap_release(&heap->span.heap, ULONG_MAX);
	mutex_lock(&heap->lock);
	return error;
}

static bool has_news(struct ralloc_mutator *mutator)
{
	return data_race(mutator->heap->phase != RALLOC_GC_IDLE || mutator->heap->stats.poison ||
			 mutator->detached);
}

/* Be a collector thread until @mutator is detached. Signals restart the call. */
int ralloc_cycle_serve(struct ralloc_mutator *mutator)
{
	struct ralloc_collected_heap *heap = mutator->heap;
	int error = 0;

	while (!error && !mutator->detached) {
		error = ralloc_cycle_work(heap, SLICE);
		mutex_unlock(&heap->lock);
		cond_resched();
		if (wait_event_interruptible(heap->wait, has_news(mutator)) ||
		    signal_pending(current))
			error = error ?: -ERESTARTNOINTR;
		mutex_lock(&heap->lock);
	}
	return error;
}
