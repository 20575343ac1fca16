// SPDX-License-Identifier: GPL-2.0-only
/* The statistics of a collected heap, which include why it was poisoned. */
#include "collected/mutator.h"

/* From now on calls fail, and a fault that needs a scan is SIGBUS. */
void ralloc_collected_heap_poison(struct ralloc_collected_heap *heap, enum ralloc_gc_poison why,
				  u64 culprit)
{
	static const char *const reasons[] = {
		[RALLOC_GC_BAD_POINTER] = "bad pointer",
		[RALLOC_GC_BAD_HEADER] = "bad header before",
		[RALLOC_GC_BAD_ROOTS] = "bad top of roots",
		[RALLOC_GC_OVERLAP] = "overlapping objects near",
	};

	if (heap->stats.poison)
		return;
	heap->stats.poison = why;
	heap->stats.culprit = culprit;
	ralloc_mutators_interrupt(heap);
	wake_up_all(&heap->wait);
	pr_info_ratelimited("collected heap of process %d is poisoned: %s %#llx\n",
			    pid_nr(heap->common.entry.pid), reasons[why], culprit);
}

void ralloc_collected_heap_record_pause(struct ralloc_collected_heap *heap, u64 start_ns)
{
	struct ralloc_gc_stats *stats = &heap->stats;
	u64 ns = ktime_get_ns() - start_ns;

	stats->pause_ns += ns;
	stats->max_pause_ns = max(stats->max_pause_ns, ns);
	stats->pauses[min(fls64(ns / 2048), RALLOC_GC_PAUSE_BUCKETS - 1)]++;
}

void ralloc_collected_heap_get_stats(struct ralloc_collected_heap *heap,
				     struct ralloc_gc_stats *stats)
{
	guard(mutex)(&heap->lock);
	*stats = heap->stats;
	stats->limit = heap->limit;
	stats->held = atomic_long_read(&heap->span.heap.held) << PAGE_SHIFT;
	stats->used = heap->small_bytes + (heap->large_pages << PAGE_SHIFT);
	stats->names = heap->named_roots.count;
	stats->phase = heap->phase;
}
