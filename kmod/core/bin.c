// SPDX-License-Identifier: GPL-2.0-only
/*
 * A bin holds one class's runs in one arena. It fills from its active run, then
 * from the lowest-addressed partly used one, so that high runs tend to empty.
 * wants_whole_runs() has the one exception.
 */
#include <linux/bitmap.h>

#include "core/bin.h"

/*
 * Filing a run takes about FILE_STEPS steps, and one for each level of the tree.
 * One hold of the lock has HOLD_STEPS of them, so it is no longer in a larger heap.
 */
#define FILE_STEPS	8
#define HOLD_STEPS	320
/* Fewer regions in a row than this are freed one by one. */
#define NEIGHBOURS	8UL
/* The part of a bin that may lie unused in runs that are passed over. */
#define SLACK_PARTS	8

void ralloc_bin_init(struct ralloc_bin *bin, struct ralloc_class *class,
		     struct ralloc_arena *arena)
{
	*bin = (struct ralloc_bin) { .arena = arena, .class = class };
	INIT_LIST_HEAD(&bin->full);
	INIT_LIST_HEAD(&bin->parked);
	INIT_LIST_HEAD(&bin->dirty_link);
	bin->watched = class->heap->backing->split && class->geo.max_regions > 1;
}

static struct ralloc_run *run_of(const struct rb_node *node)
{
	return rb_entry_safe(node, struct ralloc_run, node);
}

static bool run_below(struct rb_node *a, const struct rb_node *b)
{
	return run_of(a)->addr < run_of(b)->addr;
}

static int filing_steps(const struct ralloc_bin *bin)
{
	return FILE_STEPS + __fls(bin->nr_runs);
}

/* File @run, which is on no list, by how full it is. */
static void file_run(struct ralloc_bin *bin, struct ralloc_run *run)
{
	if (!run->nfree)
		list_add(&run->link, &bin->full);
	else if (run->nfree == run->nregs)
		ralloc_arena_park(bin, run);
	else if (!bin->active && RB_EMPTY_ROOT(&bin->partial))
		bin->active = run;
	else
		rb_add(&run->node, &bin->partial, run_below);
}

/* Unlist @run, which is full or partly used. */
static void unfile_run(struct ralloc_bin *bin, struct ralloc_run *run)
{
	if (!run->nfree)
		list_del(&run->link);
	else if (run == bin->active)
		bin->active = NULL;
	else
		rb_erase(&run->node, &bin->partial);
}

/* Add @run, which is bound and empty. Follow with ralloc_bin_take_from(). */
void ralloc_bin_add(struct ralloc_bin *bin, struct ralloc_run *run)
{
	WRITE_ONCE(run->owner, bin);
	bin->nr_runs++;
	bin->npages += run->npages;
}

/* Add @run, which is bound, with the objects that it has. */
void ralloc_bin_adopt(struct ralloc_bin *bin, struct ralloc_run *run)
{
	ralloc_bin_add(bin, run);
	bin->used += run->nregs - run->nfree;
	file_run(bin, run);
}

/* Undo ralloc_bin_adopt() for @run, which is in use, except that it keeps its owner. */
void ralloc_bin_remove(struct ralloc_bin *bin, struct ralloc_run *run)
{
	unfile_run(bin, run);
	bin->nr_runs--;
	bin->npages -= run->npages;
	bin->used -= run->nregs - run->nfree;
}

/* Remove any one run that is in use, with its objects. For destroying a heap. */
struct ralloc_run *ralloc_bin_evict(struct ralloc_bin *bin)
{
	struct ralloc_run *run = bin->active ?: run_of(bin->partial.rb_node) ?:
				 list_first_entry_or_null(&bin->full, struct ralloc_run, link);

	if (run) {
		ralloc_bin_remove(bin, run);
		WRITE_ONCE(run->owner, NULL);
	}
	return run;
}

/* Have the arena's decay look for empty pages in the runs of @bin. */
noinline void ralloc_bin_mark_dirty(struct ralloc_bin *bin)
{
	bin->watched = false;
	list_move_tail(&bin->dirty_link, &bin->arena->dirty_bins);
	ralloc_arena_start_decay(bin->arena);
}

