// SPDX-License-Identifier: GPL-2.0-only
/* Changing the size of an allocation. */
#include <linux/module.h>

#include "kernel/lookup.h"

static bool fits_in_place(struct ralloc_kcache *cache, const void *obj, size_t size,
			  unsigned long align, gfp_t gfp, int node)
{
	if ((gfp & __GFP_THISNODE) && node != NUMA_NO_NODE &&
	    node != page_to_nid(virt_to_page(obj)))
		return false;
	return size <= ralloc_kcache_usable(cache, obj) && !(gfp & cache->delegated_gfp) &&
	       IS_ALIGNED((unsigned long)obj, max(size & -size, align));
}

static __always_inline void *allocate_aligned(size_t size, unsigned long align, gfp_t gfp, int node,
					      bool allow_vmalloc)
{
	if (allow_vmalloc)
		return ralloc_kvmalloc_node_align(size, align, gfp, node);
	return ralloc_kmalloc_node(__ralloc_align_size(size, align), gfp, node);
}

static __always_inline void *reallocate(const void *obj, size_t size, unsigned long align,
					gfp_t gfp, int node, bool allow_vmalloc)
{
	struct ralloc_kcache *cache;
	size_t usable;
	void *moved;

	if (ZERO_OR_NULL_PTR(obj))
		return allocate_aligned(size, align, gfp, node, allow_vmalloc);
	if (ralloc_should_forward(obj))
		return ralloc_foreign_realloc(obj, size, align, gfp, node, allow_vmalloc);
	cache = ralloc_get_checked_cache(obj);
	if (!cache)
		return NULL;
	usable = ralloc_kcache_usable(cache, obj);

	if (size && fits_in_place(cache, obj, size, align, gfp, node)) {
		if (ralloc_debug_hooked(cache))
			ralloc_debug_resize(cache, (void *)obj, usable);
		if (ralloc_object_wants_wipe(cache, gfp))
			memset((void *)obj + size, 0, usable - size);
		if (ralloc_debug_hooked(cache))
			ralloc_debug_resize(cache, (void *)obj, size);
		return (void *)obj;
	}

	moved = allocate_aligned(size, align, gfp, node, allow_vmalloc);
	if (!moved)
		return NULL;
	if (ralloc_debug_hooked(cache))
		ralloc_debug_resize(cache, (void *)obj, usable);
	if (size)
		memcpy(moved, obj, min(size, usable));
	ralloc_kfree(obj);
	return moved;
}

/**
 * ralloc_krealloc_node_align() - change the size of an allocation
 * @obj: as for ralloc_kfree(); slab or vmalloc reallocates its own memory
 * @size: the new size; zero frees @obj
 * @align: a power of two
 * @gfp: as for krealloc(): __GFP_ZERO zeroes what is added, if every earlier
 *	call for this memory had it too
 * @node: as for ralloc_kmalloc_node()
 *
 * ralloc_krealloc_node() omits @align, and ralloc_krealloc() omits @node too.
 *
 * Return: the memory, which may have moved; or NULL, when @obj is unchanged.
 */
void *ralloc_krealloc_node_align(const void *obj, size_t size, unsigned long align, gfp_t gfp,
				 int node)
{
	return reallocate(obj, size, align, gfp, node, false);
}
EXPORT_SYMBOL_GPL(ralloc_krealloc_node_align);

/**
 * ralloc_kvrealloc_node_align() - change the size of an allocation that may be vmalloc's
 * @obj: as for ralloc_krealloc_node_align()
 * @size: likewise
 * @align: likewise
 * @gfp: as for kvrealloc()
 * @node: as for ralloc_kmalloc_node()
 *
 * ralloc_kvrealloc_node() omits @align, and ralloc_kvrealloc() omits @node too.
 *
 * Return: the memory, which may have moved; or NULL, when @obj is unchanged.
 */
void *ralloc_kvrealloc_node_align(const void *obj, size_t size, unsigned long align, gfp_t gfp,
				  int node)
{
	return reallocate(obj, size, align, gfp, node, true);
}
EXPORT_SYMBOL_GPL(ralloc_kvrealloc_node_align);
