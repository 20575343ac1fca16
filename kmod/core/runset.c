// SPDX-License-Identifier: GPL-2.0-only
/* Splitting and merging of free page runs, under a binmap. */
#include <linux/bitmap.h>
#include <ralloc/classes.h>

#include "core/runset.h"

/* The first list on which every run has at least @npages. */
static unsigned int list_above(unsigned long npages)
{
	return ralloc_size_class(npages * RALLOC_QUANTUM);
}

static unsigned int list_of(unsigned long npages)
{
	return list_above(npages + 1) - 1;
}

static void set_ends(struct ralloc_runset *set, struct ralloc_run *run, struct ralloc_run *to)
{
	ralloc_pagemap_set(set->map, run->addr, 1, to, to ? set : NULL);
	ralloc_pagemap_set(set->map, ralloc_run_end(run) - PAGE_SIZE, 1, to, to ? set : NULL);
}

static void link_run(struct ralloc_runset *set, struct ralloc_run *run)
{
	unsigned int list = list_of(run->npages);

	WRITE_ONCE(run->owner, set);
	set_ends(set, run, run);
	list_add(&run->link, &set->lists[list]);
	__set_bit(list, set->binmap);
	set->npages += run->npages;
}

static void unlink_run(struct ralloc_runset *set, struct ralloc_run *run)
{
	set->npages -= run->npages;
	list_del(&run->link);
	set_ends(set, run, NULL);
	WRITE_ONCE(run->owner, NULL);
}

/* The run of this set that starts or ends with the page at @addr. */
static struct ralloc_run *run_at(struct ralloc_runset *set, unsigned long addr)
{
	struct ralloc_run *run;

	if (!set->map && !(ralloc_memmap_has(addr) && pfn_valid(PHYS_PFN(__pa(addr)))))
		return NULL;

	rcu_read_lock();
	run = ralloc_pagemap_get(set->map, addr, set);
	if (run && READ_ONCE(run->owner) != set)
		run = NULL;
	rcu_read_unlock();
	return run;
}

static void merge_run(struct ralloc_runset *set, struct ralloc_run *run, struct ralloc_run *other)
{
	if (!other)
		return;
	unlink_run(set, other);
	run->addr = min(run->addr, other->addr);
	run->npages += other->npages;
	run->zeroed &= other->zeroed;
	ralloc_run_free(other);
}

void ralloc_runset_init(struct ralloc_runset *set, struct ralloc_pagemap *map)
{
	set->map = map;
	set->npages = 0;
	bitmap_zero(set->binmap, RALLOC_RUNSET_LISTS);
	for (int i = 0; i < RALLOC_RUNSET_LISTS; i++)
		INIT_LIST_HEAD(&set->lists[i]);
}

/* Add @run, which has no page map entries. The set takes over its descriptor. */
void ralloc_runset_put(struct ralloc_runset *set, struct ralloc_run *run)
{
	merge_run(set, run, run_at(set, run->addr - PAGE_SIZE));
	merge_run(set, run, run_at(set, ralloc_run_end(run)));
	link_run(set, run);
}

static struct ralloc_run *first_of(struct ralloc_runset *set, unsigned int list)
{
	struct ralloc_run *run = list_first_entry_or_null(&set->lists[list], typeof(*run), link);

	if (!run)
		__clear_bit(list, set->binmap);
	return run;
}

static bool run_fits(const struct ralloc_run *run, unsigned long npages, unsigned long align)
{
	return ALIGN(run->addr, align << PAGE_SHIFT) + (npages << PAGE_SHIFT) <=
	       ralloc_run_end(run);
}

/*
 * Only the head of each list is tried, which bounds the search. From
 * list_above(npages + align - 1) on, any head fits.
 */
static struct ralloc_run *find_fit(struct ralloc_runset *set, unsigned long npages,
				   unsigned long align)
{
	unsigned long list = list_of(npages);

	for_each_set_bit_from(list, set->binmap, RALLOC_RUNSET_LISTS) {
		struct ralloc_run *run = first_of(set, list);

		if (run && run_fits(run, npages, align))
			return run;
	}
	return NULL;
}

