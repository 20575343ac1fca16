// SPDX-License-Identifier: MIT
/*
 * Searching the holds. A search goes outwards from the entry that was used last, so it is short
 * if messages are released in the order of their arrival, or in the opposite order.
 */
#include "holds.h"

/* Make current the entry of @object or, if that is NULL, a free one. */
static __always_inline bool search_entries(struct endpoint *endpoint, const void *object)
{
	uint32_t end = endpoint->holds->end, above = holds_get_index(endpoint), below = above;
	size_t offset = (uintptr_t)object - endpoint->heap->base;

	for (uint32_t i = 0; i <= end; i++) {
		uint32_t index = i % 2 ? above : below;
		uint64_t entry = endpoint->holds->entries[index];

		if (object ? hold_has_offset(entry, offset) : !entry) {
			endpoint->hold = &endpoint->holds->entries[index];
			return true;
		}
		if (i % 2)
			below = (below ?: end) - 1;
		else
			above = above + 1 == end ? 0 : above + 1;
	}
	return false;
}

/* Make the current entry a free one. False if there is none. */
bool ralloc_holds_find_free(struct endpoint *endpoint)
{
	return holds_reserve(endpoint) ||
	       (endpoint->hold_count < RALLOC_MAX_HOLDS && search_entries(endpoint, NULL));
}

/* Why @object, an address in @heap, is not held. A read-only member cannot ask the module. */
static int classify_object(struct ralloc_heap *heap, const void *object)
{
	size_t offset = (uintptr_t)object - heap->base;
	uint16_t *tag = heap_any_tag(heap, object);

	if (heap->layout.writable)
		return ralloc_heap_check_live(heap, object) ? errno : EPERM;
	if (!tag)
		return heap_entry(heap, offset)->magic ? EINVAL : EALREADY;
	return *tag == RALLOC_TAG_HEAP || (*tag & ~RALLOC_TAG_MEMBER) == RALLOC_TAG_OWNED ? EPERM :
											    EALREADY;
}

/* Make the entry of @object the current one. Returns zero or an errno. */
int ralloc_holds_find(struct endpoint *endpoint, const void *object)
{
	struct ralloc_heap *heap = endpoint->heap;

	if ((uintptr_t)object - heap->base >= heap->layout.limit)
		return ENXIO;
	return search_entries(endpoint, object) ? 0 : classify_object(heap, object);
}
