/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_CORE_ARENA_H
#define RALLOC_CORE_ARENA_H

#include "core/heap.h"

#define RALLOC_DECAY_PERIOD	(2 * HZ)

static inline unsigned long ralloc_arena_idle(const struct ralloc_arena *arena)
{
	return arena->free.npages + arena->parked_pages;
}

/* Under the lock. */
static inline void ralloc_arena_start_decay(struct ralloc_arena *arena)
{
	if (!arena->decaying) {
		arena->decaying = true;
		arena->idle_low = ralloc_arena_idle(arena);
		ralloc_queue_delayed_work(ralloc_wq, &arena->decay, RALLOC_DECAY_PERIOD);
	}
}

/* Call under the lock whenever the number of idle pages has changed. */
static inline void ralloc_arena_note_idle(struct ralloc_arena *arena)
{
	unsigned long idle = ralloc_arena_idle(arena);

	arena->idle_low = min(arena->idle_low, idle);
	if (unlikely(!arena->decaying) && idle)
		ralloc_arena_start_decay(arena);
}

/* Move @run, which is empty and on no list, to the parked runs. Under the lock. */
static inline void ralloc_arena_park(struct ralloc_bin *bin, struct ralloc_run *run)
{
	struct ralloc_arena *arena = bin->arena;

	run->zeroed = false;
	list_add(&run->link, &bin->parked);
	list_add_tail(&run->age, &arena->parked);
	bin->parked_pages += run->npages;
	arena->parked_pages += run->npages;
	ralloc_arena_note_idle(arena);
}

/* Under the lock. The caller notes the change if the pages are going into use. */
static inline void ralloc_arena_unpark(struct ralloc_bin *bin, struct ralloc_run *run)
{
	list_del(&run->link);
	list_del(&run->age);
	bin->parked_pages -= run->npages;
	bin->arena->parked_pages -= run->npages;
}

/* The pages of @run that have page map entries while it serves a class. */
static inline unsigned long ralloc_mapped_pages(const struct ralloc_run *run)
{
	return run->nregs == 1 && !run->split ? 1 : run->npages;
}

struct ralloc_run *ralloc_arena_get(struct ralloc_arena **arena, unsigned long npages,
				    unsigned long align, gfp_t gfp, bool grow);
void ralloc_arena_put(struct ralloc_arena *arena, struct ralloc_run *run);
void ralloc_arena_retire(struct ralloc_bin *bin, struct ralloc_run *run);
unsigned long ralloc_arena_retire_parked(struct ralloc_arena *arena, struct ralloc_bin *bin);
bool ralloc_arena_valid(struct ralloc_arena *arena);

/* decay.c */
unsigned long ralloc_arena_give(struct ralloc_arena *arena, struct ralloc_run *run);
unsigned long ralloc_decay_release(struct ralloc_arena *arena, unsigned long npages);
void ralloc_decay_work(struct work_struct *work);

#endif
