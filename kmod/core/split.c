// SPDX-License-Identifier: GPL-2.0-only
/*
 * Releasing the empty pages of partly used runs.
 *
 * A run with whole pages that no object overlaps is split in up to three pieces:
 *
 *   | head: objects | gap: empty pages | tail: objects |
 *
 * The gap becomes a free run, so both its memory and its addresses can serve any
 * class. The head and the tail stay in the bin as runs of their own, less the free
 * regions that overlap the gap. No object moves, and each keeps its tag. So the
 * backing's view of the surviving pages, which processes read without a lock, stays
 * valid as it is.
 */
#include <linux/bitmap.h>
#include <linux/sched.h>

#include "core/bin.h"

/* Runs to examine under one hold of the lock. */
#define SCAN_BATCH	16
/* Decay leaves a bin alone while less than one part in this many of it is unused. */
#define MIN_SLACK_PARTS	16
/* Not charged to a cgroup, so that a heap in a full one can still shrink. */
#define DESCRIPTOR_GFP	(GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN)

/* The scan of one bin, in address order. */
struct scan {
	struct ralloc_bin *bin;
	unsigned long cursor;		/* the runs below this address are done */
	struct ralloc_run *gap, *tail;	/* unused descriptors */
	bool immediate;			/* ignore whether a run has aged */
	bool postponed;			/* a run with empty pages was left for the next scan */
};

/* Find the first empty pages of @run, as [*@start, *@end). */
static bool find_gap(const struct ralloc_run *run, unsigned long size, unsigned long *start,
		     unsigned long *end)
{
	unsigned int first, last;

	if (run->npages < 2 || run->npages > RALLOC_MAX_SPLIT_PAGES)
		return false;
	for_each_set_bitrange(first, last, run->free, run->nregs) {
		*start = first ? PAGE_ALIGN(run->addr + first * size) : ralloc_run_start(run);
		*end = last < run->nregs ? (run->addr + last * size) & PAGE_MASK :
					   ralloc_run_end(run);
		if (*start < *end)
			return true;
	}
	return false;
}

/* Make @piece the pages [@start, @end) of @whole, with the regions that lie within them. */
static void init_piece(struct ralloc_run *piece, const struct ralloc_run *whole,
		       unsigned long size, unsigned long start, unsigned long end)
{
	unsigned int first = start > whole->addr ? DIV_ROUND_UP(start - whole->addr, size) : 0;
	unsigned int last = min_t(unsigned long, (end - whole->addr) / size, whole->nregs);

	piece->addr = whole->addr + first * size;
	piece->npages = (end - start) >> PAGE_SHIFT;
	piece->split = true;
	piece->aged = true;
	piece->zeroed = false;
	piece->nregs = last - first;
	piece->tags = whole->tags ? whole->tags + first : NULL;
	bitmap_shift_right(piece->free, whole->free, first, RALLOC_RUN_REGIONS);
	bitmap_clear(piece->free, piece->nregs, RALLOC_RUN_REGIONS - piece->nregs);
	piece->nfree = bitmap_weight(piece->free, piece->nregs);
}

/* Cut [@start, @end) out of @run, and describe it in @scan->gap. */
static void split_run(struct scan *scan, struct ralloc_run *run, unsigned long start,
		      unsigned long end)
{
	struct ralloc_bin *bin = scan->bin;
	struct ralloc_class *class = bin->class;
	const struct ralloc_run whole = *run;
	bool has_head = start > ralloc_run_start(run), has_tail = end < ralloc_run_end(run);

	class->heap->backing->split(class, has_head + has_tail);
	ralloc_bin_remove(bin, run);
	if (has_head)
		init_piece(run, &whole, class->geo.size, ralloc_run_start(&whole), start);
	else
		init_piece(run, &whole, class->geo.size, end, ralloc_run_end(&whole));
	ralloc_bin_adopt(bin, run);

	if (has_head && has_tail) {
		struct ralloc_run *tail = scan->tail;

		scan->tail = NULL;
		init_piece(tail, &whole, class->geo.size, end, ralloc_run_end(&whole));
		ralloc_bin_adopt(bin, tail);
		/* Whoever finds @tail in the page map sees its owner. */
		smp_wmb();
		ralloc_pagemap_set(class->heap->map, end, tail->npages, tail, class->key);
	}
	scan->gap->addr = start;
	scan->gap->npages = (end - start) >> PAGE_SHIFT;
	scan->gap->nregs = 0;
	scan->gap->split = true;
	ralloc_pagemap_set(class->heap->map, start, scan->gap->npages, NULL, NULL);
}

