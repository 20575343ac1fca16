/* SPDX-License-Identifier: MIT */
/* Finding a key in the index, and changing its word. */
#ifndef RALLOC_SHARED_HASHMAP_INDEX_H
#define RALLOC_SHARED_HASHMAP_INDEX_H

#include "hashmap.h"

#define MIN_TABLE_WORDS		22
#define MAX_UNSHRUNK_WORDS	88
/* A table is replaced by a smaller one when fewer than one word in this many is live. */
#define SHRINK_RATIO		16

/**
 * struct position - an index word in a pinned table
 * @shard: The table's.
 * @table: NULL if the shard is empty.
 * @table_pin: Protects @table.
 * @word: In @table.
 * @value: What @word held when it was read.
 * @entry: What @value refers to, if its segment is pinned, or NULL.
 * @entry_pin: Protects @entry, if that is set.
 */
struct position {
	size_t shard;
	struct table *table;
	__u64 *table_pin;
	uint64_t *word;
	uint64_t value;
	union entry *entry;
	__u64 *entry_pin;
};

enum lookup_result {
	LOOKUP_ERROR = -1,	/* errno is set */
	LOOKUP_RETRY,		/* the index has changed */
	LOOKUP_FOUND,		/* @entry has the key, and may have expired */
	LOOKUP_ABSENT,		/* @word is empty or a tombstone, and the key may take it */
	LOOKUP_COLLISION,	/* @word is the last with the tag, and has another key */
};

/* hashmap_index.c */
int ralloc_hashmap_rebuild_table(struct context context, const struct position *position,
				 size_t *missing_bytes);
int ralloc_hashmap_freeze_shard(struct context context, size_t shard);
int ralloc_hashmap_drop_stale_tables(struct context context);

static __always_inline struct ralloc_slot *get_table_slot(const struct ralloc_hashmap *map,
							  size_t shard)
{
	return &map->header->slots[shard];
}

static __always_inline union entry *get_entry(const struct ralloc_hashmap *map, uint64_t word)
{
	return (union entry *)(map->base + (uintptr_t)(word & WORD_OFFSET));
}

static __always_inline struct segment *get_segment(const struct ralloc_hashmap *map,
						   union entry *entry, uint64_t word)
{
	if (unlikely(word & WORD_DEDICATED))
		return (struct segment *)entry - 1;
	return (struct segment *)((uintptr_t)entry & map->segment_mask);
}

/* Unless this fails, release @position->table_pin afterwards. */
static __always_inline int pin_table(struct context context, size_t shard,
				     struct position *position)
{
	position->shard = shard;
	position->entry = NULL;
	position->entry_pin = NULL;
	position->table = pin_slot(context, PIN_TABLE, get_table_slot(context.map, shard),
				   &position->table_pin);
	if (unlikely(!position->table))
		return position->table_pin ? 0 : -1;
	if (unlikely(!is_current(context.map, position->table->generation)))
		position->table = NULL;
	return 0;
}

/* Pin the entry that @position->value refers to. LOOKUP_FOUND means that it was still live. */
static __always_inline enum lookup_result pin_entry(struct context context,
						    struct position *position)
{
	const struct ralloc_hashmap *map = context.map;
	union entry *entry = get_entry(map, position->value);

	position->entry_pin = claim_pin(context, PIN_SEGMENT,
					get_segment(map, entry, position->value));
	if (unlikely(!position->entry_pin))
		return LOOKUP_ERROR;
	if (likely(load(*position->word) == position->value &&
		   load_slot(get_table_slot(map, position->shard)) == position->table &&
		   is_current(map, position->table->generation))) {
		position->entry = entry;
		return LOOKUP_FOUND;
	}
	release_pin(position->entry_pin);
	return LOOKUP_RETRY;
}

static __always_inline void unpin_entry(struct position *position)
{
	if (position->entry)
		release_pin(position->entry_pin);
	position->entry = NULL;
}

static __always_inline void unpin_position(struct position *position)
{
	unpin_entry(position);
	release_pin(position->table_pin);
}

/* Advance @position to the first word from @word on that is empty or has the tag of @hash. */
static __always_inline void probe_tag(struct position *position, uint64_t *word, uint64_t hash)
{
	uint64_t value;

	while (value = load(*word), !has_tag(value, hash) && !is_empty_word(value))
		word++;
	position->word = word;
	position->value = value;
}

/* Search @position->table for @key. After a collision too, @position->entry is pinned. */
static __always_inline enum lookup_result find_key(struct context context, const char *key,
						   size_t key_size, uint64_t hash,
						   struct position *position)
{
	for (uint64_t *word = get_home(position->table, hash);; word = position->word + 1) {
		enum lookup_result result = LOOKUP_ABSENT;

		probe_tag(position, word, hash);
		if (is_live_word(position->value)) {
			result = pin_entry(context, position);
			if (unlikely(result != LOOKUP_FOUND) ||
			    likely(position->entry->key_size == key_size &&
				   is_equal(get_key(position->entry), key, key_size)))
				return result;
			result = LOOKUP_COLLISION;
		}
		if (likely(!(position->value & WORD_COLLIDED)))
			return result;
		unpin_entry(position);
	}
}

/* Whether a key may take the word at @position, which is not frozen and not live. */
static __always_inline bool can_insert(const struct position *position)
{
	struct table *table = position->table;

	return position->value || (load_relaxed(table->used_count) < table->max_used &&
				   position->word != &table->words[table->word_count - 1]);
}

static inline bool is_oversized(const struct table *table)
{
	return table->word_count > MAX_UNSHRUNK_WORDS &&
	       get_entry_count(load(table->counts)) < (int32_t)(table->word_count / SHRINK_RATIO);
}

/* Commit a change of the word at @position to @value, which adds @delta entries. */
static __always_inline bool swap_counted(struct position *position, uint64_t value, int delta)
{
	bool swapped;

	add_atomic(position->table->counts, COUNT_PENDING);
	swapped = compare_and_swap(*position->word, position->value, value);
	add_atomic(position->table->counts, (swapped ? delta : 0) - COUNT_PENDING);
	return swapped;
}

/* Commit @value, which is a tag and an entry, in the empty word or tombstone at @position. */
static __always_inline bool insert_word(struct position *position, uint64_t value)
{
	struct table *table = position->table;

	if (unlikely(!swap_counted(position, value, 1)))
		return false;
	if (!position->value)
		store_relaxed(table->used_count, load_relaxed(table->used_count) + 1);
	return true;
}

/*
 * Commit the replacement of the pinned entry at @position, which is not frozen, by @value: an
 * entry's offset with any WORD_DEDICATED, or the offset of a tombstone.
 */
static __always_inline bool replace_word(const struct ralloc_hashmap *map,
					 struct position *position, uint64_t value, bool remove)
{
	struct segment *segment = get_segment(map, position->entry, position->value);
	int64_t size = get_entry_size(load_header(position->entry));

	value |= position->value & (WORD_TAG | WORD_COLLIDED);
	/* First, so that a kill cannot hide garbage. */
	add_atomic(segment->live_bytes, -size);
	if (likely(remove ? swap_counted(position, value, -1) :
			    compare_and_swap(*position->word, position->value, value))) {
		set_state(position->entry, ENTRY_DEAD);
		if (unlikely(load(map->header->full_until)))
			store(map->header->full_until, 0);
		return true;
	}
	add_atomic(segment->live_bytes, size);
	return false;
}

#endif
