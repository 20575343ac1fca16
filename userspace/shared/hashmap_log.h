/* SPDX-License-Identifier: MIT */
/* Appending entries to segments. */
#ifndef RALLOC_SHARED_HASHMAP_LOG_H
#define RALLOC_SHARED_HASHMAP_LOG_H

#include "hashmap_index.h"

/* A pending entry, in a segment that @pin protects. */
struct reservation {
	union entry *entry;
	struct segment *segment;
	__u64 *pin;
};

/* hashmap_log.c */
struct ralloc_slot *ralloc_hashmap_get_segment_slot(const struct ralloc_hashmap *map,
						    uint32_t index);
struct segment *ralloc_hashmap_init_segment(const struct ralloc_hashmap *map, void *object);
int ralloc_hashmap_publish_segment(const struct ralloc_hashmap *map, struct segment *segment);
int ralloc_hashmap_drop_segment(const struct ralloc_hashmap *map, struct segment *segment);
int ralloc_hashmap_add_head(struct context context, void *object, size_t entry_size);
size_t ralloc_hashmap_select_segment_size(const struct ralloc_hashmap *map, size_t entry_size);
bool ralloc_hashmap_has_room(struct context context, size_t entry_size);
bool ralloc_hashmap_share_head(struct context context, size_t entry_size);
bool ralloc_hashmap_is_head(const struct ralloc_hashmap *map, const struct segment *segment);
void ralloc_hashmap_seal_segment(struct segment *segment);

/* Members differ in their tags, and threads that contend for pins in their pin index. */
static __always_inline uint64_t *get_head(struct context context)
{
	const struct ralloc_hashmap *map = context.map;
	size_t lane = map->heap->self.owned_tag + (uintptr_t)context.pins / CACHE_LINE_SIZE % 64;

	return &map->header->heads[lane & map->lane_mask];
}

/* Pin the segment that *@head refers to, as pin_slot() does. */
static __always_inline struct segment *pin_head(struct context context, const uint64_t *head,
						__u64 **pin)
{
	static const struct ralloc_slot empty_slot;
	const struct ralloc_slot *slot = (void *)(uintptr_t)load(*head);

	return pin_slot(context, PIN_HEAD, likely(slot) ? slot : &empty_slot, pin);
}

/* Advance *@offset past the entries. Returns the header there, which is zero or ENTRY_END. */
static __always_inline uint64_t skip_entries(struct segment *segment, size_t *offset)
{
	union entry header;

	while (header = load_header(get_entry_at(segment, *offset)),
	       unlikely(header.word && header.word != ENTRY_END))
		*offset += get_entry_size(header);
	return header.word;
}

static __always_inline bool fits_at(const struct segment *segment, size_t offset, size_t size)
{
	return offset + size < segment->size;
}

/* The header itself claims the space, so the segment can be parsed whoever is killed. */
static __always_inline union entry *append_header(struct segment *segment, union entry header,
						  size_t size)
{
	size_t offset = load(segment->tail);

	do {
		if (unlikely(skip_entries(segment, &offset) || !fits_at(segment, offset, size)))
			return NULL;
	} while (unlikely(!compare_and_swap(get_entry_at(segment, offset)->word, 0, header.word)));
	__atomic_store_n(&segment->tail, offset + size, __ATOMIC_RELEASE);
	return get_entry_at(segment, offset);
}

/*
 * Reserve @size bytes for an entry with the sizes in @header. It may be committed only in
 * @position->table, which is pinned already. Returns 1, 0 if the lane has no room, or -1.
 */
static __always_inline int reserve_entry(struct context context, const struct position *position,
					 union entry header, size_t size,
					 struct reservation *reservation)
{
	struct segment *segment = pin_head(context, get_head(context), &reservation->pin);

	if (unlikely(!segment))
		return reservation->pin ? 0 : -1;
	header.state = ENTRY_PENDING | position->shard;
	reservation->segment = segment;
	if (likely(segment->generation == position->table->generation)) {
		reservation->entry = append_header(segment, header, size);
		if (likely(reservation->entry))
			return 1;
	}
	release_pin(reservation->pin);
	return 0;
}

/* The part of an index word that refers to the entry of @reservation. */
static __always_inline uint64_t get_entry_word(const struct ralloc_hashmap *map,
					       const struct reservation *reservation)
{
	return (uintptr_t)reservation->entry - map->base;
}

/* End @reservation, whose entry of @size bytes is committed unless @state is ENTRY_DEAD. */
static __always_inline void end_reservation(struct reservation *reservation, uint16_t state,
					    size_t size)
{
	if (state != ENTRY_DEAD)
		add_atomic(reservation->segment->live_bytes, size);
	set_state(reservation->entry, state);
	release_pin(reservation->pin);
}

#endif
