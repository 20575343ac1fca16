// SPDX-License-Identifier: GPL-2.0-only
/*
 * Large objects that members have freed without a system call, and that any
 * member may take again. See struct ralloc_spares. They go back to their arenas
 * before the heap grows, and after one period of the GC at the latest.
 */
#include "core/tcache_gc.h"
#include "shared/large_cache.h"

/* Returns whether anything was freed. Takes no lock but the arenas'. */
bool ralloc_large_cache_flush(struct ralloc_shared_heap *heap)
{
	struct ralloc_spares *large_cache = heap->tags.large_cache;
	bool freed = false;

	WRITE_ONCE(large_cache->used, 0);
	for (u64 *hint = large_cache->hints; hint < large_cache->hints + RALLOC_SPARES; hint++) {
		unsigned long addr;
		u16 tag;

		if (!READ_ONCE(*hint))
			continue;
		addr = ralloc_user_heap_start(&heap->user) +
		       ((unsigned long)(u32)atomic64_xchg((atomic64_t *)hint, 0) << PAGE_SHIFT);
		tag = ralloc_user_heap_retag(&heap->user, addr, RALLOC_TAG_MODULE,
					     RALLOC_TAG_MODULE);
		if ((tag & ~RALLOC_TAG_MEMBER) == RALLOC_TAG_SPARE)
			freed |= ralloc_user_heap_retag(&heap->user, addr, tag, RALLOC_TAG_FREE) ==
				 tag;
	}
	return freed;
}

static void flush_work_fn(struct work_struct *work)
{
	struct ralloc_shared_heap *heap = container_of(work, struct ralloc_shared_heap,
						       large_cache_work.work);

	/* Either whoever adds a hint sees this, or the flush sees the hint. */
	smp_store_mb(heap->tags.large_cache->watched, 0);
	ralloc_large_cache_flush(heap);
}

void ralloc_large_cache_schedule_flush(struct ralloc_shared_heap *heap)
{
	WRITE_ONCE(heap->tags.large_cache->watched, 1);
	ralloc_queue_delayed_work(ralloc_wq, &heap->large_cache_work, RALLOC_TCACHE_GC_PERIOD);
}

void ralloc_large_cache_init(struct ralloc_shared_heap *heap)
{
	INIT_DELAYED_WORK(&heap->large_cache_work, flush_work_fn);
}
