/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * ralloc's kernel API: the slab API under new names. Calls are safe wherever
 * their slab counterparts are, except in NMIs. Documentation/kernel-api.rst
 * lists what differs.
 */
#ifndef _LINUX_RALLOC_H
#define _LINUX_RALLOC_H

#include <linux/cleanup.h>
#include <linux/mempool.h>
#include <linux/ralloc_compat.h>
#include <linux/ralloc_fast.h>
#include <linux/slab.h>

struct ralloc_cache *__ralloc_cache_create_args(const char *name, unsigned int size,
						const struct kmem_cache_args *args,
						slab_flags_t flags);
void *ralloc_cache_alloc_lru(struct ralloc_cache *cache, struct list_lru *lru, gfp_t gfp);
void ralloc_cache_destroy(struct ralloc_cache *cache);
int ralloc_cache_shrink(struct ralloc_cache *cache);
bool ralloc_cache_alloc_bulk(struct ralloc_cache *cache, gfp_t gfp, size_t count, void **objs);
void ralloc_cache_free_bulk(struct ralloc_cache *cache, size_t count, void **objs);

#define ralloc_cache_args kmem_cache_args

/**
 * ralloc_cache_create_usercopy() - create a cache whose objects have a usercopy region
 * @name: as for ralloc_cache_create()
 * @size: likewise
 * @align: zero or a power of two
 * @flags: SLAB flags
 * @useroffset: where the bytes start that may be copied to and from user space
 * @usersize: how many they are
 * @ctor: run once on each object when its memory joins the cache, or NULL
 *
 * With CONFIG_HARDENED_USERCOPY, slab serves the cache and enforces the region.
 *
 * Return: as ralloc_cache_create().
 */
static inline struct ralloc_cache *
ralloc_cache_create_usercopy(const char *name, unsigned int size, unsigned int align,
			     slab_flags_t flags, unsigned int useroffset, unsigned int usersize,
			     void (*ctor)(void *))
{
	struct kmem_cache_args args = {
		.align = align, .useroffset = useroffset, .usersize = usersize, .ctor = ctor,
	};

	return __ralloc_cache_create_args(name, size, &args, flags);
}

static inline struct ralloc_cache *__ralloc_cache_create(const char *name, unsigned int size,
							 unsigned int align, slab_flags_t flags,
							 void (*ctor)(void *))
{
	return ralloc_cache_create_usercopy(name, size, align, flags, 0, 0, ctor);
}

#define __ralloc_is_cache_args(args)						\
	(__same_type(args, NULL) || __same_type(args, struct kmem_cache_args *) ||	\
	 __same_type(args, const struct kmem_cache_args *))

/**
 * ralloc_cache_create() - create a cache of objects of one size
 * @name: shown in reports; it is copied
 * @size: of each object, from 1 to KMALLOC_MAX_SIZE
 * @args: a pointer to a struct kmem_cache_args, or NULL; or the alignment
 * @...: the SLAB flags; after an alignment, also a constructor or NULL
 *
 * Slab serves a cache whose flags ralloc cannot honour, such as SLAB_ACCOUNT.
 *
 * Context: May sleep.
 * Return: the cache, or NULL after a report in the kernel log.
 */
#define ralloc_cache_create(name, size, args, ...)					\
	__builtin_choose_expr(__ralloc_is_cache_args(args), __ralloc_cache_create_args,	\
			      __ralloc_cache_create)(name, size, args, __VA_ARGS__)

/**
 * RALLOC_CACHE() - create a cache for a structure, as KMEM_CACHE() does
 * @name: the structure's tag
 * @flags: as for ralloc_cache_create()
 */
