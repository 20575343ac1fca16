// SPDX-License-Identifier: GPL-2.0-only
/* The kmalloc family: a cache per size class and kind of memory, and page runs above. */
#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <ralloc/classes.h>

#include "kernel/cache.h"
#include "kernel/lookup.h"
#include "kernel/object.h"
#include "kernel/report.h"

struct ralloc_size_table ralloc_size_table __ro_after_init;
EXPORT_SYMBOL_GPL(ralloc_size_table);

static struct ralloc_size_table reclaimable_table __ro_after_init, dma_table __ro_after_init;

/* As with kmalloc(), __GFP_DMA32 is for caches only. */
static struct family {
	const char *name;
	slab_flags_t flags;
	struct ralloc_size_table *table;
	struct ralloc_kcache *large;
} families[] __ro_after_init = {
	[RALLOC_MEMORY_NORMAL] = { "kmalloc", 0, &ralloc_size_table },
	[RALLOC_MEMORY_RECLAIMABLE] = { "kmalloc-rcl", SLAB_RECLAIM_ACCOUNT, &reclaimable_table },
	[RALLOC_MEMORY_DMA] = { "dma-kmalloc", SLAB_CACHE_DMA, &dma_table },
};

/* Size zero's entry in the tables, which sends the inline path here. */
static struct ralloc_cache nothing __ro_after_init = {
	.pop_from = &ralloc_no_stack,
	.pop_to_zero = &ralloc_no_stack,
};

void *__ralloc_kmalloc_node(size_t size, gfp_t gfp, int node)
{
	const struct family *family = &families[gfp & __GFP_DMA		? RALLOC_MEMORY_DMA :
						gfp & __GFP_RECLAIMABLE ? RALLOC_MEMORY_RECLAIMABLE :
									  RALLOC_MEMORY_NORMAL];
	struct ralloc_kcache *cache = family->large;

	__ralloc_might_alloc(gfp);
	if (!size)
		return ZERO_SIZE_PTR;
	if (size > KMALLOC_MAX_SIZE) {
		if (!(gfp & __GFP_NOWARN))
			ralloc_report("kmalloc: %zu bytes is above KMALLOC_MAX_SIZE", size);
		return NULL;
	}
	if (size <= __RALLOC_COARSE_MAX)
		cache = ralloc_kcache_of(__ralloc_size_cache(family->table, size));
	return ralloc_object_alloc_any(cache, size, gfp, node);
}
EXPORT_SYMBOL_GPL(__ralloc_kmalloc_node);

void *__ralloc_kmalloc(size_t size, gfp_t gfp)
{
	if (unlikely(size - 1 >= __RALLOC_COARSE_MAX || (gfp & (__GFP_DMA | __GFP_RECLAIMABLE))))
		return __ralloc_kmalloc_node(size, gfp, NUMA_NO_NODE);
	return ralloc_object_alloc(ralloc_kcache_of(__ralloc_size_cache(&ralloc_size_table, size)),
				   size, gfp);
}
EXPORT_SYMBOL_GPL(__ralloc_kmalloc);

void __ralloc_kfree(const void *obj)
{
	struct ralloc_kcache *cache = ralloc_kcache_at(obj);

	if (!cache && (ZERO_OR_NULL_PTR(obj) || ralloc_foreign_try_free(obj)))
		return;
	/* A page run goes straight to its bin, which checks it, unless it is written to first. */
	if (!cache || !ralloc_kcache_is_large(cache) || cache->hooked || cache->wipe_on_free)
		cache = ralloc_get_checked_cache(obj);
	if (cache)
		ralloc_object_free(cache, (void *)obj);
}
EXPORT_SYMBOL_GPL(__ralloc_kfree);

/**
 * ralloc_ksize() - how much of an allocation may be used
 * @obj: as for ralloc_kfree()
 *
 * Return: at least the size that was asked for, or zero if @obj is not a live object.
 */
size_t ralloc_ksize(const void *obj)
{
	struct ralloc_kcache *cache;
	size_t usable;

	if (ralloc_should_forward(obj))
		return ralloc_foreign_get_size(obj);
	cache = ralloc_get_checked_cache(obj);
	if (!cache)
		return 0;
	usable = ralloc_kcache_usable(cache, obj);
	if (ralloc_debug_hooked(cache))
		ralloc_debug_resize(cache, (void *)obj, usable);
	return usable;
}
EXPORT_SYMBOL_GPL(ralloc_ksize);

/**
 * ralloc_kmalloc_size_roundup() - the size that a request would be given
 * @size: the request
 *
 * Return: what ralloc_ksize() would say, or @size if that is too large.
 */
size_t ralloc_kmalloc_size_roundup(size_t size)
{
	if (size <= __RALLOC_COARSE_MAX)
		return __ralloc_size_cache(&ralloc_size_table, size)->object_size;
	return size <= KMALLOC_MAX_SIZE ? PAGE_ALIGN(size) : size;
}
EXPORT_SYMBOL_GPL(ralloc_kmalloc_size_roundup);

/**
 * ralloc_kfree_sensitive() - wipe memory and free it
 * @obj: as for ralloc_kfree()
 */
void ralloc_kfree_sensitive(const void *obj)
{
	size_t size;

	if (ralloc_should_forward(obj)) {
		ralloc_foreign_free_sensitive(obj);
		return;
	}
	size = ralloc_ksize(obj);
	if (size) {
		memzero_explicit((void *)obj, size);
		ralloc_kfree(obj);
	}
}
EXPORT_SYMBOL_GPL(ralloc_kfree_sensitive);

static struct ralloc_kcache *__init create_class(struct family *family, unsigned int size)
{
	unsigned int align = max_t(unsigned int, size & -size, dma_get_cache_alignment());
	char name[32];

	snprintf(name, sizeof(name), size ? "%s-%u" : "%s-large", family->name, size);
	return ralloc_kcache_create(name, size, align, family->flags, NULL);
}

static int __init create_family(struct family *family)
{
	struct ralloc_size_table *table = family->table;
	unsigned int size = 0;

	table->fine[0] = &nothing;
	while (size < __RALLOC_COARSE_MAX) {
		unsigned int limit = size < __RALLOC_SMALL_MAX ? __ralloc_small_class_size(size + 1) :
				     ralloc_class_size(ralloc_size_class(size + 1));
		struct ralloc_kcache *cache = create_class(family, limit);

		if (IS_ERR(cache))
			return PTR_ERR(cache);
		/* Each class has a partly used run, and these classes are many. */
		if (limit <= __RALLOC_SMALL_MAX)
			ralloc_class_make_compact(&cache->class);
		while (size < limit) {
			size += __RALLOC_FINE_STEP;
			if (size <= __RALLOC_FINE_MAX)
				table->fine[size / __RALLOC_FINE_STEP] = &cache->pub;
			else
				table->coarse[DIV_ROUND_UP(size, __RALLOC_COARSE_STEP)] =
					&cache->pub;
		}
	}
	family->large = create_class(family, 0);
	return PTR_ERR_OR_ZERO(family->large);
}

int __init ralloc_kmalloc_init(void)
{
	int error = 0;

	for (unsigned int i = 0; !error && i < ARRAY_SIZE(families); i++)
		error = create_family(&families[i]);
	if (error)
		ralloc_caches_exit();
	return error;
}