/* Take back the parked @run. Follow with ralloc_bin_take_from(). */
void ralloc_bin_reuse(struct ralloc_bin *bin, struct ralloc_run *run)
{
	ralloc_arena_unpark(bin, run);
	ralloc_arena_note_idle(bin->arena);
	if (bin->watched)
		ralloc_bin_mark_dirty(bin);
}

/* Take up to @requested_count regions from @run, which is on no list, and then file it. */
unsigned int ralloc_bin_take_from(struct ralloc_bin *bin, struct ralloc_run *run,
				  unsigned long *objs, unsigned int requested_count,
				  const struct ralloc_holder *holder)
{
	const struct ralloc_class *class = bin->class;
	unsigned int got;

	if (holder && holder->marks)
		WRITE_ONCE(holder->marks[(run->addr - class->heap->map->base) >>
					 holder->mark_shift], 1);
	got = ralloc_run_take(run, class->geo.stride, objs, requested_count,
			      holder ? holder->tag : 0);
	bin->used += got;
	run->aged = false;

	if (run->nfree && !bin->active)
		bin->active = run;
	else
		file_run(bin, run);
	return got;
}

/*
 * Objects that stream from one member to another all pass through here. Each refill
 * and each flush cuts a run in two, and if a piece is reused before the other is
 * back, the cut stays for good. So full batches take parked runs first, but only
 * while there is too little room in the others for filling them to save much.
 */
static bool wants_whole_runs(const struct ralloc_bin *bin, unsigned int requested_count)
{
	return requested_count == RALLOC_BATCH &&
	       ralloc_bin_slack(bin) <= (bin->npages << PAGE_SHIFT) / SLACK_PARTS;
}

/* Take up to @requested_count regions. It may stop short although ralloc_bin_has_room(). */
unsigned int ralloc_bin_take(struct ralloc_bin *bin, unsigned long *objs,
			     unsigned int requested_count, const struct ralloc_holder *holder)
{
	bool whole = holder && holder->tag && wants_whole_runs(bin, requested_count);
	int steps = HOLD_STEPS;
	unsigned int got = 0;

	while (got < requested_count) {
		struct ralloc_run *run = bin->active;

		if (!run && !RB_EMPTY_ROOT(&bin->partial) &&
		    (!whole || list_empty(&bin->parked))) {
			steps -= filing_steps(bin);
			if (steps < 0)
				break;
			run = run_of(rb_first(&bin->partial));
		}
		if (run) {
			unfile_run(bin, run);
		} else if (!list_empty(&bin->parked)) {
			run = list_first_entry(&bin->parked, struct ralloc_run, link);
			ralloc_bin_reuse(bin, run);
		} else {
			break;
		}
		got += ralloc_bin_take_from(bin, run, objs + got, requested_count - got, holder);
	}
	return got;
}

static noinline void refile_run(struct ralloc_bin *bin, struct ralloc_run *run, unsigned int freed)
{
	unfile_run(bin, run);
	run->nfree += freed;
	file_run(bin, run);
}

/* Returns whether the run had to be filed anew. */
static __always_inline bool account_freed(struct ralloc_bin *bin, struct ralloc_run *run,
					  unsigned int freed)
{
	bin->used -= freed;
	if (likely(run->nfree && run->nfree + freed < run->nregs)) {
		run->nfree += freed;
		return false;
	}
	refile_run(bin, run, freed);
	return true;
}

/* Account for @freed bits that the caller has set in @run's bitmap. */
void ralloc_bin_settle(struct ralloc_bin *bin, struct ralloc_run *run, unsigned int freed)
{
	if (!freed)
		return;
	account_freed(bin, run, freed);
	if (bin->watched)
		ralloc_bin_mark_dirty(bin);
}

/*
 * A queue frees in address order. *@obj is region @index, and all of @run that is
 * yet to be settled. Free the regions after it for as long as they are what follows
 * *@obj and have @tag unless that is zero, and return how many that was.
 */