#define RALLOC_CACHE(name, flags) \
	ralloc_cache_create(#name, sizeof(struct name), __alignof__(struct name), flags, NULL)

#define RALLOC_CACHE_USERCOPY(name, flags, field)					\
	ralloc_cache_create_usercopy(#name, sizeof(struct name), __alignof__(struct name),	\
				     flags, offsetof(struct name, field),		\
				     sizeof_field(struct name, field), NULL)

#define ralloc_alloc_inode_sb(sb, cache, gfp) ralloc_cache_alloc_lru(cache, &(sb)->s_inode_lru, gfp)

/**
 * ralloc_cache_size() - the size that a cache was created with
 * @cache: the cache
 *
 * Return: the size in bytes.
 */
static inline unsigned int ralloc_cache_size(const struct ralloc_cache *cache)
{
	return cache->object_size;
}

/**
 * ralloc_cache_alloc() - allocate an object
 * @cache: the cache to allocate from
 * @gfp: as for kmem_cache_alloc()
 *
 * Return: the object, or NULL.
 */
static __always_inline void *ralloc_cache_alloc(struct ralloc_cache *cache, gfp_t gfp)
{
	void *obj;

	__ralloc_might_alloc(gfp);
	if (unlikely((gfp & __RALLOC_SLOW_GFP) || !__ralloc_pop(cache, gfp, &obj)))
		return __ralloc_cache_alloc(cache, gfp);
	return gfp & __GFP_ZERO ? __ralloc_zero(obj, cache->object_size) : obj;
}

/**
 * ralloc_cache_zalloc() - allocate an object that is filled with zeroes
 * @cache: the cache to allocate from, which has no constructor
 * @gfp: as for kmem_cache_alloc()
 *
 * Return: the object, or NULL.
 */
static __always_inline void *ralloc_cache_zalloc(struct ralloc_cache *cache, gfp_t gfp)
{
	return ralloc_cache_alloc(cache, gfp | __GFP_ZERO);
}

/**
 * ralloc_cache_alloc_node() - allocate an object on a node
 * @cache: the cache to allocate from
 * @gfp: as for kmem_cache_alloc(); __GFP_THISNODE makes @node binding
 * @node: the node to prefer, or NUMA_NO_NODE
 *
 * Return: the object, or NULL.
 */
static __always_inline void *ralloc_cache_alloc_node(struct ralloc_cache *cache, gfp_t gfp,
						     int node)
{
	if (!(gfp & __GFP_THISNODE) && __ralloc_is_local(node))
		return ralloc_cache_alloc(cache, gfp);
	return __ralloc_cache_alloc_node(cache, gfp, node);
}

/**
 * ralloc_cache_free() - free an object
 * @cache: the cache that it came from
 * @obj: the object, or NULL
 *
 * A pointer from slab or vmalloc is passed to kvfree(). A second free, or any other
 * pointer that is not one of @cache's objects, is reported in the kernel log and ignored.
 */
static __always_inline void ralloc_cache_free(struct ralloc_cache *cache, void *obj)
{
	const struct ralloc_page *page = ralloc_memmap_page((unsigned long)obj);

	if (unlikely(!ralloc_memmap_has((unsigned long)obj) || page->key != cache ||
		     (IS_ENABLED(CONFIG_NUMA) && !__ralloc_is_home(page)) ||
		     !__ralloc_push(cache, page, obj)))
		__ralloc_cache_free(cache, obj);
}

/**
 * ralloc_kmalloc() - allocate memory
 * @size: from 0, which gives ZERO_SIZE_PTR, to KMALLOC_MAX_SIZE
 * @gfp: as for kmalloc()
 *
 * The memory is physically contiguous, and is aligned to ARCH_KMALLOC_MINALIGN
 * and to the largest power of two that divides @size.
 *
 * Return: the memory, or NULL.
 */
static __always_inline __alloc_size(1) void *ralloc_kmalloc(size_t size, gfp_t gfp)
{
	struct ralloc_cache *cache;
	void *obj;

	__ralloc_might_alloc(gfp);
	if (unlikely((gfp & (__RALLOC_SLOW_GFP | __GFP_RECLAIMABLE)) || size > __RALLOC_COARSE_MAX))
		return __ralloc_kmalloc(size, gfp);
	cache = __ralloc_size_cache(&ralloc_size_table, size);
	if (unlikely(!__ralloc_pop_region(cache, gfp, &obj)))
		return __ralloc_kmalloc(size, gfp);
	return __ralloc_kmalloc_finish(cache, obj, size, gfp);
}

/**
 * ralloc_kmalloc_node() - allocate memory on a node
 * @size: as for ralloc_kmalloc()
 * @gfp: as for kmalloc(); __GFP_THISNODE makes @node binding
 * @node: the node to prefer, or NUMA_NO_NODE
 *
 * Return: the memory, or NULL.
 */
static __always_inline __alloc_size(1) void *ralloc_kmalloc_node(size_t size, gfp_t gfp, int node)
{
	if (!(gfp & __GFP_THISNODE) && __ralloc_is_local(node))
		return ralloc_kmalloc(size, gfp);
	return __ralloc_kmalloc_node(size, gfp, node);
}

/**
 * ralloc_kmalloc_array_node() - allocate an array on a node
 * @n: the number of elements
 * @size: of each
 * @gfp: as for ralloc_kmalloc_node()
 * @node: likewise
 *
 * Return: the memory, or NULL, also if the total overflows.
 */
static __always_inline __alloc_size(1, 2) void *ralloc_kmalloc_array_node(size_t n, size_t size,
									  gfp_t gfp, int node)
{
	size_t bytes;

	if (unlikely(check_mul_overflow(n, size, &bytes)))
		return NULL;
	return ralloc_kmalloc_node(bytes, gfp, node);
}

/* A cache with SLAB_STORE_USER records whole stacks, so the caller needs no tracking. */
#define ralloc_kmalloc_track_caller		ralloc_kmalloc
#define ralloc_kmalloc_node_track_caller	ralloc_kmalloc_node

#define ralloc_kzalloc(size, gfp)		ralloc_kmalloc(size, (gfp) | __GFP_ZERO)
#define ralloc_kzalloc_node(size, gfp, node)	ralloc_kmalloc_node(size, (gfp) | __GFP_ZERO, node)
#define ralloc_kmalloc_array(n, size, gfp)	ralloc_kmalloc_array_node(n, size, gfp, NUMA_NO_NODE)
#define ralloc_kcalloc(n, size, gfp)		ralloc_kmalloc_array(n, size, (gfp) | __GFP_ZERO)
#define ralloc_kcalloc_node(n, size, gfp, node) \
	ralloc_kmalloc_array_node(n, size, (gfp) | __GFP_ZERO, node)

/**
 * ralloc_kfree() - free memory
 * @obj: from ralloc_kmalloc(), any ralloc cache, slab or vmalloc; or NULL or ZERO_SIZE_PTR
 *
 * A pointer from slab or vmalloc is passed to kvfree(). A second free, or any other
 * pointer, is reported in the kernel log and ignored.
 */
static __always_inline void ralloc_kfree(const void *obj)
{
	const struct ralloc_page *page = ralloc_memmap_page((unsigned long)obj);
	void *region = (void *)obj;

	/* The cookie is beyond what the compiler thinks a very small object has. */
	OPTIMIZER_HIDE_VAR(region);
	if (unlikely(!ralloc_memmap_has((unsigned long)obj) || !__ralloc_is_home(page) ||
		     !__ralloc_push_any(page, region)))
		__ralloc_kfree(region);
}

void ralloc_kfree_sensitive(const void *obj);
void ralloc_kfree_bulk(size_t count, void **objs);
size_t ralloc_ksize(const void *obj);
size_t ralloc_kmalloc_size_roundup(size_t size);
void *__must_check ralloc_krealloc_node_align(const void *obj, size_t size, unsigned long align,
					      gfp_t gfp, int node) __realloc_size(2);
void *__must_check ralloc_krealloc_array(void *obj, size_t n, size_t size, gfp_t gfp)
	__realloc_size(2, 3);
void ralloc_kfree_strarray(char **array, size_t n);
bool ralloc_cache_charge(void *obj, gfp_t gfp);
bool ralloc_kmem_dump_obj(void *obj);

DEFINE_FREE(ralloc_kfree, void *, if (!IS_ERR_OR_NULL(_T)) ralloc_kfree(_T))

#define ralloc_krealloc_node(obj, size, gfp, node) ralloc_krealloc_node_align(obj, size, 1, gfp, node)
#define ralloc_krealloc(obj, size, gfp)		ralloc_krealloc_node(obj, size, gfp, NUMA_NO_NODE)

DEFINE_FREE(ralloc_kfree_sensitive, void *, ralloc_kfree_sensitive(IS_ERR(_T) ? NULL : _T))

/* For mempool_create() and mempool_init(), whose data is the cache or the size. */
void *ralloc_mempool_alloc_slab(gfp_t gfp, void *cache);
void ralloc_mempool_free_slab(void *obj, void *cache);
void *ralloc_mempool_kmalloc(gfp_t gfp, void *size);
void ralloc_mempool_kfree(void *obj, void *size);

#define ralloc_mempool_create_slab_pool(min_count, cache) \
	mempool_create(min_count, ralloc_mempool_alloc_slab, ralloc_mempool_free_slab, cache)
#define ralloc_mempool_init_slab_pool(pool, min_count, cache) \
	mempool_init(pool, min_count, ralloc_mempool_alloc_slab, ralloc_mempool_free_slab, cache)
#define ralloc_mempool_create_kmalloc_pool(min_count, size)			\
	mempool_create(min_count, ralloc_mempool_kmalloc, ralloc_mempool_kfree,	\
		       (void *)(size_t)(size))
#define ralloc_mempool_init_kmalloc_pool(pool, min_count, size)			\
	mempool_init(pool, min_count, ralloc_mempool_kmalloc, ralloc_mempool_kfree,	\
		     (void *)(size_t)(size))

#include <linux/ralloc_aliases.h>
#include <linux/ralloc_kvmalloc.h>
#include <linux/ralloc_obj.h>
#include <linux/ralloc_rcu.h>
#include <linux/ralloc_string.h>

#endif
