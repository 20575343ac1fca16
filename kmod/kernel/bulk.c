// SPDX-License-Identifier: GPL-2.0-only
/* Allocating and freeing many kernel objects under one claim of a stack. */
#include <linux/module.h>

#include "kernel/delegate.h"
#include "kernel/object.h"

/* The most objects that move with preemption off. */
#define STRETCH	256UL

static __always_inline bool pop_all(struct ralloc_cache *cache, size_t count, void **objs)
{
	struct ralloc_stack __percpu *stack = cache->pop_from;
	unsigned long cookie_offset = cache->cookie_offset, *rest;

	if (!__ralloc_claim(stack))
		return false;
	rest = raw_cpu_read(stack->top) - count;
	if (unlikely(rest - raw_cpu_read(stack->low) < 0)) {
		__ralloc_release(stack);
		return false;
	}
#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++) {
		void *obj = (void *)rest[i];

		objs[i] = obj;
		*(unsigned long *)(obj + cookie_offset) = 0;
	}
	raw_cpu_write(stack->top, rest);
	__ralloc_release(stack);
	return true;
}

static noinline bool alloc_slowly(struct ralloc_kcache *cache, gfp_t gfp, size_t count, void **objs)
{
	size_t got = 0;

	if (!ralloc_must_delegate(cache, gfp) && !(gfp & __GFP_THISNODE) && !ralloc_debug_hooked(cache))
		got = ralloc_object_take(cache, gfp, count, objs);
	for (size_t i = 0; i < got; i++)
		*__ralloc_cookie(&cache->pub, objs[i]) = 0;
	if (ralloc_object_wants_wipe(cache, gfp))
		for (size_t i = 0; i < got; i++)
			__ralloc_zero(objs[i], cache->pub.object_size);

	for (; got < count; got++) {
		objs[got] = ralloc_object_alloc_any(cache, cache->pub.object_size, gfp, NUMA_NO_NODE);
		if (!objs[got]) {
			ralloc_cache_free_bulk(&cache->pub, got, objs);
			return false;
		}
	}
	return true;
}

/**
 * ralloc_cache_alloc_bulk() - allocate several objects, or none
 * @cache: the cache to allocate from
 * @gfp: as for kmem_cache_alloc()
 * @count: how many
 * @objs: where to store them
 *
 * Return: true on success.
 */
bool ralloc_cache_alloc_bulk(struct ralloc_cache *cache, gfp_t gfp, size_t count, void **objs)
{
	__ralloc_might_alloc(gfp);
	if (unlikely(gfp & (__RALLOC_SLOW_GFP | __GFP_ZERO)) || unlikely(count > STRETCH) ||
	    !pop_all(cache, count, objs))
		return alloc_slowly(ralloc_kcache_of(cache), gfp, count, objs);
	return true;
}
EXPORT_SYMBOL_GPL(ralloc_cache_alloc_bulk);

/* The part of a run that the page map has vouched for: from its start through one page. */
struct known {
	unsigned long start;
	unsigned long bytes;
	u32 bound;
};

static __always_inline bool look_up(struct ralloc_cache *cache, unsigned long addr,
				    struct known *known)
{
	const struct ralloc_page *page = ralloc_memmap_page(addr);
	unsigned long offset;

	if (unlikely(!ralloc_memmap_has(addr) || page->key != cache ||
		     (IS_ENABLED(CONFIG_NUMA) && !__ralloc_is_home(page))))
		return false;
	offset = (u32)addr - page->start;
	known->start = addr - offset;
	known->bytes = (offset | ~PAGE_MASK) + 1;
	known->bound = page->bound;
	return true;
}

/*
 * Push objects for as long as they pass the inline path's checks and there is
 * room, and return how many. Neighbours share one look at the page map.
 */
static __always_inline size_t push_some(struct ralloc_cache *cache, size_t count, void **objs)
{
	unsigned long cookie = cache->cookie, cookie_offset = cache->cookie_offset;
	struct ralloc_stack __percpu *stack = cache->push_to;
	struct known known = {};
	unsigned long *top;
	size_t i = 0;

	if (!__ralloc_claim(stack))
		return 0;
	top = raw_cpu_read(stack->top);
	count = min3(count, (size_t)(raw_cpu_read(stack->end) - top), STRETCH);
	for (; i < count; i++) {
		unsigned long addr = (unsigned long)objs[i], offset = addr - known.start;

		if (unlikely(offset >= known.bytes)) {
			if (!look_up(cache, addr, &known))
				break;
			offset = addr - known.start;
		}
		if (unlikely((u32)offset * cache->magic >= known.bound ||
			     *(unsigned long *)(addr + cookie_offset) == cookie))
			break;
		*(unsigned long *)(addr + cookie_offset) = cookie;
		top[i] = addr;
	}
	/* Or the compiler keeps top + i up to date in the loop. */
	OPTIMIZER_HIDE_VAR(i);
	raw_cpu_write(stack->top, top + i);
	__ralloc_release(stack);
	return i;
}

static noinline void free_rest(struct ralloc_cache *cache, size_t count, void **objs)
{
	for (size_t done = 0; done < count;) {
		__ralloc_cache_free(cache, objs[done++]);
		done += push_some(cache, count - done, objs + done);
	}
}

/**
 * ralloc_cache_free_bulk() - free several objects
 * @cache: the cache that they came from, or NULL to act as ralloc_kfree_bulk()
 * @count: how many
 * @objs: the objects, each checked as by ralloc_cache_free()
 */
void ralloc_cache_free_bulk(struct ralloc_cache *cache, size_t count, void **objs)
{
	size_t done;

	if (unlikely(!cache)) {
		ralloc_kfree_bulk(count, objs);
		return;
	}
	done = push_some(cache, count, objs);
	if (unlikely(done < count))
		free_rest(cache, count - done, objs + done);
}
EXPORT_SYMBOL_GPL(ralloc_cache_free_bulk);

/**
 * ralloc_kfree_bulk() - free several objects of any sizes
 * @count: how many
 * @objs: the objects, each as for ralloc_kfree()
 */
void ralloc_kfree_bulk(size_t count, void **objs)
{
	for (size_t i = 0; i < count; i++)
		ralloc_kfree(objs[i]);
}
EXPORT_SYMBOL_GPL(ralloc_kfree_bulk);
