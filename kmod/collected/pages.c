// SPDX-License-Identifier: GPL-2.0-only
/*
 * A collected heap's memory: single pages behind the runs of a core arena, and
 * a list of free blocks in front of it. Pages are zeroed when they come from
 * the system. After that they hold nothing but the heap's own past.
 */
#include "collected/pacing.h"
#include "collected/pages.h"
#include "core/arena.h"

static struct ralloc_collected_heap *collected_heap_of(struct ralloc_heap *core)
{
	return container_of(core, struct ralloc_collected_heap, span.heap);
}

static void backing_give(struct ralloc_heap *core, struct ralloc_run *run)
{
	struct ralloc_collected_heap *heap = collected_heap_of(core);
	unsigned long *entry = ralloc_cpage(heap, run->addr);

	for (unsigned long i = 0; i < run->npages && entry[i]; i++) {
		unsigned long page = entry[i];

		WRITE_ONCE(entry[i], 0);
		*ralloc_cpage_crossing(page) = 0;
		free_page(page);
		cond_resched();
	}
	ralloc_account_uncharge(heap->common.account, ralloc_run_bytes(run));
	run->zeroed = true;
	ralloc_span_put(&heap->span, run);
}

static bool alloc_entry(unsigned long index, void *arg)
{
	unsigned long *entries = arg;

	WRITE_ONCE(entries[index], get_zeroed_page(RALLOC_USER_GFP));
	return entries[index];
}

static int backing_take(struct ralloc_heap *core, struct ralloc_run *run, unsigned long npages,
			unsigned long align, int node, gfp_t gfp)
{
	/* The caller keeps @run, so giving up needs a descriptor of its own. */
	struct ralloc_run *undo = ralloc_run_alloc(gfp);
	struct ralloc_collected_heap *heap = collected_heap_of(core);

	if (!undo || !ralloc_account_charge(heap->common.account, npages << PAGE_SHIFT)) {
		node = -ENOMEM;
	} else if (ralloc_span_take(&heap->span, run, npages, align, true)) {
		WRITE_ONCE(heap->fragmented, true);
		ralloc_account_uncharge(heap->common.account, npages << PAGE_SHIFT);
		node = -ENOMEM;
	} else if (!ralloc_account_populate(heap->common.account, npages, gfp, alloc_entry,
					    ralloc_cpage(heap, run->addr))) {
		undo->addr = run->addr;
		undo->npages = npages;
		backing_give(core, undo);
		return -ENOMEM;
	}
	ralloc_run_free(undo);
	return node;
}

static const struct ralloc_backing backing = {
	.take = backing_take,
	.give = backing_give,
};

/* The first block is left out, for forward_fast(). On failure too, destroy the pages. */
int ralloc_cpages_init(struct ralloc_collected_heap *heap)
{
	return ralloc_span_init(&heap->span, &backing, heap->common.account, RALLOC_CBLOCK_SIZE,
				heap->view_size - RALLOC_CBLOCK_SIZE, 1);
}

void ralloc_cpages_destroy(struct ralloc_collected_heap *heap)
{
	struct list_head *lists[] = {
		&heap->gray_blocks.runs, &heap->gray_large.runs, &heap->blocks, &heap->large,
		&heap->from_blocks, &heap->from_large, &heap->free_blocks,
	};
	struct ralloc_run *run, *next;

	for (int i = 0; i < ARRAY_SIZE(lists); i++) {
		list_for_each_entry_safe(run, next, lists[i], link) {
			ralloc_cpages_put(heap, run);
			cond_resched();
		}
	}
	ralloc_span_destroy(&heap->span);
}

void ralloc_cpages_set(struct ralloc_collected_heap *heap, const struct ralloc_run *run,
		       unsigned long flags)
{
	unsigned long *entry = ralloc_cpage(heap, run->addr), *end = entry + run->npages;

	for (; entry < end; entry++)
		WRITE_ONCE(*entry, (*entry & PAGE_MASK) | flags);
}

