// SPDX-License-Identifier: GPL-2.0-only
/* Giving up cached objects and idle pages early: on request, on failure, under pressure. */
#include <linux/shrinker.h>

#include "core/tcache_gc.h"
#include "kernel/depot.h"
#include "kernel/kernel_heap.h"

static struct shrinker *shrinker;

static void request_drains(void)
{
	unsigned int cpu;

	ralloc_depots_drain(NULL);
	for_each_possible_cpu(cpu)
		ralloc_tcache_request_drain(per_cpu_ptr(&ralloc_ktcache, cpu));
}

static unsigned long release_idle_pages(unsigned long npages)
{
	unsigned long done = 0;

	ralloc_for_each_kernel_heap(kernel_heap)
		if (done < npages)
			done += ralloc_heap_release(&kernel_heap->heap, npages - done);
	return done;
}

/* Empty every CPU's stacks, or just this one's unless @may_sleep. */
void ralloc_reclaim_stacks(bool may_sleep)
{
	unsigned int cpu;

	if (!may_sleep) {
		ralloc_depots_drain(NULL);
		ralloc_tcache_drain_local(raw_cpu_ptr(&ralloc_ktcache));
		return;
	}
	for_each_possible_cpu(cpu)
		ralloc_tcache_drain(per_cpu_ptr(&ralloc_ktcache, cpu));
	ralloc_depots_drain(NULL);
}

/* Empty all stacks, and give all idle pages back. May sleep. */
void ralloc_reclaim_all(void)
{
	ralloc_reclaim_stacks(true);
	release_idle_pages(ULONG_MAX);
}

/* In pages. Stacks count by their capacity, which needs no look at each one. */
static unsigned long count_pages(struct shrinker *unused, struct shrink_control *control)
{
	unsigned long npages = 0;
	unsigned int cpu;

	ralloc_for_each_kernel_heap(kernel_heap)
		npages += ralloc_heap_idle(&kernel_heap->heap);
	for_each_possible_cpu(cpu)
		npages += PFN_UP(data_race(per_cpu(ralloc_ktcache, cpu).bytes));
	return npages ?: SHRINK_EMPTY;
}

/* Stacks are drained once idle pages run out. What that frees is found by the next scan. */
static unsigned long scan_pages(struct shrinker *unused, struct shrink_control *control)
{
	unsigned long done = release_idle_pages(control->nr_to_scan);

	if (done < control->nr_to_scan)
		request_drains();
	return done ?: SHRINK_STOP;
}

int __init ralloc_reclaim_init(void)
{
	shrinker = shrinker_alloc(0, "ralloc-kernel");
	if (!shrinker)
		return -ENOMEM;
	shrinker->scan_objects = scan_pages;
	/* See shrinker_alloc() in compat.h. */
	smp_store_release(&shrinker->count_objects, count_pages);
	shrinker_register(shrinker);
	return 0;
}

void ralloc_reclaim_exit(void)
{
	shrinker_free(shrinker);
}
