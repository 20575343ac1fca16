// SPDX-License-Identifier: GPL-2.0-only
/* The inspection and the validator of collected heaps. */
#include "collected/cycle.h"
#include "collected/pages.h"

static void describe_heap(struct ralloc_heap_entry *entry, struct ralloc_heap_row *row)
{
	struct ralloc_collected_heap *heap = ralloc_collected_heap_of_entry(entry);
	struct ralloc_gc_stats stats;

	ralloc_collected_heap_get_stats(heap, &stats);
	row->limit = stats.limit;
	row->held = stats.held;
	row->live = stats.used;
	row->idle = ralloc_heap_idle(&heap->span.heap) << PAGE_SHIFT;
	row->metadata = ralloc_collected_heap_metadata(heap) + ralloc_span_metadata(&heap->span);
	row->released = atomic_long_read(&heap->span.heap.given) << PAGE_SHIFT;
	row->gc_steps = stats.flips;
	row->members = stats.threads;
}

static bool next_member(struct ralloc_heap_entry *entry, u64 *cursor,
			struct ralloc_member_row *row)
{
	struct ralloc_collected_heap *heap = ralloc_collected_heap_of_entry(entry);
	struct ralloc_mutator *mutator;
	unsigned long id = *cursor;

	guard(mutex)(&heap->lock);
	mutator = xa_find(&heap->mutators, &id, ULONG_MAX, XA_PRESENT);
	if (!mutator)
		return false;
	row->id = id;
	row->pid = pid_vnr(mutator->pid);
	*cursor = id + 1;
	return true;
}

/* Only a thread of the heap can start a cycle. */
static void collect_heap(struct ralloc_heap_entry *entry)
{
	guard(mutex)(&ralloc_collected_heap_of_entry(entry)->lock);
	ralloc_cycle_trim(ralloc_collected_heap_of_entry(entry));
}

/* Add up the pages of the runs on @list. False if one's first page is not of a @kinds. */
static bool count_pages(struct ralloc_collected_heap *heap, struct list_head *list,
			unsigned long kinds, unsigned long *npages)
{
	struct ralloc_run *run;

	list_for_each_entry(run, list, link) {
		unsigned long entry = *ralloc_cpage(heap, run->addr);

		if (!ralloc_cpage_words(entry) ||
		    (kinds ? !(entry & kinds) : offset_in_page(entry)))
			return false;
		*npages += run->npages;
		cond_resched();
	}
	return true;
}

static bool runs_valid(struct ralloc_collected_heap *heap)
{
	const unsigned long own = RALLOC_PAGE_LARGE | RALLOC_PAGE_PINNED;
	unsigned long free_blocks = 0, small = 0, large = 0;

	guard(mutex)(&heap->lock);
	return !heap->stats.poison && count_pages(heap, &heap->free_blocks, 0, &free_blocks) &&
	       count_pages(heap, &heap->blocks, RALLOC_PAGE_SMALL, &small) &&
	       count_pages(heap, &heap->from_blocks, RALLOC_PAGE_SMALL, &small) &&
	       count_pages(heap, &heap->gray_blocks.runs, RALLOC_PAGE_SMALL, &small) &&
	       count_pages(heap, &heap->large, own, &large) &&
	       count_pages(heap, &heap->from_large, own, &large) &&
	       count_pages(heap, &heap->gray_large.runs, own, &large) &&
	       free_blocks == heap->nr_free_blocks * RALLOC_CBLOCK_PAGES &&
	       free_blocks + small == heap->nr_blocks * RALLOC_CBLOCK_PAGES &&
	       large <= heap->large_pages &&
	       heap->nr_free_blocks + heap->copy_blocks >= heap->reserved;
}

static bool validate_heap(struct ralloc_heap_entry *entry)
{
	return runs_valid(ralloc_collected_heap_of_entry(entry)) &&
	       ralloc_span_valid(&ralloc_collected_heap_of_entry(entry)->span);
}

const struct ralloc_inspect_ops ralloc_collected_heap_inspect_ops = {
	.kind = RALLOC_KIND_COLLECTED,
	.describe = describe_heap,
	.next_member = next_member,
	.collect = collect_heap,
	.validate = validate_heap,
};