/* Get a run that is not in use yet. Needs no lock. */
struct ralloc_run *ralloc_cpages_get(struct ralloc_collected_heap *heap, unsigned long npages)
{
	struct ralloc_heap *core = &heap->span.heap;
	struct ralloc_arena *arena = core->arenas;
	struct ralloc_run *run = ralloc_arena_get(&arena, npages, 1, RALLOC_USER_GFP, false);
	long excess = atomic_long_read(&core->held) + npages - (heap->limit >> PAGE_SHIFT);

	if (run)
		return run;
	if (npages > totalram_pages())
		return NULL;
	/* The idle runs are all too short, and they count against the limits. */
	if (excess > 0)
		ralloc_heap_release(core, excess);
	run = ralloc_arena_get(&arena, npages, 1, RALLOC_USER_GFP, true);
	if (!run && ralloc_heap_release(core, ULONG_MAX))
		run = ralloc_arena_get(&arena, npages, 1, RALLOC_USER_GFP, true);
	return run;
}

/* Take @run, which no view has mapped, off its list and out of use. */
void ralloc_cpages_put(struct ralloc_collected_heap *heap, struct ralloc_run *run)
{
	list_del(&run->link);
	ralloc_cpages_set(heap, run, 0);
	ralloc_pagemap_set(&heap->span.map, run->addr, run->npages, NULL, NULL);
	run->zeroed = false;
	ralloc_arena_put(heap->span.heap.arenas, run);
}

/* The run of the large or pinned object that has the page at @offset. */
struct ralloc_run *ralloc_cpages_object(struct ralloc_collected_heap *heap, unsigned long offset)
{
	struct ralloc_run *run;

	rcu_read_lock();
	run = ralloc_pagemap_get(&heap->span.map, offset, NULL);
	rcu_read_unlock();
	return run;
}

/* Have at least @count free blocks. */
int ralloc_free_blocks_fill(struct ralloc_collected_heap *heap, unsigned long count)
{
	while (heap->nr_free_blocks < count) {
		struct ralloc_run *block = ralloc_cpages_get(heap, RALLOC_CBLOCK_PAGES);

		if (!block)
			return -ENOMEM;
		list_add_tail(&block->link, &heap->free_blocks);
		heap->nr_free_blocks++;
		heap->nr_blocks++;
	}
	return 0;
}

/* Move a free block, of which there must be one, to the end of @list. */
struct ralloc_run *ralloc_free_blocks_take(struct ralloc_collected_heap *heap,
					   struct list_head *list)
{
	struct ralloc_run *block = list_first_entry(&heap->free_blocks, struct ralloc_run, link);

	list_move_tail(&block->link, list);
	heap->nr_free_blocks--;
	return block;
}

/* Take @block, which no view has mapped, out of use. */
void ralloc_free_blocks_add(struct ralloc_collected_heap *heap, struct ralloc_run *block)
{
	ralloc_cpages_set(heap, block, 0);
	list_move(&block->link, &heap->free_blocks);
	heap->nr_free_blocks++;
}

static void put_free_block(struct ralloc_collected_heap *heap)
{
	ralloc_cpages_put(heap, list_last_entry(&heap->free_blocks, struct ralloc_run, link));
	heap->nr_free_blocks--;
	heap->nr_blocks--;
}

/* Give the arena a block, if the heap has over @bytes and the reserve can do without. */
bool ralloc_free_blocks_shrink(struct ralloc_collected_heap *heap, unsigned long bytes)
{
	if (heap->nr_blocks * RALLOC_CBLOCK_SIZE + (heap->large_pages << PAGE_SHIFT) <= bytes ||
	    heap->nr_free_blocks <= ralloc_pacing_free_blocks_needed(heap, 0, 0))
		return false;
	put_free_block(heap);
	return true;
}

/*
 * Replace all free blocks of an idle heap. The new ones fill the span's shortest gaps, which
 * leaves the long ones to large objects. If this fails, the next flip fills the reserve.
 */
int ralloc_free_blocks_repack(struct ralloc_collected_heap *heap)
{
	while (heap->nr_free_blocks) {
		put_free_block(heap);
		cond_resched();
	}
	ralloc_heap_trim(&heap->span.heap);
	return ralloc_free_blocks_fill(heap, ralloc_pacing_free_blocks_needed(heap, 0, 0));
}
