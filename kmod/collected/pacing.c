// SPDX-License-Identifier: GPL-2.0-only
/*
 * When a cycle starts, and how much work each allocation pays for.
 *
 * A heap's cost is the memory that it needs to get through a cycle in which
 * everything survives. Allocation keeps the cost within the limit and the copy
 * reserve filled, so a flip has nothing to allocate and a trap cannot run out.
 *
 * A flip comes while the cost can still grow by an eighth. It sets the pace so that
 * the most work there can be is done at the limit, or once the cost has grown by a
 * quarter. Work is counted in bytes scanned.
 */
#include "collected/copy.h"
#include "collected/pacing.h"

/*
 * Blocks that are enough to copy @bytes into. Under a 32nd of each is lost at its
 * end, and one page in RALLOC_FRONTIER_HELP that are scanned may be padded.
 */
unsigned long ralloc_pacing_reserve_blocks(unsigned long bytes, unsigned long large_pages)
{
	static_assert(RALLOC_FRONTIER_HELP >= 32 && RALLOC_CBLOCK_SIZE >= SZ_64K);

	return (bytes + bytes / 15 + (large_pages << PAGE_SHIFT) / 30) / RALLOC_CBLOCK_SIZE + 2;
}

/* The cost, with @bytes more of small objects and @npages more of large ones. */
unsigned long ralloc_pacing_cost(const struct ralloc_collected_heap *heap, unsigned long bytes,
				 unsigned long npages)
{
	npages += heap->large_pages;
	return 2 * ralloc_pacing_reserve_blocks(heap->small_bytes + bytes, npages) *
		       RALLOC_CBLOCK_SIZE +
	       (npages << PAGE_SHIFT);
}

/*
 * Likewise, the free blocks that must be kept: the reserve, and at least enough to
 * have the whole cost in hand. Copies can be less dense than the originals, and a
 * heap whose cgroup has filled up since must still be able to flip again.
 */
unsigned long ralloc_pacing_free_blocks_needed(const struct ralloc_collected_heap *heap,
					       unsigned long bytes, unsigned long npages)
{
	unsigned long blocks = ralloc_pacing_reserve_blocks(heap->small_bytes + bytes,
							    heap->large_pages + npages);
	bool for_buffer = bytes > heap->fresh_end - heap->fresh;

	return max_t(long, max(blocks, heap->reserved) - heap->copy_blocks + for_buffer,
		     2 * blocks - (heap->nr_blocks - heap->nr_free_blocks));
}

void ralloc_pacing_set_trigger(struct ralloc_collected_heap *heap)
{
	unsigned long cost = ralloc_pacing_cost(heap, 0, 0);
	unsigned long target = max(cost / 100 * heap->growth,
				   heap->floor / (RALLOC_PACING_SLACK + 1) * RALLOC_PACING_SLACK);
	unsigned long latest = heap->limit / (RALLOC_PACING_SLACK + 1) * RALLOC_PACING_SLACK;

	/* A heap that is nearly full splits what is left between waiting and collecting. */
	heap->trigger = min(target, max(latest, (cost + heap->limit) / 2));
}

void ralloc_pacing_set_pace(struct ralloc_collected_heap *heap)
{
	unsigned long cost = ralloc_pacing_cost(heap, 0, 0);
	unsigned long work = cost - heap->reserved * RALLOC_CBLOCK_SIZE + cost / 64;
	long room = min_t(long, cost / 4, heap->limit - cost);

	heap->pace = DIV_ROUND_UP(work * RALLOC_PACE_UNIT, max_t(long, room, RALLOC_CBLOCK_SIZE));
	heap->debt = 0;
}
