/* SPDX-License-Identifier: GPL-2.0-only */
/* Classifying a pointer that comes without its cache. */
#ifndef RALLOC_KERNEL_LOOKUP_H
#define RALLOC_KERNEL_LOOKUP_H

#include "kernel/foreign.h"
#include "kernel/object.h"
#include "kernel/report.h"

/* Whether @obj is slab's or vmalloc's. This is quick for ralloc's own objects. */
static __always_inline bool ralloc_should_forward(const void *obj)
{
	return unlikely(!ralloc_kcache_at(obj)) && !ZERO_OR_NULL_PTR(obj) && ralloc_is_foreign(obj);
}

/* The cache of @obj if that is a live object. Anything else is reported, unless it is null. */
static __always_inline struct ralloc_kcache *ralloc_get_checked_cache(const void *obj)
{
	struct ralloc_kcache *cache = ralloc_kcache_at(obj);

	if (likely(cache &&
		   (ralloc_object_is_plain(cache, obj) || ralloc_object_check(cache, obj))))
		return cache;
	if (!cache && !ZERO_OR_NULL_PTR(obj))
		ralloc_report_bad_free("kmalloc", obj, -ENXIO);
	return NULL;
}

#endif
