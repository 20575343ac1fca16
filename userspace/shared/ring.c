// SPDX-License-Identifier: MIT
/* The slow path of a push. */
#include "ring.h"

/* The first position that has not been pushed, given that all before @position have been. */
uint64_t ralloc_ring_find_tail(const struct endpoint *endpoint, uint64_t position)
{
	uint64_t step = 1;

	if (likely(!ring_is_pushed(endpoint, position)))
		return position;
	/* Gallop forwards, then bisect. The bound on @step only matters if the cells are garbage. */
	for (; step < 1ULL << 40 && ring_is_pushed(endpoint, position + step); step *= 2)
		position += step;
	while (step /= 2)
		if (ring_is_pushed(endpoint, position + step))
			position += step;
	return position + 1;
}

/* Zero if the caller may send @object, and otherwise the errno that says why not. */
static int check_sendable(struct ralloc_heap *heap, void *object)
{
	uint16_t *tag = heap_any_tag(heap, object), value = tag ? load_relaxed(*tag) : RALLOC_TAG_FREE;

	if (likely(value == heap->self.owned_tag || value == RALLOC_TAG_HEAP))
		return 0;
	return ralloc_heap_check_live(heap, object) ? errno : EPERM;
}

/* The module has sealed the cells, to grow the ring or to shut the stream down. */
static int follow_seal(struct endpoint *endpoint)
{
	int error = 0;

	if (load(endpoint->header->order) == endpoint->order)
		error = ralloc_endpoint_call(endpoint, RALLOC_IOC_GROW_RING, UINT32_MAX);
	if (error || load(endpoint->header->shut_down))
		return error ?: EPIPE;
	if (endpoint->attach.kind != RALLOC_STREAM_QUEUE ||
	    load(endpoint->header->order) == endpoint->order)
		return EUCLEAN;
	return ralloc_endpoint_remap_cells(endpoint);
}

/* Push @object, or return an errno and change nothing. The caller then wakes the receivers. */
int ralloc_ring_push(struct endpoint *endpoint, void *object, ring_make_space_fn *make_space)
{
	for (;;) {
		uint64_t hint = load(endpoint->ring->tail), head = ring_get_head(endpoint->ring), tail;
		int error = check_sendable(endpoint->heap, object);

		if (error || load(endpoint->header->shut_down))
			return error ?: EPIPE;
		tail = ralloc_ring_find_tail(endpoint, hint > head ? hint : head);
		if (unlikely(ring_load_cell(endpoint, tail) & RALLOC_CELL_SEALED)) {
			error = follow_seal(endpoint);
		} else {
			/* The sender of the last push may be stopped before it stores the tail. */
			if (tail != hint)
				__sync_bool_compare_and_swap(&endpoint->ring->tail, hint, tail);
			error = make_space(endpoint, tail);
			if (!error && ring_try_push(endpoint, object))
				return 0;
			/* No valid cell is more than a lap behind the tail. */
			if (!error && !ring_is_pushed(endpoint, tail - endpoint->mask - 1))
				error = EUCLEAN;
		}
		if (error)
			return error;
	}
}
