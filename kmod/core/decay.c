// SPDX-License-Identifier: GPL-2.0-only
/*
 * Decay of idle pages. An arena keeps the low-water mark of its idle pages.
 * That many were not needed at any time in the period, so they go back. Unlike
 * an age per run, the mark is not fooled by traffic at the edge of a long run.
 */
#include <linux/sched.h>
#include <linux/sizes.h>

#include "core/bin.h"
#include "core/trace.h"

#define STEP_PAGES	(SZ_16M >> PAGE_SHIFT)

/* Give @run, which has no owner and no page map entries, to the backing. Returns its length. */
unsigned long ralloc_arena_give(struct ralloc_arena *arena, struct ralloc_run *run)
{
	struct ralloc_heap *heap = arena->heap;
	unsigned long npages = run->npages;

	heap->backing->give(heap, run);
	atomic_long_sub(npages, &heap->held);
	atomic_long_add(npages, &heap->given);
	trace_ralloc_pages_give(arena, npages);
	return npages;
}

/* Give one free run, of about @max_count pages at most, to the backing. */
static unsigned long give_step(struct ralloc_arena *arena, unsigned long max_count)
{
	struct ralloc_run *spare = ralloc_run_alloc(GFP_NOWAIT | __GFP_NOWARN), *run;
	unsigned long flags;

	spin_lock_irqsave(&arena->lock, flags);
	run = ralloc_runset_take_longest(&arena->free, max_count, &spare);
	ralloc_arena_note_idle(arena);
	spin_unlock_irqrestore(&arena->lock, flags);
	ralloc_run_free(spare);
	return run ? ralloc_arena_give(arena, run) : 0;
}

/* Give back up to @npages of the pages that are idle now. Returns how many went. */
unsigned long ralloc_decay_release(struct ralloc_arena *arena, unsigned long npages)
{
	unsigned long done = 0, step;
	long unpark;

	npages = min(npages, data_race(ralloc_arena_idle(arena)));

	/* Retire first, so that neighbours merge and go back together. */
	for (unpark = npages - data_race(arena->free.npages); unpark > 0; unpark -= step) {
		step = ralloc_arena_retire_parked(arena, NULL);
		if (!step)
			break;
		cond_resched();
	}

	for (; done < npages; done += step) {
		step = give_step(arena, min_t(unsigned long, npages - done, STEP_PAGES));
		if (!step)
			break;
		cond_resched();
	}
	return done;
}

void ralloc_decay_work(struct work_struct *work)
{
	struct ralloc_arena *arena = container_of(work, struct ralloc_arena, decay.work);

	ralloc_decay_release(arena, data_race(arena->idle_low));

	ralloc_arena_split_runs(arena, false);

	/* Start another period, unless there is nothing to do. */
	spin_lock_irq(&arena->lock);
	arena->decaying = false;
	if (ralloc_arena_idle(arena) || !list_empty(&arena->dirty_bins))
		ralloc_arena_start_decay(arena);
	spin_unlock_irq(&arena->lock);
}
