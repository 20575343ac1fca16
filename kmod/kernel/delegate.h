/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_KERNEL_DELEGATE_H
#define RALLOC_KERNEL_DELEGATE_H

#include "kernel/cache.h"

/* Whether slab must serve a request to @cache with @gfp. */
static inline bool ralloc_must_delegate(const struct ralloc_kcache *cache, gfp_t gfp)
{
	return (gfp & cache->delegated_gfp) || cache->slab_only;
}

/*
 * The flags of ralloc's own attempt. It never takes the emergency reserves, whose pages
 * it could not keep from other callers, and leaves it to slab to wait for a request
 * that must not fail. If the attempt fails, slab gets the request with @gfp itself.
 */
static inline gfp_t ralloc_own_gfp(gfp_t gfp)
{
	if (unlikely(gfp & (__GFP_NOFAIL | __GFP_MEMALLOC)))
		gfp &= ~(__GFP_NOFAIL | __GFP_MEMALLOC | __GFP_DIRECT_RECLAIM);
	return gfp | __GFP_NOMEMALLOC | __GFP_NOWARN;
}

void *ralloc_delegate_alloc(struct ralloc_kcache *cache, size_t size, gfp_t gfp, int node);

#endif
