// SPDX-License-Identifier: MIT
/*
 * The directory of a hash map's segments, and the heads: the segments that writers append to.
 * A head is the address of a directory slot, so it cannot dangle.
 */
#include "hashmap_log.h"

/* A new segment adds about one part in this many to the map, up to its segment size. */
#define GROWTH_DIVISOR		4
/* A small map that is written often still gets segments that amortise their system calls. */
#define TRAFFIC_DIVISOR		16
#define MAX_TRAFFIC_SEGMENT	(32 << 10)

static struct ralloc_slot *get_chunk_slot(const struct ralloc_hashmap *map, uint32_t index)
{
	return &map->header->slots[map->shard_mask + CHUNK_SLOTS + index / CHUNK_SLOTS];
}

/* @index is below the directory's length. */
struct ralloc_slot *ralloc_hashmap_get_segment_slot(const struct ralloc_hashmap *map,
						    uint32_t index)
{
	struct ralloc_slot *chunk = index < CHUNK_SLOTS ? &map->header->slots[map->shard_mask + 1] :
							  load_slot(get_chunk_slot(map, index));

	return &chunk[index % CHUNK_SLOTS];
}

/* Make the directory, whose length was @index, at least one slot longer. */
static int extend_directory(const struct ralloc_hashmap *map, uint32_t index)
{
	if (index >= map->header->directory_capacity)
		return fail(ENOMEM);
	if (index >= CHUNK_SLOTS && !load_slot(get_chunk_slot(map, index))) {
		void *chunk = ralloc_hashmap_alloc(map, CHUNK_SIZE, 0, true);

		if (!chunk)
			return -1;
		if (ralloc_hashmap_exchange(map, get_chunk_slot(map, index), NULL, chunk)) {
			ralloc_hashmap_free(map, chunk);
			if (errno != ESTALE)
				return -1;
		}
	}
	raise_to(&map->header->directory_length, index + 1);
	return 0;
}

/* Returns the index of an empty directory slot, or -1. */
static int64_t find_free_index(const struct ralloc_hashmap *map)
{
	uint32_t start = load(map->header->free_index), index = start;

	for (;;) {
		if (index >= load(map->header->directory_length) && extend_directory(map, index)) {
			if (!start)
				return -1;
			index = 0;
			start = 0;
		}
		if (!load_slot(ralloc_hashmap_get_segment_slot(map, index)))
			return index;
		index++;
	}
}

/* Make the owned @object an empty segment. */
struct segment *ralloc_hashmap_init_segment(const struct ralloc_hashmap *map, void *object)
{
	struct segment *segment = object;

	*segment = (struct segment) {
		.generation = load(map->header->generation),
		.min_expiry = NO_EXPIRY,
		.size = ralloc_usable_size(map->heap, object),
		.tail = sizeof(*segment),
	};
	return segment;
}

/* Put the owned @segment in the directory. Returns its index, or -1 if it is still owned. */
int ralloc_hashmap_publish_segment(const struct ralloc_hashmap *map, struct segment *segment)
{
	int64_t index;

	segment->birth = add_atomic(map->header->appended_bytes, segment->size);
	while ((index = find_free_index(map)) >= 0) {
		segment->index = index;
		store(map->header->free_index, index + 1);
		if (!ralloc_hashmap_exchange(map, ralloc_hashmap_get_segment_slot(map, index), NULL,
					     segment))
			return index;
		if (errno != ESTALE)
			break;
	}
	return -1;
}

/* Remove the pinned @segment, to which no table of its generation can refer again. */
int ralloc_hashmap_drop_segment(const struct ralloc_hashmap *map, struct segment *segment)
{
	if (ralloc_hashmap_exchange(map, ralloc_hashmap_get_segment_slot(map, segment->index),
				    segment, NULL) && errno != ESTALE)
		return -1;
	if (segment->index < load(map->header->free_index))
		store(map->header->free_index, segment->index);
	return 0;
}

static bool head_has_room(struct context context, const uint64_t *head, size_t entry_size)
{
	__u64 *pin;
	struct segment *segment = pin_head(context, head, &pin);
	size_t offset;
	bool has_room;

	if (!segment)
		return false;
	offset = load(segment->tail);
	has_room = is_current(context.map, segment->generation) &&
		   !skip_entries(segment, &offset) && fits_at(segment, offset, entry_size);
	release_pin(pin);
	return has_room;
}

bool ralloc_hashmap_has_room(struct context context, size_t entry_size)
{
	return head_has_room(context, get_head(context), entry_size);
}

/* Make the caller's lane share any head that has room for @entry_size bytes. */
bool ralloc_hashmap_share_head(struct context context, size_t entry_size)
{
	for (size_t lane = 0; lane <= context.map->lane_mask; lane++) {
		uint64_t head = load(context.map->header->heads[lane]);

		if (head_has_room(context, &head, entry_size)) {
			store(*get_head(context), head);
			return true;
		}
	}
	return false;
}

/* Make the zeroed, owned @object the lane's head, unless it has room by now. Consumes @object. */
int ralloc_hashmap_add_head(struct context context, void *object, size_t entry_size)
{
	const struct ralloc_hashmap *map = context.map;
	int index;

	if (ralloc_hashmap_has_room(context, entry_size)) {
		ralloc_hashmap_free(map, object);
		return 0;
	}
	index = ralloc_hashmap_publish_segment(map, ralloc_hashmap_init_segment(map, object));
	if (index < 0) {
		ralloc_hashmap_free(map, object);
		return -1;
	}
	store(*get_head(context), (uintptr_t)ralloc_hashmap_get_segment_slot(map, index));
	return 0;
}

size_t ralloc_hashmap_select_segment_size(const struct ralloc_hashmap *map, size_t entry_size)
{
	uint64_t preferred_size = (get_map_bytes(map) - map->header_size) / GROWTH_DIVISOR;
	uint64_t traffic_size = load(map->header->appended_bytes) / TRAFFIC_DIVISOR;
	size_t size = MIN_SEGMENT_SIZE;

	while (size < map->header->segment_size &&
	       (size < preferred_size || size < MIN_SEGMENT_ENTRIES * entry_size ||
		(size < traffic_size && size < MAX_TRAFFIC_SEGMENT)))
		size *= 2;
	return size;
}

bool ralloc_hashmap_is_head(const struct ralloc_hashmap *map, const struct segment *segment)
{
	uint64_t slot = (uintptr_t)ralloc_hashmap_get_segment_slot(map, segment->index);

	for (size_t lane = 0; lane <= map->lane_mask && !segment->dedicated; lane++)
		if (load(map->header->heads[lane]) == slot)
			return true;
	return false;
}

/* No entry can be appended to @segment afterwards. */
void ralloc_hashmap_seal_segment(struct segment *segment)
{
	size_t offset = load(segment->tail);

	while (!skip_entries(segment, &offset))
		compare_and_swap(get_entry_at(segment, offset)->word, 0, ENTRY_END);
}
