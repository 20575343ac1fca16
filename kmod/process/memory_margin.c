// SPDX-License-Identifier: GPL-2.0-only
/* How much memory the machine and a cgroup have left, and reclaiming more in a cgroup. */
#include <linux/sizes.h>
#include <linux/swap.h>

#include "process/memory_margin.h"
#include "process/quota.h"

/* Half of what a cgroup reclaims at a time when it is above memory.high. */
#define HIGH_PROBE_ORDER	5

/*
 * The page allocator's watermarks move, so what it grants is no proof of room.
 * Go by the kernel's estimate instead, and leave some for everyone else.
 */
static unsigned long get_system_margin(void)
{
	unsigned long margin = si_mem_available() + max(get_nr_swap_pages(), 0L);

	return margin - min3(margin, totalram_pages() / 32, (unsigned long)SZ_128M >> PAGE_SHIFT);
}

/* This leaves out the margin of the whole system, which is slow to compute. */
struct ralloc_memory_margin ralloc_memory_margin_of_cgroup(struct mem_cgroup *memcg)
{
	struct ralloc_memory_margin margin = { ULONG_MAX, ULONG_MAX, ULONG_MAX };

#ifdef CONFIG_MEMCG
	for (; memcg; memcg = parent_mem_cgroup(memcg)) {
		unsigned long max = READ_ONCE(memcg->memory.max);
		unsigned long limit = min(max, READ_ONCE(memcg->memory.high));
		unsigned long unused = limit - min(limit, page_counter_read(&memcg->memory));

		margin.limit = min(margin.limit, limit);
		if (unused < margin.unused) {
			margin.unused = unused;
			margin.limited_by_high = limit < max;
		}
	}
#endif
	return margin;
}

struct ralloc_memory_margin ralloc_memory_margin_get(struct mem_cgroup *memcg)
{
	struct ralloc_memory_margin margin = ralloc_memory_margin_of_cgroup(memcg);

	margin.system = get_system_margin();
	return margin;
}

/*
 * A task that charges a cgroup past memory.high reclaims from its own cgroup, which need
 * not be that one. No function that reclaims from a cgroup is exported, so run the work
 * item that the kernel uses after a charge from an interrupt. False if it did not suffice.
 */
static bool reclaim_to_high(struct mem_cgroup *memcg)
{
#ifdef CONFIG_MEMCG
	for (; memcg; memcg = parent_mem_cgroup(memcg)) {
		unsigned long usage;

		while ((usage = page_counter_read(&memcg->memory)) >
		       READ_ONCE(memcg->memory.high)) {
			memcg->high_work.func(&memcg->high_work);
			if (page_counter_read(&memcg->memory) >= usage)
				return false;
		}
	}
#endif
	return true;
}

static bool system_has_block(unsigned int order)
{
	struct page *block = alloc_pages(GFP_NOWAIT | __GFP_NOWARN, order);

	if (block)
		__free_pages(block, order);
	return block;
}

/*
 * Reclaim until @memcg, which is the active one, has @npages unused. A cgroup at its limit
 * may be full of page cache, and only a charge finds that out. Under memory.max the charge
 * is of large blocks, so that one that fails takes nothing. Single pages would fill the
 * cgroup first, and a page fault at that moment would call the OOM killer.
 */
bool ralloc_memory_margin_reclaim(struct mem_cgroup *memcg, unsigned long npages)
{
	/* The excess spares the next few calls. */
	unsigned long target = npages + npages / 2, charged = 0;
	unsigned int order = min_t(unsigned int, order_base_2(target), MAX_PAGE_ORDER);
	struct page *block, *next;
	LIST_HEAD(blocks);

	if (ralloc_memory_margin_get(memcg).limited_by_high)
		order = HIGH_PROBE_ORDER;
	while (charged < target) {
		block = alloc_pages(RALLOC_USER_GFP | __GFP_COMP, order);
		if (block) {
			list_add(&block->lru, &blocks);
			if (!reclaim_to_high(memcg))
				break;
			charged += BIT(order);
		} else if (order && !system_has_block(order)) {
			order--;
		} else {
			break;
		}
		cond_resched();
	}
	list_for_each_entry_safe(block, next, &blocks, lru)
		put_page(block);
	return charged >= npages || ralloc_memory_margin_get(memcg).unused >= npages;
}
