/* SPDX-License-Identifier: MIT */
/* The messages that a subscriber or a consumer has. See struct ralloc_holds. */
#ifndef RALLOC_SHARED_HOLDS_H
#define RALLOC_SHARED_HOLDS_H

#include "ring.h"

bool ralloc_holds_find_free(struct endpoint *endpoint);
int ralloc_holds_find(struct endpoint *endpoint, const void *object);

static inline uint32_t holds_get_index(const struct endpoint *endpoint)
{
	return endpoint->hold - endpoint->holds->entries;
}

/* Make the current entry a free one, if that takes no search. */
static __always_inline bool holds_reserve(struct endpoint *endpoint)
{
	uint32_t end;

	if (likely(!*endpoint->hold))
		return true;
	end = endpoint->holds->end;
	if (unlikely(endpoint->hold_count != end || end == RALLOC_MAX_HOLDS))
		return false;
	store_release(endpoint->holds->end, end + 1);
	endpoint->hold = &endpoint->holds->entries[end];
	return true;
}

/* Fill the current entry. @number is a position, or a count of attempts. */
static __always_inline void holds_add(struct endpoint *endpoint, uint64_t offset, uint64_t number)
{
	endpoint->hold_count++;
	store_release(*endpoint->hold, number << RALLOC_LAP_SHIFT | offset | RALLOC_HOLD_USED);
}

/* @offset is within the heap. */
static __always_inline bool hold_has_offset(uint64_t entry, uint64_t offset)
{
	return !((entry - RALLOC_HOLD_USED - offset) << (64 - RALLOC_LAP_SHIFT));
}

/* Make the entry of @object the current one, if it is that or the next. */
static __always_inline bool holds_find_nearby(struct endpoint *endpoint, const void *object)
{
	size_t offset = (uintptr_t)object - endpoint->heap->base;
	__u64 *next = endpoint->hold + 1;

	if (unlikely(offset >= endpoint->heap->layout.limit))
		return false;
	if (likely(hold_has_offset(*endpoint->hold, offset)))
		return true;
	if (next == endpoint->holds->entries + RALLOC_MAX_HOLDS || !hold_has_offset(*next, offset))
		return false;
	endpoint->hold = next;
	return true;
}

/* Clear the current entry. With no other in use, the next search starts from the first. */
static __always_inline void holds_remove(struct endpoint *endpoint)
{
	store_release(*endpoint->hold, 0);
	if (likely(!--endpoint->hold_count)) {
		endpoint->hold = endpoint->holds->entries;
		store_release(endpoint->holds->end, 1);
	}
}

#endif
