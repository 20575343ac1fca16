// SPDX-License-Identifier: GPL-2.0-only
/* Allocating and freeing one kernel object, where the inline paths do not suffice. */
#include <linux/module.h>

#include "core/tcache.h"
#include "kernel/delegate.h"
#include "kernel/depot.h"
#include "kernel/foreign.h"
#include "kernel/kernel_heap.h"
#include "kernel/object.h"
#include "kernel/report.h"

/* What kind of page to use is the heap's business, not the request's. */
static gfp_t core_gfp(gfp_t gfp)
{
	return ralloc_own_gfp(gfp) & ~(GFP_ZONEMASK | __GFP_ZERO | __GFP_COMP | __GFP_RECLAIMABLE);
}

static __always_inline void zero_four_words(unsigned long *words)
{
	WRITE_ONCE(words[0], 0);
	WRITE_ONCE(words[1], 0);
	WRITE_ONCE(words[2], 0);
	WRITE_ONCE(words[3], 0);
}

/*
 * Zero an object of a cache without debugging, and return it. Such an object is padded
 * to whole words, so a small one needs none of memset()'s setup.
 */
void *__ralloc_zero(void *obj, size_t size)
{
	unsigned long *words = obj, *end = obj + ALIGN(size, sizeof(long));

	if (size > 16 * sizeof(long))
		return memset(obj, 0, size);
	if (size <= 3 * sizeof(long)) {
		words[0] = 0;
		words[(end - words) / 2] = 0;
		end[-1] = 0;
		return obj;
	}
	/* From both ends, which may overlap. */
	zero_four_words(words);
	zero_four_words(end - 4);
	if (size > 8 * sizeof(long)) {
		zero_four_words(words + 4);
		zero_four_words(end - 8);
	}
	return obj;
}
EXPORT_SYMBOL_GPL(__ralloc_zero);

static struct ralloc_tbin *this_tbin(struct ralloc_kcache *cache, unsigned int which)
{
	return &raw_cpu_ptr(cache->cpus)->tbins[which];
}

/* Get up to @count regions by way of this CPU's stack. They still hold their cookies. */
size_t ralloc_object_take(struct ralloc_kcache *cache, gfp_t gfp, size_t count, void **objs)
{
	return ralloc_tbin_alloc(this_tbin(cache, RALLOC_LOCAL), (unsigned long *)objs,
				 min_t(size_t, count, INT_MAX), core_gfp(gfp));
}

static noinline void *take_uncached(struct ralloc_kcache *cache, size_t size, gfp_t gfp, int node)
{
	struct ralloc_heap *heap = cache->class.heap;
	struct ralloc_request req = { .gfp = core_gfp(gfp) };
	unsigned long region = 0;
	bool zeroed;

	if (!IS_ENABLED(CONFIG_NUMA) || node == NUMA_NO_NODE)
		req.arena = ralloc_tcache_arena(raw_cpu_ptr(&ralloc_ktcache), heap);
	else
		req.arena = ralloc_heap_arena(heap, ralloc_memory_node(node), 0);
	if ((gfp & __GFP_THISNODE) && node != NUMA_NO_NODE && !node_state(node, N_MEMORY))
		return NULL;

	if (ralloc_kcache_is_large(cache))
		region = ralloc_class_alloc_pages(&cache->class, PFN_UP(size),
						  PFN_UP(size & -size), &req, &zeroed);
	else
		ralloc_class_alloc(&cache->class, &region, 1, &req);
	return (void *)region;
}

/* A stack can hold remote objects when its node is short, so __GFP_THISNODE goes past it. */
static __always_inline void *take(struct ralloc_kcache *cache, size_t size, gfp_t gfp, int node)
{
	void *region;

	if (ralloc_kcache_is_large(cache) || (gfp & __GFP_THISNODE) || !__ralloc_is_local(node))
		return take_uncached(cache, size, gfp, node);
	return ralloc_object_take(cache, gfp, 1, &region) ? region : NULL;
}

static noinline __cold void *take_after_reclaim(struct ralloc_kcache *cache, size_t size, gfp_t gfp,
						int node)
{
	bool patient = gfpflags_allow_blocking(core_gfp(gfp)) && !(gfp & __GFP_NORETRY);
	void *region;

	ralloc_reclaim_stacks(patient);
	region = take_uncached(cache, size, gfp, node);
	if (region || !patient)
		return region;

	/* Idle pages of other heaps and arenas may merge in the page allocator. */
	ralloc_reclaim_all();
	return take_uncached(cache, size, gfp, node);
}

