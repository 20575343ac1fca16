/* SPDX-License-Identifier: MIT */
/*
 * Pushing and popping, for any number of endpoints at once. Each takes effect in one
 * compare-and-swap, so one that is stopped blocks no other. If the process dies before the
 * stores and wake-ups that follow, the module does them. See struct ralloc_intent.
 */
#ifndef RALLOC_SHARED_RING_H
#define RALLOC_SHARED_RING_H

#include "endpoint.h"

#define LAP_UNIT	(1ULL << RALLOC_LAP_SHIFT)

#define load_acquire(variable)		__atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define store_release(variable, value)	__atomic_store_n(&(variable), value, __ATOMIC_RELEASE)

/*
 * Set @limit for a push at @tail, the ring's tail. Returns zero if the push is worth trying,
 * and otherwise an errno.
 */
typedef int ring_make_space_fn(struct endpoint *endpoint, uint64_t tail);

uint64_t ralloc_ring_find_tail(const struct endpoint *endpoint, uint64_t position);
int ralloc_ring_push(struct endpoint *endpoint, void *object, ring_make_space_fn *make_space);

static __always_inline uint64_t ring_get_head(const struct ralloc_ring *ring)
{
	return load(ring->head) >> RALLOC_HEAD_SHIFT;
}

static __always_inline uint64_t ring_load_cell(const struct endpoint *endpoint, uint64_t position)
{
	return load(endpoint->cells[position & endpoint->mask]);
}

/* The cell of @position without its lap. That is below LAP_UNIT if it has that message. */
static __always_inline uint64_t ring_read(const struct endpoint *endpoint, uint64_t position)
{
	return ring_load_cell(endpoint, position) ^ ralloc_get_lap_bits(position, endpoint->order);
}

static __always_inline bool ring_is_pushed(const struct endpoint *endpoint, uint64_t position)
{
	return ralloc_cell_is_pushed(ring_load_cell(endpoint, position), position, endpoint->order);
}

/* Store @new_cell in *@cell if that is still @old_cell, and *@tag still @old_tag. */
static __always_inline bool ring_swap_in(const struct endpoint *endpoint, __u64 *cell,
					 uint64_t old_cell, uint64_t new_cell, uint16_t *tag,
					 uint16_t old_tag)
{
	if (unlikely(!__sync_bool_compare_and_swap(tag, old_tag, endpoint->attach.sender_tag)))
		return false;
	if (likely(__sync_bool_compare_and_swap(cell, old_cell, new_cell)))
		return true;
	store_release(*tag, old_tag);
	return false;
}

/* The fast path of a push. False if anything is unusual, and then nothing has changed. */
static __always_inline bool ring_try_push(struct endpoint *endpoint, void *object)
{
	struct ralloc_heap *heap = endpoint->heap;
	uint64_t offset = (uintptr_t)object - heap->base, position, old_cell, new_cell;
	uint16_t *tag = heap_any_tag(heap, object);
	bool pushed;
	__u64 *cell;

	if (unlikely(!tag))
		return false;
	position = load_acquire(endpoint->ring->tail);
	cell = &endpoint->cells[position & endpoint->mask];
	new_cell = ralloc_get_lap_bits(position, endpoint->order) | offset;
	old_cell = load_relaxed(*cell);
	/* The cell must be of the lap before, and not sealed. */
	if (unlikely(position >= endpoint->limit || (old_cell & RALLOC_CELL_SEALED) ||
		     ((old_cell + LAP_UNIT) ^ new_cell) >> RALLOC_LAP_SHIFT))
		return false;

	if (likely(load_relaxed(*tag) != RALLOC_TAG_HEAP)) {
		pushed = ring_swap_in(endpoint, cell, old_cell, new_cell, tag, heap->self.owned_tag);
	} else {
		/* A plain object must outlive a sender that is killed before the push. */
		store_relaxed(endpoint->intent->plain, (uintptr_t)object);
		pushed = ring_swap_in(endpoint, cell, old_cell, new_cell, tag, RALLOC_TAG_HEAP);
		store_release(endpoint->intent->plain, 0);
	}
	if (likely(pushed))
		store_release(endpoint->ring->tail, position + 1);
	return pushed;
}

/* This follows each push. */
static __always_inline void ring_wake_receivers(const struct endpoint *endpoint)
{
	if (unlikely(load(endpoint->header->armed)))
		ralloc_endpoint_wake(endpoint, RALLOC_WAKE_RECEIVERS);
}

/* This follows each full barrier that has made room. */
static __always_inline void ring_wake_senders(const struct endpoint *endpoint)
{
	if (unlikely(load(endpoint->ring->armed)))
		ralloc_endpoint_wake(endpoint, endpoint->ring_index);
}

/*
 * Pop the message at @offset in the heap, if the ring's head is still @head. The caller then
 * retags or holds it, and calls ring_finish_pop(). @shared says that the ring has other poppers.
 */
static __always_inline bool ring_try_pop(struct endpoint *endpoint, uint64_t head, uint64_t offset,
					 bool shared)
{
	uint64_t new_head = (head | RALLOC_HEAD_POPPER) + 1 + endpoint->popper;
	uint32_t last_popper = head & RALLOC_HEAD_POPPER;
	struct ralloc_intent *own_intent = endpoint->intent;
	struct ralloc_ring *ring = endpoint->ring;

	if (shared && unlikely(last_popper != endpoint->popper)) {
		struct ralloc_intent *intent = endpoint_get_intent(endpoint, last_popper);

		if (load(intent->head) == head)
			__sync_bool_compare_and_swap(&intent->head, head, RALLOC_INTENT_WON);
	}
	store_release(own_intent->object, offset);
	store_release(own_intent->head, new_head);
	return __sync_bool_compare_and_swap(&ring->head, head, new_head);
}

static __always_inline void ring_finish_pop(struct endpoint *endpoint)
{
	store_release(endpoint->intent->head, 0);
}

/* The module may swap one such tag for another at any time, but a store overrides that. */
static __always_inline bool is_message_tag(uint16_t tag)
{
	return (uint16_t)(tag - RALLOC_TAG_QUEUED) <= RALLOC_TAG_MEMBER - RALLOC_TAG_QUEUED;
}

/* Finish the pop of the message at @offset by becoming its owner. Returns it, or NULL. */
static __always_inline void *ring_adopt_message(struct endpoint *endpoint, uint64_t offset)
{
	struct ralloc_heap *heap = endpoint->heap;
	void *object = (void *)(heap->base + (uintptr_t)offset);
	uint16_t *tag = heap_any_tag(heap, object);
	bool valid = tag && is_message_tag(load_relaxed(*tag));

	if (likely(valid)) {
		heap_mark(heap, object);
		store_relaxed(*tag, heap->self.owned_tag);
	}
	ring_finish_pop(endpoint);
	return likely(valid) ? object : NULL;
}

#endif
