// SPDX-License-Identifier: GPL-2.0-only
/*
 * Memory pressure, in a heap's cgroup or the whole system, makes the heap give
 * back what it can at once. Reclaim starts that work, and waits for it only for a
 * bounded time: the task that is reclaiming may hold the lock that purging needs.
 *
 * A list_lru is how a module tells reclaim which cgroups have something for it.
 */
#include <linux/list_lru.h>
#include <linux/shrinker.h>
#include <linux/slab.h>
#include <linux/swap.h>

#include "member/reclaim.h"
#include "process/memory_margin.h"

/* Steady reclaim of page cache must not keep a heap's caches empty. */
#define MIN_RECLAIM_INTERVAL		(HZ / 4)
/* Only a cgroup with less room than this waits. */
#define FULL_MARGIN_PAGES	PFN_DOWN(SZ_4M)
/* Reclaim scans a count shifted down by its priority, so weigh each heap up by as much. */
#define WEIGHT		BIT(DEF_PRIORITY)

struct ralloc_pressure_entry {
	struct list_head lru;
	struct ralloc_user_heap *heap;
	unsigned long queued_at;	/* in jiffies; under the LRU's lock */
};

static struct kmem_cache *entry_cache __ro_after_init;
static struct shrinker *shrinker __ro_after_init;
static struct list_lru pressure_lru;

static enum lru_status queue_reclaim(struct list_head *item, RALLOC_LRU_WALK_ARGS)
{
	struct ralloc_pressure_entry *entry = container_of(item, struct ralloc_pressure_entry, lru);
	struct ralloc_user_heap *heap = entry->heap;
	bool *should_wait = arg;

	/* Only this queues the work, so it cannot be found queued after all. */
	if (jiffies - entry->queued_at >= MIN_RECLAIM_INTERVAL &&
	    !work_pending(&heap->reclaim_work) && atomic_long_read(&heap->span.heap.held) &&
	    ralloc_user_heap_tryget(heap)) {
		entry->queued_at = jiffies;
		queue_work(ralloc_wq, &heap->reclaim_work);
	}
	if (heap->ops->is_releasing && heap->ops->is_releasing(heap))
		*should_wait = true;
	return LRU_ROTATE;
}

static unsigned long count_heaps(struct shrinker *unused, struct shrink_control *sc)
{
	return list_lru_shrink_count(&pressure_lru, sc) * WEIGHT ?: SHRINK_EMPTY;
}

static unsigned long scan_heaps(struct shrinker *unused, struct shrink_control *sc)
{
	bool should_wait = false;

	sc->nr_to_scan = list_lru_shrink_count(&pressure_lru, sc);
	list_lru_shrink_walk(&pressure_lru, sc, queue_reclaim, &should_wait);
	/* Direct reclaim calls this a bounded number of times, and then the OOM killer. */
	if (should_wait && !current_is_kswapd() && gfpflags_allow_blocking(sc->gfp_mask) &&
	    ralloc_memory_margin_of_cgroup(sc->memcg).unused < FULL_MARGIN_PAGES)
		schedule_timeout_killable(1);
	return SHRINK_STOP;
}

/* File the heap under the cgroup that pays for this call, and no longer under any other. */
int ralloc_pressure_register(struct ralloc_user_heap *heap)
{
	struct ralloc_pressure_entry *entry = kmem_cache_alloc_lru(entry_cache, &pressure_lru,
								   RALLOC_USER_GFP);

	if (!entry)
		return -ENOMEM;
	INIT_LIST_HEAD(&entry->lru);
	entry->heap = heap;
	entry->queued_at = jiffies - MIN_RECLAIM_INTERVAL;
	ralloc_pressure_unregister(heap);
	heap->pressure_entry = entry;
	list_lru_add_obj(&pressure_lru, &entry->lru);
	return 0;
}

void ralloc_pressure_unregister(struct ralloc_user_heap *heap)
{
	if (!heap->pressure_entry)
		return;
	list_lru_del_obj(&pressure_lru, &heap->pressure_entry->lru);
	kmem_cache_free(entry_cache, heap->pressure_entry);
}

int __init ralloc_pressure_init(void)
{
	entry_cache = KMEM_CACHE(ralloc_pressure_entry, SLAB_ACCOUNT);
	shrinker = shrinker_alloc(SHRINKER_MEMCG_AWARE | SHRINKER_NUMA_AWARE, "ralloc-user");
	if (!entry_cache || !shrinker || list_lru_init_memcg(&pressure_lru, shrinker)) {
		shrinker_free(shrinker);
		kmem_cache_destroy(entry_cache);
		return -ENOMEM;
	}
	shrinker->batch = 1;
	shrinker->scan_objects = scan_heaps;
	/* Older kernels may call it at once. */
	smp_store_release(&shrinker->count_objects, count_heaps);
	shrinker_register(shrinker);
	return 0;
}

void ralloc_pressure_exit(void)
{
	ralloc_heap_base_wait_all();
	shrinker_free(shrinker);
	list_lru_destroy(&pressure_lru);
	kmem_cache_destroy(entry_cache);
}
