// SPDX-License-Identifier: GPL-2.0-only
/*
 * The kernel heap's pages. Blocks from the page allocator are split, so that
 * any part can go back alone and physical neighbours can merge.
 *
 * The pages are held at a large negative reference count. That makes sendpage_ok()
 * false, so the network stack copies an object instead of keeping a page reference
 * that would outlive a free. Slab uses a count of zero, but only PageSlab exempts
 * a page from the get and put of kernel I/O, and from being treated as free by
 * memory offlining. A module cannot set PageSlab without knowing struct slab.
 */
#include <linux/gfp.h>
#include <linux/sizes.h>
#include <linux/swap.h>

#include "kernel/kernel_heap.h"

#define PAGE_REF_BIAS	(-(1 << 30))

/* A heap grows by a sixteenth, up to this, if such a block is there for the taking. */
#define AMPLE_PAGES	(SZ_256K >> PAGE_SHIFT)

/* The largest aligned block that starts at @page, within @npages and one zone. */
static unsigned int block_order(struct page *page, unsigned long npages)
{
	unsigned int order = min(__fls(npages), __ffs(page_to_pfn(page) | AMPLE_PAGES));

	/* Allocation profiling has a tag on each page, and would release only the first. */
	if (IS_ENABLED(CONFIG_MEM_ALLOC_PROFILING))
		return 0;
	return page_zone(page) == page_zone(page + BIT(order) - 1) ? order : 0;
}

/*
 * Free pages whose reference counts are frozen. With only its first page unfrozen,
 * a block is as the page allocator made it. Single pages would accumulate on the
 * allocator's per-CPU list, which it then drains with a long latency.
 */
static void free_frozen_range(struct page *page, unsigned long npages)
{
	while (npages) {
		unsigned int order = block_order(page, npages);

		page_ref_unfreeze(page, 1);
		__free_pages(page, order);
		page += BIT(order);
		npages -= BIT(order);
	}
}

/* A page to which a PFN walker or an I/O request has a reference is freed by the last put. */
static void release_range(struct page *first, unsigned long npages)
{
	struct page *frozen = first;

	for (struct page *page = first; page < first + npages; page++) {
		/* The page map has cleared the other words. */
		((struct ralloc_page *)page)->start = 0;
		((struct ralloc_page *)page)->bound = 0;
		if (unlikely(!page_ref_freeze(page, PAGE_REF_BIAS))) {
			free_frozen_range(frozen, page - frozen);
			frozen = page + 1;
			page_ref_add(page, 1 - PAGE_REF_BIAS);
			put_page(page);
		}
	}
	free_frozen_range(frozen, first + npages - frozen);
}

static struct page *take_block(unsigned int order, int node, gfp_t gfp)
{
	struct page *block = alloc_pages_node(node, gfp, order);

	if (!block)
		return NULL;
	if (unlikely(!ralloc_memmap_cover(block, BIT(order)))) {
		__free_pages(block, order);
		return NULL;
	}
	split_page(block, order);
	for (unsigned long i = 0; i < BIT(order); i++)
		page_ref_add(block + i, PAGE_REF_BIAS - 1);
	ralloc_pagemap_set(NULL, (unsigned long)page_address(block), BIT(order), NULL, NULL);
	return block;
}

/* The pages show in /proc/meminfo as slab's do. */
static void account_pages(struct ralloc_heap *heap, struct page *page, long npages)
{
	bool reclaimable = ralloc_kernel_heap_of(heap)->gfp & __GFP_RECLAIMABLE;

	mod_node_page_state(page_pgdat(page),
			    reclaimable ? NR_SLAB_RECLAIMABLE_B : NR_SLAB_UNRECLAIMABLE_B,
			    npages * (long)PAGE_SIZE);
}

int ralloc_pages_take(struct ralloc_heap *heap, struct ralloc_run *run, unsigned long npages,
		      unsigned long align, int node, gfp_t gfp)
{
	unsigned int order = ilog2(
		clamp_t(long, atomic_long_read(&heap->held) / 16, 1, AMPLE_PAGES));
	unsigned int least = order_base_2(max(npages, align));
	struct page *block = NULL;

	gfp |= ralloc_kernel_heap_of(heap)->gfp;
	if (order > least)
		block = take_block(order, node, (gfp & ~(__GFP_RECLAIM | __GFP_NOFAIL)) |
				   __GFP_THISNODE | __GFP_NOMEMALLOC | __GFP_NOWARN);
	if (!block) {
		order = least;
		block = take_block(order, node, gfp);
	}
	if (!block)
		return -ENOMEM;

	run->addr = (unsigned long)page_address(block);
	run->npages = BIT(order);
	run->zeroed = false;
	account_pages(heap, block, run->npages);
	return page_to_nid(block);
}

void ralloc_pages_give(struct ralloc_heap *heap, struct ralloc_run *run)
{
	struct page *first = virt_to_page((void *)run->addr);

	account_pages(heap, first, -(long)run->npages);
	release_range(first, run->npages);
	mm_account_reclaimed_pages(run->npages);
	ralloc_run_free(run);
}