static __always_inline unsigned long __put_neighbours(struct ralloc_run *run, unsigned long stride,
						      unsigned long index, const unsigned long *obj,
						      unsigned long max_count, u16 tag)
{
	unsigned long addr = *obj, stop = min_t(unsigned long, index + max_count, run->nregs);
	const u64 four_tags = tag * 0x0001000100010001ULL;
	const unsigned long *next = obj + 1, *end;
	u16 *tags = run->tags + index + 1;

	/* Tags are untrusted, so the bitmap decides. In a full run only @index is free. */
	if (run->nfree)
		stop = find_next_bit(run->free, stop, index + 1);
	for (end = obj + (stop - index); next < end - 3; next += 4, tags += 4) {
		if (next[0] != addr + stride || next[1] != addr + 2 * stride ||
		    next[2] != addr + 3 * stride || next[3] != addr + 4 * stride ||
		    (tag && memcmp(tags, &four_tags, sizeof(four_tags))))
			break;
		if (tag)
			memset(tags, 0, sizeof(four_tags));
		addr += 4 * stride;
	}
	for (addr += stride; next < end && *next == addr && (!tag || *tags == tag);
	     next++, addr += stride)
		if (tag)
			*tags++ = 0;
	bitmap_set(run->free, index + 1, next - obj - 1);
	return next - obj - 1;
}

static noinline unsigned long put_neighbours(struct ralloc_run *run, unsigned long stride,
					     unsigned long index, const unsigned long *obj,
					     unsigned long max_count, u16 tag)
{
	if (!tag)
		return __put_neighbours(run, stride, index, obj, max_count, 0);
	return __put_neighbours(run, stride, index, obj, max_count, tag);
}

/* The fields of a run that freeing reads. A store to its bitmap would reload them. */
struct run_view {
	struct ralloc_run *run;
	unsigned long start;
	unsigned int nregs;
	u16 *tags;
};

/* Free the region at @addr. Returns its index, -EALREADY, or -EINVAL if the run has none there. */
static __always_inline long put_region(const struct run_view *view,
				       const struct ralloc_geometry *geo, unsigned long addr, u16 tag)
{
	long index = ralloc_geometry_index(geo, addr - view->start, view->nregs);

	if (index < 0)
		return -EINVAL;
	if (unlikely((tag && READ_ONCE(view->tags[index]) != tag) ||
		     __test_and_set_bit(index, view->run->free)))
		return -EALREADY;
	if (tag)
		WRITE_ONCE(view->tags[index], 0);
	return index;
}

/*
 * *@first is region @index, and has been freed. Free the objects after it up to the
 * first that put_region() refuses, and return how many that was, *@first included.
 */
static __always_inline unsigned long put_streak(const struct run_view *view,
						const struct ralloc_geometry *geo, long index,
						const unsigned long *first,
						const unsigned long *end, u16 tag)
{
	const unsigned long *obj = first + 1;

	if (end - first > NEIGHBOURS && first[NEIGHBOURS] - *first == NEIGHBOURS * geo->stride)
		obj += put_neighbours(view->run, geo->stride, index, first, end - first, tag);
	while (obj < end && put_region(view, geo, *obj, tag) >= 0)
		obj++;
	return obj - first;
}

static __always_inline unsigned int put_all(struct ralloc_bin *bin,
					    const struct ralloc_pagemap *map, unsigned long *objs,
					    unsigned int count, u16 tag, struct ralloc_fault *fault)
{
	const struct ralloc_geometry geo = bin->class->geo;
	unsigned long *next = objs, *end = objs + count, *deferred = objs;
	const void *key = bin->class->key;
	int steps = HOLD_STEPS;

	while (next < end) {
		struct ralloc_run *run = ralloc_pagemap_get(map, *next, key);
		struct run_view view;
		bool refiled;
		long index;

		if (unlikely(!run || READ_ONCE(run->owner) != bin)) {
			*deferred++ = *next++;
			continue;
		}
		view = (struct run_view) { run, run->addr, run->nregs, run->tags };
		index = put_region(&view, &geo, *next, tag);
		if (unlikely(index < 0)) {
			ralloc_fault_note(fault, *next++, index);
			continue;
		}
		if (++next < end && *next - view.start < view.nregs * geo.stride) {
			unsigned long freed = put_streak(&view, &geo, index, next - 1, end, tag);

			next += freed - 1;
			refiled = account_freed(bin, run, freed);
		} else {
			refiled = account_freed(bin, run, 1);
		}
		if (refiled) {
			steps -= filing_steps(bin);
			if (steps < 0) {
				memmove(deferred, next, (end - next) * sizeof(*next));
				return deferred - objs + (end - next);
			}
		}
	}
	return deferred - objs;
}

