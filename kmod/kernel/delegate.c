// SPDX-License-Identifier: GPL-2.0-only
/* Requests that slab serves in ralloc's place. */
#include <linux/memcontrol.h>
#include <linux/module.h>

#include "kernel/delegate.h"

/* ralloc_kmalloc()'s caches have no slab cache: kmalloc() chooses one by @size and @gfp. */
void *ralloc_delegate_alloc(struct ralloc_kcache *cache, size_t size, gfp_t gfp, int node)
{
	if (cache->slab)
		return kmem_cache_alloc_node(cache->slab, gfp, node);
	return kmalloc_node(size, gfp, node);
}

/**
 * ralloc_cache_charge() - charge an allocated object to the current memory cgroup
 * @obj: the object
 * @gfp: as for kmem_cache_charge()
 *
 * Only slab can charge an object, and only its own. Allocate one that must be charged
 * with __GFP_ACCOUNT, or from slab.
 *
 * Return: true if @obj is charged, or if kernel memory is not being accounted.
 */
bool ralloc_cache_charge(void *obj, gfp_t gfp)
{
	return ralloc_kcache_at(obj) ? !memcg_kmem_online() : kmem_cache_charge(obj, gfp);
}
EXPORT_SYMBOL_GPL(ralloc_cache_charge);

/**
 * ralloc_kmem_dump_obj() - log the origin of an object
 * @obj: any pointer
 *
 * Return: true if @obj is in the memory of ralloc or of slab.
 */
bool ralloc_kmem_dump_obj(void *obj)
{
	struct ralloc_kcache *cache = ralloc_kcache_at(obj);

	if (!cache)
		return kmem_dump_obj(obj);
	pr_info("%p is in cache %s\n", obj, cache->name);
	return true;
}
EXPORT_SYMBOL_GPL(ralloc_kmem_dump_obj);
