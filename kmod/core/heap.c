// SPDX-License-Identifier: GPL-2.0-only
/* A heap as the set of its arenas. */
#include <linux/slab.h>

#include "core/bin.h"

#define for_each_arena(arena, heap)					\
	for (struct ralloc_arena *arena = (heap)->arenas;		\
	     arena < (heap)->arenas + (heap)->nr_arenas; arena++)

int ralloc_heap_init(struct ralloc_heap *heap, const struct ralloc_backing *backing,
		     struct ralloc_pagemap *map, unsigned int most_per_node, gfp_t gfp)
{
	unsigned int per_node = DIV_ROUND_UP(num_possible_cpus(), num_possible_nodes());

	*heap = (struct ralloc_heap) {
		.backing = backing,
		.map = map,
		.per_node = roundup_pow_of_two(min(per_node, most_per_node)),
	};
	heap->arenas = kvcalloc(nr_node_ids * heap->per_node, sizeof(*heap->arenas), gfp);
	if (!heap->arenas)
		return -ENOMEM;
	heap->nr_arenas = nr_node_ids * heap->per_node;

	for_each_arena(arena, heap) {
		spin_lock_init(&arena->lock);
		arena->node = (arena - heap->arenas) / heap->per_node;
		arena->heap = heap;
		INIT_LIST_HEAD(&arena->parked);
		INIT_LIST_HEAD(&arena->dirty_bins);
		INIT_LIST_HEAD(&arena->dense_bins);
		mutex_init(&arena->split_lock);
		ralloc_runset_init(&arena->free, map);
		INIT_DELAYED_WORK(&arena->decay, ralloc_decay_work);
	}
	return 0;
}

void ralloc_heap_stop_decay(struct ralloc_heap *heap)
{
	for_each_arena(arena, heap)
		cancel_delayed_work_sync(&arena->decay);
}

/* The heap's classes must be gone. A zeroed heap may be destroyed too. */
void ralloc_heap_destroy(struct ralloc_heap *heap)
{
	ralloc_heap_stop_decay(heap);
	ralloc_heap_release(heap, ULONG_MAX);
	kvfree(heap->arenas);
}

/* Give up to @npages idle pages to the backing now, and return how many went. */
unsigned long ralloc_heap_release(struct ralloc_heap *heap, unsigned long npages)
{
	unsigned long done = 0;

	for_each_arena(arena, heap)
		if (done < npages)
			done += ralloc_decay_release(arena, npages - done);
	return done;
}

/* Release every page without an object, also those that decay is releasing now. */
void ralloc_heap_trim(struct ralloc_heap *heap)
{
	for_each_arena(arena, heap) {
		ralloc_arena_split_runs(arena, true);
		flush_work(&arena->decay.work);
	}
	ralloc_heap_release(heap, ULONG_MAX);
}

unsigned long ralloc_heap_idle(struct ralloc_heap *heap)
{
	unsigned long npages = 0;

	for_each_arena(arena, heap)
		npages += data_race(ralloc_arena_idle(arena));
	return npages;
}

bool ralloc_heap_valid(struct ralloc_heap *heap)
{
	for_each_arena(arena, heap)
		if (!ralloc_arena_valid(arena))
			return false;
	return true;
}