/*
 * Free those of @objs that are in this bin's runs, under RCU, or at least some.
 * The rest are moved to the front, and their number is returned. No address is
 * trusted.
 */
unsigned int ralloc_bin_put(struct ralloc_bin *bin, unsigned long *objs, unsigned int count,
			    u16 tag, struct ralloc_fault *fault)
{
	const struct ralloc_pagemap *map = bin->class->heap->map;

	/* One copy of the loop for each kind of heap, with its tests folded away. */
	if (!map)
		return put_all(bin, NULL, objs, count, 0, fault);
	if (unlikely(bin->watched))
		ralloc_bin_mark_dirty(bin);
	if (!tag)
		return put_all(bin, map, objs, count, 0, fault);
	return put_all(bin, map, objs, count, tag, fault);
}

static unsigned int list_run(struct ralloc_bin *bin, struct ralloc_run *run, unsigned long *objs,
			     unsigned int requested_count)
{
	unsigned int got = 0, index;

	for_each_clear_bit(index, run->free, run->nregs)
		if (got < requested_count)
			objs[got++] = run->addr + index * bin->class->geo.stride;
	return got;
}

/* Name up to @requested_count of the regions that are out. For reports of leaks. */
unsigned int ralloc_bin_list(struct ralloc_bin *bin, unsigned long *objs,
			     unsigned int requested_count)
{
	unsigned int got = bin->active ? list_run(bin, bin->active, objs, requested_count) : 0;
	struct ralloc_run *run;

	for (struct rb_node *at = rb_first(&bin->partial); at && got < requested_count;
	     at = rb_next(at))
		got += list_run(bin, run_of(at), objs + got, requested_count - got);
	list_for_each_entry(run, &bin->full, link) {
		if (got == requested_count)
			break;
		got += list_run(bin, run, objs + got, requested_count - got);
	}
	return got;
}

struct census {
	unsigned long runs, npages, used;
	bool valid;
};

/* Count @run, whose free regions should number from @least to @max_count. False to stop. */
static bool count_run(struct census *census, struct ralloc_bin *bin, struct ralloc_run *run,
		      unsigned int least, unsigned int max_count)
{
	struct ralloc_class *class = bin->class;

	if (run->owner != bin || run->nfree < least || run->nfree > max_count ||
	    !ralloc_run_valid(run, &class->geo) ||
	    ralloc_pagemap_get(class->heap->map, run->addr, class->key) != run)
		census->valid = false;
	census->npages += run->npages;
	census->used += run->nregs - run->nfree;
	return ++census->runs < RALLOC_CHECK_RUNS;
}

/* Call under RCU too. */
bool ralloc_bin_valid(struct ralloc_bin *bin)
{
	struct census census = { .valid = true };
	struct ralloc_run *run = bin->active;
	unsigned long below = 0, in_use;

	if (run)
		count_run(&census, bin, run, 1, run->nregs - 1);
	for (run = run_of(rb_first(&bin->partial)); run; run = run_of(rb_next(&run->node))) {
		if (ralloc_run_start(run) < below)
			return false;
		below = ralloc_run_end(run);
		if (!count_run(&census, bin, run, 1, run->nregs - 1))
			return census.valid;
	}
	list_for_each_entry(run, &bin->full, link)
		if (!count_run(&census, bin, run, 0, 0))
			return census.valid;
	in_use = census.npages;
	list_for_each_entry(run, &bin->parked, link)
		if (!count_run(&census, bin, run, run->nregs, run->nregs))
			return census.valid;

	return census.valid && census.runs == bin->nr_runs && census.used == bin->used &&
	       census.npages == bin->npages && in_use == bin->npages - bin->parked_pages;
}
