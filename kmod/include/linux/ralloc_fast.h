/* SPDX-License-Identifier: GPL-2.0-only */
/* The inline fast paths. They are not API: include <linux/ralloc.h>. */
#ifndef _LINUX_RALLOC_FAST_H
#define _LINUX_RALLOC_FAST_H

#include <linux/percpu.h>
#include <linux/ralloc_types.h>
#include <linux/sched/mm.h>
#include <linux/sizes.h>

/*
 * What the inline paths need of a cache.
 *
 * If every allocation or every free has more to do, such as wiping or debugging,
 * @pop_from or @push_to is a stack without capacity. So those features cost
 * other caches nothing, and callers need not be rebuilt for them.
 *
 * A free object holds @cookie at @cookie_offset, and allocation clears it. So a
 * free that finds it there is very likely a second one, and leaves the fast
 * path to make sure. Nothing that the allocator follows is kept in an object.
 */
struct ralloc_cache {
	struct ralloc_stack __percpu *pop_from;
	struct ralloc_stack __percpu *pop_to_zero;	/* @pop_from, for callers that wipe */
	struct ralloc_stack __percpu *push_to;
	struct ralloc_stack __percpu *kfree_to;		/* @push_to, if @cookie_offset is zero */
	unsigned long cookie;
	unsigned long cookie_offset;
	u32 magic;
	u32 object_size;
};

/*
 * ralloc_kmalloc()'s caches by size, rounded up to a fine or a coarse step. The fine
 * steps cover all common sizes, so that the choice is a predictable branch.
 */
#define __RALLOC_FINE_STEP	8
#define __RALLOC_FINE_MAX	SZ_8K
#define __RALLOC_COARSE_STEP	SZ_1K
#define __RALLOC_COARSE_MAX	SZ_64K

/* Up to this size, the classes are those of __ralloc_small_class_size(). */
#define __RALLOC_SMALL_MAX	512

static __always_inline size_t __ralloc_small_class_size(size_t size)
{
	return size <= 256 ? ALIGN(size, 8) : ALIGN(size, 16);
}

struct ralloc_size_table {
	struct ralloc_cache *fine[__RALLOC_FINE_MAX / __RALLOC_FINE_STEP + 1];
	struct ralloc_cache *coarse[__RALLOC_COARSE_MAX / __RALLOC_COARSE_STEP + 1];
};

extern struct ralloc_size_table ralloc_size_table;

/* The value of ralloc_page.home in the runs of this CPU's node. */
DECLARE_PER_CPU(unsigned long, ralloc_home);

/* Flags that the inline paths leave to these functions. */
#define __RALLOC_SLOW_GFP (__GFP_DMA | __GFP_DMA32 | __GFP_ACCOUNT | __GFP_THISNODE)

void *__ralloc_cache_alloc(struct ralloc_cache *cache, gfp_t gfp);
void *__ralloc_cache_alloc_node(struct ralloc_cache *cache, gfp_t gfp, int node);
void __ralloc_cache_free(struct ralloc_cache *cache, void *obj);
void *__ralloc_kmalloc(size_t size, gfp_t gfp);
void *__ralloc_kmalloc_node(size_t size, gfp_t gfp, int node);
void __ralloc_kfree(const void *obj);
void *__ralloc_zero(void *obj, size_t size);

/* The checks of might_alloc(), without its voluntary preemption point. */
static __always_inline void __ralloc_might_alloc(gfp_t gfp)
{
	if (IS_ENABLED(CONFIG_LOCKDEP) || IS_ENABLED(CONFIG_DEBUG_ATOMIC_SLEEP))
		might_alloc(gfp);
}

static __always_inline unsigned long *__ralloc_cookie(const struct ralloc_cache *cache, void *obj)
{
	return obj + cache->cookie_offset;
}

static __always_inline bool __ralloc_is_start(const struct ralloc_cache *cache,
					      const struct ralloc_page *page, const void *obj)
{
	return ((u32)(unsigned long)obj - page->start) * cache->magic < page->bound;
}

static __always_inline bool __ralloc_is_home(const struct ralloc_page *page)
{
	return page->home == raw_cpu_read(ralloc_home);
}

static __always_inline bool __ralloc_is_local(int node)
{
	return !IS_ENABLED(CONFIG_NUMA) || node == NUMA_NO_NODE || node == numa_mem_id();
}