/* The partly used run of @bin with the lowest address from @addr on, or NULL. */
static struct ralloc_run *find_partial_run(struct ralloc_bin *bin, unsigned long addr)
{
	struct ralloc_run *found = bin->active && bin->active->addr >= addr ? bin->active : NULL;

	for (struct rb_node *node = bin->partial.rb_node; node;) {
		struct ralloc_run *run = rb_entry(node, struct ralloc_run, node);

		if (run->addr >= addr && (!found || run->addr < found->addr))
			found = run;
		node = run->addr >= addr ? node->rb_left : node->rb_right;
	}
	return found;
}

/* Examine a few runs, and split at most one. Returns whether it did. */
static bool scan_batch(struct scan *scan)
{
	for (int i = 0; i < SCAN_BATCH; i++) {
		struct ralloc_run *run = find_partial_run(scan->bin, scan->cursor);
		unsigned long start, end;

		scan->cursor = run ? ralloc_run_end(run) : ULONG_MAX;
		if (!run)
			break;
		if (!find_gap(run, scan->bin->class->geo.size, &start, &end))
			continue;
		if (scan->immediate || run->aged) {
			split_run(scan, run, start, end);
			scan->cursor = end;
			return true;
		}
		run->aged = true;
		scan->postponed = true;
	}
	return false;
}

static void scan_bin(struct scan *scan)
{
	struct ralloc_arena *arena = scan->bin->arena;

	while (scan->cursor != ULONG_MAX) {
		bool did_split;

		scan->gap = scan->gap ?: ralloc_run_alloc(DESCRIPTOR_GFP);
		scan->tail = scan->tail ?: ralloc_run_alloc(DESCRIPTOR_GFP);
		if (!scan->gap || !scan->tail) {
			scan->postponed = true;
			return;
		}
		spin_lock_irq(&arena->lock);
		did_split = scan_batch(scan);
		spin_unlock_irq(&arena->lock);
		if (did_split) {
			ralloc_arena_retire(scan->bin, scan->gap);
			scan->gap = NULL;
		}
		cond_resched();
	}
}

/*
 * Turn the empty pages of the arena's partly used runs into free runs. Unless
 * @immediate, that is only for runs that no allocation has used since the last call.
 */
void ralloc_arena_split_runs(struct ralloc_arena *arena, bool immediate)
{
	struct scan scan = { .immediate = immediate };
	LIST_HEAD(pending);

	if (!arena->heap->backing->split)
		return;
	guard(mutex)(&arena->split_lock);
	spin_lock_irq(&arena->lock);
	list_splice_init(&arena->dirty_bins, &pending);
	if (immediate)
		list_splice_init(&arena->dense_bins, &pending);
	while ((scan.bin = list_first_entry_or_null(&pending, struct ralloc_bin, dirty_link))) {
		struct ralloc_bin *bin = scan.bin;

		bin->watched = true;
		if (!immediate && ralloc_bin_slack(bin) <
		    ((bin->npages - bin->parked_pages) << PAGE_SHIFT) / MIN_SLACK_PARTS) {
			list_move(&bin->dirty_link, &arena->dense_bins);
			continue;
		}
		list_del_init(&bin->dirty_link);
		spin_unlock_irq(&arena->lock);

		scan.cursor = 0;
		scan.postponed = false;
		scan_bin(&scan);

		spin_lock_irq(&arena->lock);
		if (scan.postponed)
			ralloc_bin_mark_dirty(bin);
	}
	spin_unlock_irq(&arena->lock);
	ralloc_run_free(scan.gap);
	ralloc_run_free(scan.tail);
}
