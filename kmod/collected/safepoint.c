// SPDX-License-Identifier: GPL-2.0-only
/*
 * Stopping the mutators for a flip.
 *
 * A mutator that is inside the heap is running, except while it waits in
 * ralloc_mutator_yield(). The first waiter that finds none running does the whole
 * flip, so the flip does not depend on the thread that requested it.
 *
 * A signal, a stop or a freezer ends a wait with -ERESTARTNOINTR. The mutator counts
 * as running until its call is restarted, because a signal handler may use the
 * heap's objects or leave with longjmp(). Callers must be safe to restart.
 */
#include <linux/sched/signal.h>

#include "collected/cycle.h"

static bool wait_is_over(struct ralloc_collected_heap *heap, u64 flips)
{
	return data_race(!heap->stopping || !heap->running || heap->stats.poison ||
			 heap->stats.flips != flips);
}

/* Wait once, without the lock. Only the time spent here counts towards the timeout. */
static int wait_for_flip(struct ralloc_mutator *mutator)
{
	struct ralloc_collected_heap *heap = mutator->heap;
	u64 flips = heap->stats.flips;
	ktime_t start = ktime_get();
	int result;

	mutex_unlock(&heap->lock);
	result = wait_event_interruptible_hrtimeout(heap->wait, wait_is_over(heap, flips),
						    heap->timeout - mutator->wait_time);
	mutator->wait_time += ktime_get() - start;
	mutex_lock(&heap->lock);
	if (heap->stats.flips != flips)
		mutator->wait_time = 0;
	/* A wait that has ended is not restarted, or its caller would request another flip. */
	return result == -ERESTARTSYS && heap->stopping && heap->stats.flips == flips ?
	       -ERESTARTNOINTR : 0;
}

/* If a flip is requested, wait until it has been done or has timed out. */
int ralloc_mutator_yield(struct ralloc_mutator *mutator)
{
	struct ralloc_collected_heap *heap = mutator->heap;
	int error = 0;

	heap->running--;
	while (heap->stopping && !error) {
		if (heap->running && mutator->wait_time < heap->timeout && !heap->stats.poison) {
			error = wait_for_flip(mutator);
			continue;
		}
		heap->stop_error = ralloc_collected_heap_error(heap) ?:
				   heap->running ? -ETIMEDOUT : ralloc_cycle_flip(heap);
		heap->stopping = false;
		wake_up_all(&heap->wait);
	}
	heap->running++;
	if (error)
		return error;
	mutator->wait_time = 0;
	WRITE_ONCE(mutator->shared->stop, heap->stress || heap->stats.poison);
	return ralloc_collected_heap_error(heap);
}

/* Have the heap, which is idle, flipped. */
int ralloc_mutator_stop_all(struct ralloc_mutator *mutator)
{
	struct ralloc_collected_heap *heap = mutator->heap;
	u64 flips = heap->stats.flips;

	if (!heap->stopping) {
		heap->stopping = true;
		ralloc_mutators_interrupt(heap);
		if (heap->starved_count)
			wake_up_all(&heap->wait);
	}
	return ralloc_mutator_yield(mutator) ?: heap->stats.flips == flips ? heap->stop_error : 0;
}

/* Finish any cycle, and see another one started. */
int ralloc_cycle_start(struct ralloc_mutator *mutator)
{
	return ralloc_cycle_finish(mutator->heap) ?: ralloc_mutator_stop_all(mutator);
}

int ralloc_cycle_collect(struct ralloc_mutator *mutator)
{
	return ralloc_cycle_start(mutator) ?: ralloc_cycle_finish(mutator->heap);
}

/* A point where the caller's objects may move. */
int ralloc_mutator_poll(struct ralloc_mutator *mutator)
{
	return mutator->heap->stress ? ralloc_cycle_collect(mutator) :
				       ralloc_mutator_yield(mutator);
}
