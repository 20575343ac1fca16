/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_KERNEL_OBJECT_H
#define RALLOC_KERNEL_OBJECT_H

#include "kernel/debug.h"

void *ralloc_object_alloc_any(struct ralloc_kcache *cache, size_t size, gfp_t gfp, int node);
size_t ralloc_object_take(struct ralloc_kcache *cache, gfp_t gfp, size_t count, void **objs);
bool ralloc_object_check(struct ralloc_kcache *cache, const void *obj);
void ralloc_object_free(struct ralloc_kcache *cache, void *obj);

/* Whether @obj, in a page of @cache, is live without a doubt. If not, see ralloc_object_check(). */
static __always_inline bool ralloc_object_is_plain(struct ralloc_kcache *cache, const void *obj)
{
	return !ralloc_kcache_is_large(cache) && !ralloc_debug_hooked(cache) &&
	       __ralloc_is_start(&cache->pub, ralloc_memmap_page((unsigned long)obj), obj) &&
	       *__ralloc_cookie(&cache->pub, (void *)obj) != cache->pub.cookie;
}

static __always_inline bool ralloc_object_wants_wipe(struct ralloc_kcache *cache, gfp_t gfp)
{
	return (gfp & __GFP_ZERO) || cache->wipe_on_alloc;
}

/*
 * What the inline path does, but also below the low-water mark, and wiping. Where
 * init_on_alloc is set, as it is in most distributions, this is the usual path.
 */
static __always_inline void *ralloc_object_alloc(struct ralloc_kcache *cache, size_t size,
						 gfp_t gfp)
{
	struct ralloc_stack __percpu *stack = &cache->cpus->tbins[RALLOC_LOCAL].stack;
	unsigned long *top;
	void *obj;

	if (unlikely(gfp & (cache->delegated_gfp | __GFP_THISNODE)) || ralloc_debug_hooked(cache))
		return ralloc_object_alloc_any(cache, size, gfp, NUMA_NO_NODE);

	if (!__ralloc_claim(stack))
		return ralloc_object_alloc_any(cache, size, gfp, NUMA_NO_NODE);
	top = raw_cpu_read(stack->top);
	if (unlikely(top == raw_cpu_read(stack->low))) {
		if (top == raw_cpu_read(stack->base)) {
			__ralloc_release(stack);
			return ralloc_object_alloc_any(cache, size, gfp, NUMA_NO_NODE);
		}
		raw_cpu_write(stack->low, top - 1);
	}
	obj = (void *)top[-1];
	raw_cpu_write(stack->top, top - 1);
	__ralloc_release(stack);

	*__ralloc_cookie(&cache->pub, obj) = 0;
	if (ralloc_object_wants_wipe(cache, gfp))
		return __ralloc_zero(obj, cache->pub.object_size);
	return obj;
}

#endif