/* Claim this CPU's @stack, unless this call has interrupted its user. */
static __always_inline bool __ralloc_claim(struct ralloc_stack __percpu *stack)
{
	int available;

	preempt_disable();
	available = raw_cpu_read(stack->available) - 1;
	raw_cpu_write(stack->available, available);
	if (likely(!available)) {
		barrier();
		return true;
	}
	barrier();
	raw_cpu_write(stack->available, 0);
	preempt_enable();
	return false;
}

static __always_inline void __ralloc_release(struct ralloc_stack __percpu *stack)
{
	barrier();
	raw_cpu_write(stack->available, 1);
	preempt_enable();
}

/* With __GFP_ZERO, the caller must wipe the object. */
static __always_inline bool __ralloc_pop_region(struct ralloc_cache *cache, gfp_t gfp, void **obj)
{
	struct ralloc_stack __percpu *stack = gfp & __GFP_ZERO ? cache->pop_to_zero : cache->pop_from;
	unsigned long *top;

	if (!__ralloc_claim(stack))
		return false;
	top = raw_cpu_read(stack->top);
	if (unlikely(top == raw_cpu_read(stack->low))) {
		__ralloc_release(stack);
		return false;
	}
	*obj = (void *)top[-1];
	raw_cpu_write(stack->top, top - 1);
	__ralloc_release(stack);
	return true;
}

static __always_inline bool __ralloc_pop(struct ralloc_cache *cache, gfp_t gfp, void **obj)
{
	if (!__ralloc_pop_region(cache, gfp, obj))
		return false;
	*__ralloc_cookie(cache, *obj) = 0;
	return true;
}

/* Return the region of ralloc_kmalloc()'s @cache as an object. Its cookie is its first word. */
static __always_inline void *__ralloc_kmalloc_finish(const struct ralloc_cache *cache, void *region,
						     size_t size, gfp_t gfp)
{
	if (!(gfp & __GFP_ZERO)) {
		*(unsigned long *)region = 0;
		return region;
	}
	if (__builtin_constant_p(size) && size <= 256)
		return __builtin_memset(region, 0, __ralloc_small_class_size(size));
	return __ralloc_zero(region, cache->object_size);
}

static __always_inline bool __ralloc_push_to(struct ralloc_stack __percpu *stack, void *obj,
					     unsigned long cookie, unsigned long cookie_offset)
{
	unsigned long *top;

	if (!__ralloc_claim(stack))
		return false;
	top = raw_cpu_read(stack->top);
	if (unlikely(top == raw_cpu_read(stack->end) ||
		     *(unsigned long *)(obj + cookie_offset) == cookie)) {
		__ralloc_release(stack);
		return false;
	}
	/* Two indexed accesses are shorter than a sum that both use. */
	if (!__builtin_constant_p(cookie_offset))
		OPTIMIZER_HIDE_VAR(cookie_offset);
	*(unsigned long *)(obj + cookie_offset) = cookie;
	*top = (unsigned long)obj;
	raw_cpu_write(stack->top, top + 1);
	__ralloc_release(stack);
	return true;
}

/* Free @obj, which is in @page, a page of @cache on this node. */
static __always_inline bool __ralloc_push(struct ralloc_cache *cache,
					  const struct ralloc_page *page, void *obj)
{
	return likely(__ralloc_is_start(cache, page, obj)) &&
	       __ralloc_push_to(cache->push_to, obj, cache->cookie, cache->cookie_offset);
}

/*
 * Likewise for whichever cache has @page. The cookie's address does not depend on
 * @page, so the cache misses on the object and on @page overlap.
 */
static __always_inline bool __ralloc_push_any(const struct ralloc_page *page, void *obj)
{
	const struct ralloc_cache *cache = page->key;

	return likely(__ralloc_is_start(cache, page, obj)) &&
	       __ralloc_push_to(cache->kfree_to, obj, cache->cookie, 0);
}

/* With a constant @size, which must not exceed the table, this is one load. */
static __always_inline struct ralloc_cache *
__ralloc_size_cache(const struct ralloc_size_table *table, size_t size)
{
	if (likely(size <= __RALLOC_FINE_MAX))
		return table->fine[DIV_ROUND_UP(size, __RALLOC_FINE_STEP)];
	return table->coarse[DIV_ROUND_UP(size, __RALLOC_COARSE_STEP)];
}

#endif