/* Allocate @size bytes of an object of @cache, whatever the flags and the node. */
void *ralloc_object_alloc_any(struct ralloc_kcache *cache, size_t size, gfp_t gfp, int node)
{
	void *obj;

	if (IS_ENABLED(CONFIG_NUMA) && unlikely(node < NUMA_NO_NODE || node >= (int)nr_node_ids)) {
		ralloc_report("%s: there is no node %d", cache->name, node);
		if (!(gfp & __GFP_NOFAIL))
			return NULL;
		node = NUMA_NO_NODE;
	}
	if (unlikely(ralloc_must_delegate(cache, gfp)))
		return ralloc_delegate_alloc(cache, size, gfp, node);
	if (ralloc_debug_hooked(cache) && ralloc_debug_should_fail(cache, size, gfp))
		return NULL;

	obj = take(cache, size, gfp, node) ?: take_after_reclaim(cache, size, gfp, node);
	if (unlikely(!obj))
		return ralloc_delegate_alloc(cache, size, gfp, node);

	if (ralloc_debug_hooked(cache))
		return ralloc_debug_alloc(cache, obj, size, gfp,
					  ralloc_object_wants_wipe(cache, gfp));
	*__ralloc_cookie(&cache->pub, obj) = 0;
	if (ralloc_object_wants_wipe(cache, gfp))
		memset(obj, 0, ralloc_kcache_usable(cache, obj));
	return obj;
}

void *__ralloc_cache_alloc(struct ralloc_cache *cache, gfp_t gfp)
{
	return ralloc_object_alloc(ralloc_kcache_of(cache), cache->object_size, gfp);
}
EXPORT_SYMBOL_GPL(__ralloc_cache_alloc);

void *__ralloc_cache_alloc_node(struct ralloc_cache *cache, gfp_t gfp, int node)
{
	__ralloc_might_alloc(gfp);
	return ralloc_object_alloc_any(ralloc_kcache_of(cache), cache->object_size, gfp, node);
}
EXPORT_SYMBOL_GPL(__ralloc_cache_alloc_node);

/* A live object can hold the cookie by copying freed memory, so make sure. */
static noinline int confirm_double_free(struct ralloc_kcache *cache, unsigned long region)
{
	unsigned int cpu;

	ralloc_for_each_tbin(tbin, cache, cpu)
		if (ralloc_tbin_holds(tbin, region))
			return -EALREADY;
	if (ralloc_depots_count(&cache->class, region))
		return -EALREADY;
	return ralloc_class_probe(&cache->class, region);
}

static __always_inline int find_fault(struct ralloc_kcache *cache, void *obj)
{
	const struct ralloc_page *page = ralloc_memmap_page((unsigned long)obj);
	unsigned long region = (unsigned long)obj - cache->offset;

	if (unlikely(ralloc_kcache_at(obj) != cache))
		return -ENXIO;
	if (unlikely(!__ralloc_is_start(&cache->pub, page, (void *)region)))
		return -EINVAL;
	if (ralloc_kcache_is_large(cache))
		return ralloc_class_probe(&cache->class, region);
	if (unlikely(*__ralloc_cookie(&cache->pub, obj) == cache->pub.cookie))
		return confirm_double_free(cache, region);
	return 0;
}

/* Is @obj a live object of @cache? If not, it is reported as a bad free. */
bool ralloc_object_check(struct ralloc_kcache *cache, const void *obj)
{
	int error = find_fault(cache, (void *)obj);

	if (unlikely(error) && ralloc_report_bad_free(cache->name, obj, error) &&
	    error == -EALREADY)
		ralloc_debug_show(cache, obj);
	return !error;
}

/* @obj has been checked, if this is going to write to it. */
void ralloc_object_free(struct ralloc_kcache *cache, void *obj)
{
	unsigned long region = (unsigned long)obj - cache->offset;
	bool away = IS_ENABLED(CONFIG_NUMA) && !__ralloc_is_home(ralloc_memmap_page(region));

	if (ralloc_debug_hooked(cache))
		ralloc_debug_free(cache, obj);
	else if (cache->wipe_on_free)
		memset(obj, 0, ralloc_kcache_usable(cache, obj));

	if (ralloc_kcache_is_large(cache)) {
		ralloc_tbin_return(this_tbin(cache, RALLOC_LOCAL), &region, 1);
		return;
	}
	*__ralloc_cookie(&cache->pub, obj) = cache->pub.cookie;
	ralloc_tbin_free(this_tbin(cache, away ? RALLOC_AWAY : RALLOC_LOCAL), &region, 1, 0);
}

void __ralloc_cache_free(struct ralloc_cache *cache, void *obj)
{
	if (!obj || (unlikely(!ralloc_kcache_at(obj)) && ralloc_foreign_try_free(obj)))
		return;
	if (ralloc_object_check(ralloc_kcache_of(cache), obj))
		ralloc_object_free(ralloc_kcache_of(cache), obj);
}
EXPORT_SYMBOL_GPL(__ralloc_cache_free);

/**
 * ralloc_cache_alloc_lru() - allocate an object that will be put on a list_lru
 * @cache: the cache to allocate from
 * @lru: the list, or NULL
 * @gfp: as for kmem_cache_alloc_lru()
 *
 * Only an object that is charged to a cgroup needs @lru, and slab serves those.
 *
 * Return: the object, or NULL.
 */
void *ralloc_cache_alloc_lru(struct ralloc_cache *cache, struct list_lru *lru, gfp_t gfp)
{
	struct ralloc_kcache *kcache = ralloc_kcache_of(cache);

	if (ralloc_must_delegate(kcache, gfp))
		return kmem_cache_alloc_lru(kcache->slab, lru, gfp);
	return ralloc_cache_alloc(cache, gfp);
}
EXPORT_SYMBOL_GPL(ralloc_cache_alloc_lru);
