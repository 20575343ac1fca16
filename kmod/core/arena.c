// SPDX-License-Identifier: GPL-2.0-only
/* The page-run arena: free runs first, then parked ones, then the backing. */
#include <linux/sched.h>

#include "core/arena.h"
#include "core/trace.h"

/* Add @run, which has no page map entries, to the free runs. */
void ralloc_arena_put(struct ralloc_arena *arena, struct ralloc_run *run)
{
	unsigned long flags;

	spin_lock_irqsave(&arena->lock, flags);
	ralloc_runset_put(&arena->free, run);
	ralloc_arena_note_idle(arena);
	spin_unlock_irqrestore(&arena->lock, flags);
}

static void retire_now(struct ralloc_bin *bin, struct ralloc_run *run)
{
	struct ralloc_heap *heap = bin->class->heap;

	if (heap->backing->unbind)
		heap->backing->unbind(bin->class, run);
	ralloc_pagemap_set(heap->map, run->addr, ralloc_mapped_pages(run), NULL, NULL);
	run->addr = ralloc_run_start(run);
	run->split = false;
	run->zeroed = false;
	ralloc_arena_put(bin->arena, run);
}

static void retire_after_grace(struct rcu_head *rcu)
{
	struct ralloc_run *run = container_of(rcu, struct ralloc_run, rcu);

	retire_now(run->bin, run);
}

/* Turn @run, which has just left @bin, into free pages. */
void ralloc_arena_retire(struct ralloc_bin *bin, struct ralloc_run *run)
{
	if (bin->class->typesafe) {
		run->bin = bin;
		call_rcu(&run->rcu, retire_after_grace);
	} else {
		retire_now(bin, run);
	}
}

/* Retire the oldest parked run of @bin, or of any bin. Returns its length, or zero. */
unsigned long ralloc_arena_retire_parked(struct ralloc_arena *arena, struct ralloc_bin *bin)
{
	struct ralloc_run *run = NULL;
	unsigned long flags, npages = 0;

	/* Lets ralloc_class_quiesce() wait for runs that are between owners. */
	rcu_read_lock();
	spin_lock_irqsave(&arena->lock, flags);
	if (!bin)
		run = list_first_entry_or_null(&arena->parked, struct ralloc_run, age);
	else if (!list_empty(&bin->parked))
		run = list_last_entry(&bin->parked, struct ralloc_run, link);
	if (run) {
		bin = run->owner;
		npages = run->npages;
		ralloc_arena_unpark(bin, run);
		bin->nr_runs--;
		bin->npages -= npages;
		WRITE_ONCE(run->owner, NULL);
	}
	spin_unlock_irqrestore(&arena->lock, flags);

	if (run)
		ralloc_arena_retire(bin, run);
	rcu_read_unlock();
	return npages;
}

static bool take_free(struct ralloc_arena *arena, struct ralloc_run *run, unsigned long npages,
		      unsigned long align, struct ralloc_run **spare)
{
	unsigned long flags;
	bool found;

	if (data_race(arena->free.npages) < npages)
		return false;

	spin_lock_irqsave(&arena->lock, flags);
	found = ralloc_runset_take(&arena->free, run, npages, align, spare);
	ralloc_arena_note_idle(arena);
	spin_unlock_irqrestore(&arena->lock, flags);
	return found;
}

/* Parked runs need not be neighbours, so give up after twice the pages wanted. */
static bool take_idle(struct ralloc_arena *arena, struct ralloc_run *run, unsigned long npages,
		      unsigned long align, struct ralloc_run **spare, gfp_t gfp)
{
	unsigned long retired = 0, step;

	while (!take_free(arena, run, npages, align, spare)) {
		if (retired >= 2 * npages || !data_race(arena->parked_pages))
			return false;
		step = ralloc_arena_retire_parked(arena, NULL);
		if (!step)
			return false;
		retired += step;
		if (gfpflags_allow_blocking(gfp))
			cond_resched();
	}
	return true;
}

/* What the backing supplies beyond @npages becomes a free run, under *@spare. */
static bool take_new(struct ralloc_arena **arena, struct ralloc_run *run, unsigned long npages,
		     unsigned long align, struct ralloc_run **spare, gfp_t gfp)
{
	struct ralloc_heap *heap = (*arena)->heap;
	int node = heap->backing->take(heap, run, npages, align, (*arena)->node, gfp);

	if (node < 0)
		return false;
	if (node != (*arena)->node)
		*arena = &heap->arenas[ralloc_heap_arena(heap, node, 0)];
	atomic_long_add(run->npages, &heap->held);
	trace_ralloc_pages_take(*arena, run->npages);

	if (run->npages > npages) {
		struct ralloc_run *rest = *spare;

		*spare = NULL;
		rest->addr = run->addr + (npages << PAGE_SHIFT);
		rest->npages = run->npages - npages;
		rest->zeroed = run->zeroed;
		run->npages = npages;
		ralloc_arena_put(*arena, rest);
	}
	return true;
}

/*
 * Get @npages at a multiple of @align pages, asking the backing only if @grow.
 * Pages that turn out to be another node's change *@arena to one of that node.
 */
struct ralloc_run *ralloc_arena_get(struct ralloc_arena **arena, unsigned long npages,
				    unsigned long align, gfp_t gfp, bool grow)
{
	struct ralloc_run *run = ralloc_run_alloc(gfp), *spare = NULL;
	bool found = false;

	if (align > 1)
		spare = ralloc_run_alloc(gfp);
	if (run && (spare || align == 1)) {
		found = take_idle(*arena, run, npages, align, &spare, gfp);
		if (!found && grow) {
			spare = spare ?: ralloc_run_alloc(gfp);
			found = spare && take_new(arena, run, npages, align, &spare, gfp);
		}
	}

	ralloc_run_free(spare);
	if (found)
		return run;
	ralloc_run_free(run);
	return NULL;
}

static bool parked_valid(struct ralloc_arena *arena)
{
	unsigned long npages = 0, seen = 0;
	struct ralloc_run *run;

	list_for_each_entry(run, &arena->parked, age) {
		struct ralloc_bin *bin = run->owner;

		if (bin->arena != arena || run->nfree != run->nregs)
			return false;
		npages += run->npages;
		if (++seen == RALLOC_CHECK_RUNS)
			return npages <= arena->parked_pages;
	}
	return npages == arena->parked_pages;
}

bool ralloc_arena_valid(struct ralloc_arena *arena)
{
	unsigned long flags;
	bool valid;

	spin_lock_irqsave(&arena->lock, flags);
	valid = ralloc_runset_valid(&arena->free) && parked_valid(arena) &&
		(arena->decaying || !ralloc_arena_idle(arena));
	spin_unlock_irqrestore(&arena->lock, flags);
	return valid;
}