/*
 * Move a run that fits, if there is one, to the head of its list, where
 * ralloc_runset_take() finds it. This takes time in proportion to the set.
 */
bool ralloc_runset_promote_fit(struct ralloc_runset *set, unsigned long npages,
			       unsigned long align)
{
	unsigned long list = list_of(npages);
	struct ralloc_run *run;

	for_each_set_bit_from(list, set->binmap, RALLOC_RUNSET_LISTS) {
		list_for_each_entry(run, &set->lists[list], link) {
			if (run_fits(run, npages, align)) {
				list_move(&run->link, &set->lists[list]);
				return true;
			}
			cond_resched();
		}
	}
	return false;
}

/* List [@start, @end) under *@desc, which is then used up. */
static void link_range(struct ralloc_runset *set, struct ralloc_run **desc, unsigned long start,
		       unsigned long end, bool zeroed)
{
	struct ralloc_run *run = *desc;

	*desc = NULL;
	run->addr = start;
	run->npages = (end - start) >> PAGE_SHIFT;
	run->zeroed = zeroed;
	link_run(set, run);
}

/*
 * Cut out @npages at a multiple of @align pages, and describe them in @run. An
 * @align above one can leave two pieces, and then uses up *@spare.
 */
bool ralloc_runset_take(struct ralloc_runset *set, struct ralloc_run *run, unsigned long npages,
			unsigned long align, struct ralloc_run **spare)
{
	struct ralloc_run *found = find_fit(set, npages, align);
	unsigned long end;

	if (!found)
		return false;

	unlink_run(set, found);
	end = ralloc_run_end(found);
	run->addr = ALIGN(found->addr, align << PAGE_SHIFT);
	run->npages = npages;
	run->zeroed = found->zeroed;

	if (found->addr < run->addr)
		link_range(set, &found, found->addr, run->addr, run->zeroed);
	if (ralloc_run_end(run) < end)
		link_range(set, found ? &found : spare, ralloc_run_end(run), end, run->zeroed);
	ralloc_run_free(found);
	return true;
}

/* Cut out up to @max_count pages from @addr on, if a run starts there. Returns how many. */
unsigned long ralloc_runset_take_at(struct ralloc_runset *set, unsigned long addr,
				    unsigned long max_count)
{
	struct ralloc_run *found = run_at(set, addr);
	unsigned long npages;

	if (!found || found->addr != addr)
		return 0;
	unlink_run(set, found);
	npages = min_t(unsigned long, found->npages, max_count);
	if (npages < found->npages)
		link_range(set, &found, addr + (npages << PAGE_SHIFT), ralloc_run_end(found),
			   found->zeroed);
	ralloc_run_free(found);
	return npages;
}

/* Remove one of the longest runs, or only its last @max_count pages if there is a *@spare. */
struct ralloc_run *ralloc_runset_take_longest(struct ralloc_runset *set, unsigned long max_count,
					      struct ralloc_run **spare)
{
	struct ralloc_run *run = NULL;

	if (!set->npages)
		return NULL;
	while (!run)
		run = first_of(set, find_last_bit(set->binmap, RALLOC_RUNSET_LISTS));

	unlink_run(set, run);
	if (run->npages > max_count && *spare) {
		unsigned long cut = ralloc_run_end(run) - (max_count << PAGE_SHIFT);

		link_range(set, spare, run->addr, cut, run->zeroed);
		run->addr = cut;
		run->npages = max_count;
	}
	return run;
}

bool ralloc_runset_valid(struct ralloc_runset *set)
{
	unsigned long npages = 0, seen = 0;
	struct ralloc_run *run;

	for (unsigned int list = 0; list < RALLOC_RUNSET_LISTS; list++) {
		list_for_each_entry(run, &set->lists[list], link) {
			if (!test_bit(list, set->binmap) || list_of(run->npages) != list ||
			    run_at(set, run->addr) != run ||
			    run_at(set, ralloc_run_end(run) - PAGE_SIZE) != run ||
			    run_at(set, ralloc_run_end(run)))
				return false;
			npages += run->npages;
			if (++seen == RALLOC_CHECK_RUNS)
				return npages <= set->npages;
		}
	}
	return npages == set->npages;
}
