/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_SHARED_LARGE_CACHE_H
#define RALLOC_SHARED_LARGE_CACHE_H

#include "shared/shared_heap.h"

void ralloc_large_cache_init(struct ralloc_shared_heap *heap);
void ralloc_large_cache_schedule_flush(struct ralloc_shared_heap *heap);
bool ralloc_large_cache_flush(struct ralloc_shared_heap *heap);

static inline bool ralloc_large_cache_is_used(struct ralloc_shared_heap *heap)
{
	return READ_ONCE(heap->tags.large_cache->used);
}

#endif
