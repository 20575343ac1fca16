// SPDX-License-Identifier: GPL-2.0-only
/* Creating and destroying the part that shared and private heaps have in common. */
#include <linux/slab.h>
#include <ralloc/classes.h>

#include "member/reclaim.h"

#define ARENAS_PER_NODE	4
/* Each arena needs runs of its own, which a small heap cannot spare. */
#define BYTES_PER_ARENA	SZ_32M

static int init_classes(struct ralloc_user_heap *heap, unsigned int count)
{
	unsigned int nr_arenas = heap->span.heap.nr_arenas;
	struct ralloc_bin *bins;

	heap->classes = ralloc_account_zalloc(heap->base.account,
					      count * (sizeof(*heap->classes) +
						       nr_arenas * sizeof(*bins)));
	if (!heap->classes)
		return -ENOMEM;
	bins = (void *)(heap->classes + count);
	for (unsigned int i = 0; i < count; i++)
		ralloc_class_init(&heap->classes[i], &heap->span.heap, ralloc_class_size(i),
				  bins + i * nr_arenas);
	heap->nr_classes = count;
	return 0;
}

/* @heap is zeroed, except for its @base. Whatever the result, it must be destroyed. */
int ralloc_user_heap_init(struct ralloc_user_heap *heap, const struct ralloc_user_heap_ops *ops,
			  const struct ralloc_user_heap_config *config)
{
	unsigned int arena_count = clamp_t(unsigned long, config->limit / BYTES_PER_ARENA, 1,
					   ARENAS_PER_NODE);
	int error;

	heap->ops = ops;
	heap->cache_budget = config->cache_budget;
	heap->max_fill_bytes = config->max_fill_bytes;
	heap->max_slots = config->max_slots;
	heap->max_streak = config->max_streak;
	heap->member_size = config->member_size;
	ralloc_shared_buffer_init(&heap->entries, heap->base.account);
	spin_lock_init(&heap->pieces_lock);
	xa_init_flags(&heap->members, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	ralloc_reap_queue_init(&heap->reap_queue);
	INIT_WORK(&heap->reclaim_work, ralloc_reclaim_work_fn);

	error = ralloc_span_init(&heap->span, &ops->backing, heap->base.account, config->start,
				 config->size, arena_count);
	heap->span.limit = config->limit >> PAGE_SHIFT;
	return error ?: init_classes(heap, ralloc_size_class(config->max_cached) + 1) ?:
	       ralloc_pressure_register(heap);
}

/*
 * Drop the runs that have objects, without unbinding them, since their entries
 * and tags are about to go wholesale. A merge looks only at a run's ends.
 */
static void discard_runs(struct ralloc_bin *bin)
{
	struct ralloc_heap *core = bin->class->heap;
	struct ralloc_run *run;

	while (data_race(bin->used)) {
		spin_lock_irq(&bin->arena->lock);
		run = ralloc_bin_evict(bin);
		spin_unlock_irq(&bin->arena->lock);

		ralloc_pagemap_set(core->map, run->addr, 1, NULL, NULL);
		ralloc_pagemap_set(core->map, ralloc_run_end(run) - PAGE_SIZE, 1, NULL, NULL);
		atomic_long_sub(run->npages, &core->held);
		ralloc_account_uncharge(ralloc_span_of(core)->account, ralloc_run_bytes(run));
		ralloc_run_free(run);
		cond_resched();
	}
}

void ralloc_user_heap_destroy(struct ralloc_user_heap *heap)
{
	struct ralloc_heap *core = &heap->span.heap;

	ralloc_pressure_unregister(heap);
	WRITE_ONCE(heap->span.dying, true);
	/* Decay could split a run while it is being discarded. */
	ralloc_heap_stop_decay(core);
	for (unsigned int i = 0; i < heap->nr_classes * core->nr_arenas; i++)
		discard_runs(&heap->classes->bins[i]);
	ralloc_span_destroy(&heap->span);
	WARN_ON_ONCE(atomic_long_read(&core->held));

	kvfree(heap->classes);
	xa_destroy(&heap->members);
	ralloc_shared_buffer_destroy(&heap->entries);
}
