// SPDX-License-Identifier: MIT
/*
 * Pushing and popping through an endpoint's mappings, as the library would, so that the ioctls
 * find real messages. Any step may be left out, as by a kill, and any access may fault.
 */
#include "world.h"

static uint16_t *find_tag(const struct heap *heap, uint64_t offset)
{
	const struct ralloc_map_entry *entry = (void *)heap->mappings[2].start;
	uint16_t *tags = (uint16_t *)heap->mappings[1].start;
	uint64_t index;

	if (!entry || !tags || offset >= heap->size)
		return NULL;
	entry += offset / 4096;
	index = (uint64_t)((uint32_t)(heap->base + offset) - entry->start) * entry->magic >> 32;
	index = entry->tags + (entry->bound ? index : 0);
	return index < heap->mappings[1].size / sizeof(*tags) ? tags + index : NULL;
}

void heap_move_message(struct heap *heap, uint64_t *seed)
{
	struct ralloc_stream_header *header = (void *)heap->mappings[4].start;
	struct ralloc_ring *ring = header ? (void *)(header + 1) : NULL;
	struct ralloc_holds *holds = (void *)heap->mappings[6].start;
	struct mapping cells = heap->mappings[5];
	uint64_t position, order, offset, head;
	struct ralloc_intent *intent;
	uint64_t *cell;
	uint16_t *tag;

	if (!ring)
		return;
	if (!cells.start)
		cells = (struct mapping) { .start = (char *)(ring + 1), .size = 2048 };
	order = header->order % 32;
	head = ring->head;
	position = one_in(seed, 2) ? ring->tail : head >> RALLOC_HEAD_SHIFT;
	cell = (uint64_t *)cells.start + (position & ((1ULL << order) - 1)) % (cells.size / 8);
	if (position == ring->tail) {
		offset = PICK(seed, heap->objects) - heap->base;
		tag = find_tag(heap, offset);
		if (tag)
			*tag = RALLOC_TAG_SENDER;
		*cell = ralloc_get_lap_bits(position, order) | (offset & RALLOC_CELL_OFFSET);
		ring->tail += !one_in(seed, 16);
		return;
	}

	offset = *cell & RALLOC_CELL_OFFSET;
	intent = heap->mappings[5].start ?
			 (struct ralloc_intent *)((char *)header + RALLOC_INTENTS_OFFSET) + 1 :
			 &header->receiver;
	intent->object = offset;
	intent->head = (position + 1) << RALLOC_HEAD_SHIFT | 1;
	ring->head = intent->head;
	if (one_in(seed, 4) || !holds)
		return;
	intent->head = 0;
	holds->cursor = position + 1;
	holds->end = 4;
	holds->entries[random_below(seed, 4)] =
		(uint64_t)random_below(seed, 8) << RALLOC_LAP_SHIFT | offset | RALLOC_HOLD_USED;
}
