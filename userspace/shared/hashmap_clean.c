// SPDX-License-Identifier: MIT
/*
 * Cleaning a segment: sealing it, moving or removing each live entry with an ordinary commit,
 * and then dropping it. No step depends on who did the one before, so any number of writers
 * may clean one segment at once, and a killed one leaves nothing to undo.
 */
#include "hashmap_clean.h"

struct cleaner {
	struct context context;
	struct segment *segment;
	enum clean_mode mode;
	int64_t now;
	int64_t min_expiry;	/* of the entries that stay */
	size_t moved_bytes;
	unsigned int evictions, expirations;
	bool has_live_entry;
};

enum step_result {
	STEP_ERROR = -1,
	STEP_DONE,
	STEP_RETRY,
	STEP_NEEDS_HEAD,
	STEP_NEEDS_TABLE,
	STEP_OVERSIZED,		/* done, and the table should shrink */
};

/* Returns whether a word of @position->table refers to @entry. */
static __always_inline bool find_entry(const struct ralloc_hashmap *map, union entry *entry,
				       uint64_t hash, struct position *position)
{
	for (uint64_t *word = get_home(position->table, hash);; word = position->word + 1) {
		probe_tag(position, word, hash);
		if (likely(get_entry(map, position->value) == entry))
			return true;
		if (!(position->value & WORD_COLLIDED))
			return false;
	}
}

static __always_inline enum step_result remove_entry(struct cleaner *cleaner,
						     struct position *position, bool expired)
{
	if (!replace_word(cleaner->context.map, position,
			  expired ? OFFSET_DELETED : OFFSET_EVICTED, true))
		return STEP_RETRY;
	if (expired)
		cleaner->expirations++;
	else
		cleaner->evictions++;
	return unlikely(is_oversized(position->table)) ? STEP_OVERSIZED : STEP_DONE;
}

static __always_inline enum step_result move_entry(struct cleaner *cleaner,
						   struct position *position, union entry header,
						   uint16_t state)
{
	const struct ralloc_hashmap *map = cleaner->context.map;
	size_t size = get_entry_size(header);
	struct reservation copy;
	int reserved = reserve_entry(cleaner->context, position, header, size, &copy);

	if (unlikely(reserved <= 0))
		return reserved ? STEP_ERROR : STEP_NEEDS_HEAD;
	copy_bytes(get_key(copy.entry), get_key(position->entry), size - sizeof(header));
	if (has_ttl(header))
		lower_expiry(&copy.segment->min_expiry, get_expiry(copy.entry, header));
	if (unlikely(!replace_word(map, position, get_entry_word(map, &copy), false))) {
		end_reservation(&copy, ENTRY_DEAD, size);
		return STEP_RETRY;
	}
	end_reservation(&copy, state, size);
	cleaner->moved_bytes += size;
	return STEP_DONE;
}

static void keep_entry(struct cleaner *cleaner, int64_t expiry)
{
	cleaner->has_live_entry = true;
	if (expiry < cleaner->min_expiry)
		cleaner->min_expiry = expiry;
}

/* Apply the cleaner's mode to the live entry at @position. */
static __always_inline enum step_result clean_live_entry(struct cleaner *cleaner,
							 struct position *position,
							 union entry header)
{
	int64_t expiry = get_expiry(position->entry, header);
	uint16_t state = header.state & ENTRY_PENDING ? ENTRY_LIVE + 1 : header.state;
	enum clean_mode mode = cleaner->mode;
	bool remove = expiry <= cleaner->now || mode == CLEAN_EVICT_ALL ||
		      (mode == CLEAN_EVICT_COLD && state == ENTRY_LIVE);

	state -= mode == CLEAN_EVICT_COLD;
	if (!remove && (mode == CLEAN_EXPIRE || cleaner->segment->dedicated)) {
		keep_entry(cleaner, expiry);
		return STEP_DONE;
	}
	if (unlikely(position->value & WORD_FROZEN))
		return STEP_NEEDS_TABLE;
	return remove ? remove_entry(cleaner, position, expiry <= cleaner->now) :
			move_entry(cleaner, position, header, state);
}

/* The new head ignores the limit, but past it is no larger than the segment that it replaces. */
static int add_head(struct cleaner *cleaner, size_t entry_size)
{
	const struct ralloc_hashmap *map = cleaner->context.map;
	size_t size = ralloc_hashmap_select_segment_size(map, entry_size);
	void *object;

	if (ralloc_hashmap_has_room(cleaner->context, entry_size))
		return 0;
	if (get_map_bytes(map) + size > map->segment_limit)
		size = cleaner->segment->size;
	object = ralloc_hashmap_alloc_from_reserve(cleaner->context, size,
						   map->header->segment_size);
	if (!object && size > cleaner->segment->size)
		object = ralloc_hashmap_alloc(map, cleaner->segment->size,
					      map->header->segment_size, true);
	if (object && !ralloc_hashmap_add_head(cleaner->context, object, entry_size))
		return 0;
	if (errno != ENOMEM || cleaner->mode != CLEAN_EVICT_COLD)
		return -1;
	cleaner->mode = CLEAN_EVICT_ALL;
	return 0;
}

/* Do what @result asks for. Returns STEP_ERROR, STEP_DONE or STEP_RETRY. */
static noinline enum step_result resolve_step(struct cleaner *cleaner, enum step_result result,
					      const struct position *position, size_t entry_size)
{
	switch (result) {
	case STEP_NEEDS_HEAD:
		return add_head(cleaner, entry_size) ? STEP_ERROR : STEP_RETRY;
	case STEP_NEEDS_TABLE:
		return ralloc_hashmap_rebuild_table(cleaner->context, position, NULL) ? STEP_ERROR :
										       STEP_RETRY;
	case STEP_OVERSIZED:
		ralloc_hashmap_rebuild_table(cleaner->context, position, NULL);
		return STEP_DONE;
	default:
		return result;
	}
}

static __always_inline int clean_entry(struct cleaner *cleaner, union entry *entry,
				       union entry header)
{
	const struct ralloc_hashmap *map = cleaner->context.map;
	enum step_result result;
	uint64_t hash;

	/* Afterwards the entry is either in the index, or never will be. */
	if (unlikely(header.state & ENTRY_PENDING) &&
	    ralloc_hashmap_freeze_shard(cleaner->context, header.state & map->shard_mask))
		return -1;
	hash = hash_key(map->seeds, get_key(entry), header.key_size);
	do {
		struct position position;

		if (unlikely(pin_table(cleaner->context, hash & map->shard_mask, &position)))
			return -1;
		if (likely(position.table && find_entry(map, entry, hash, &position))) {
			position.entry = entry;
			result = clean_live_entry(cleaner, &position, header);
		} else {
			set_state(entry, ENTRY_DEAD);
			result = STEP_DONE;
		}
		release_pin(position.table_pin);
		if (unlikely(result != STEP_DONE))
			result = resolve_step(cleaner, result, &position, get_entry_size(header));
	} while (unlikely(result == STEP_RETRY));
	return result;
}

static int clean_entries(struct cleaner *cleaner)
{
	union entry *entry = get_entry_at(cleaner->segment, sizeof(struct segment)), header;

	for (; header = load_header(entry), header.word != ENTRY_END;
	     entry = get_next_entry(entry, header)) {
		if (header.state == ENTRY_DEAD)
			continue;
		if (cleaner->mode == CLEAN_EXPIRE && !(header.state & ENTRY_PENDING) &&
		    get_expiry(entry, header) > cleaner->now)
			keep_entry(cleaner, get_expiry(entry, header));
		else if (clean_entry(cleaner, entry, header))
			return -1;
	}
	return 0;
}

/*
 * Clean the pinned @segment, and add the bytes that this copies to *@moved_bytes. Returns 1 if
 * the segment has been dropped, 0 if it still has a live entry, or -1.
 */
int ralloc_hashmap_clean_segment(struct context context, struct segment *segment,
				 enum clean_mode mode, size_t *moved_bytes)
{
	const struct ralloc_hashmap *map = context.map;
	struct cleaner cleaner = {
		.context = context,
		.segment = segment,
		.mode = mode,
		.now = get_time_ms(map),
		.min_expiry = NO_EXPIRY,
	};
	int result = 0;

	if (is_current(map, segment->generation)) {
		ralloc_hashmap_seal_segment(segment);
		result = clean_entries(&cleaner);
		*moved_bytes += cleaner.moved_bytes;
		add_atomic(map->header->evictions, cleaner.evictions);
		add_atomic(map->header->expirations, cleaner.expirations);
	}
	if (result)
		return -1;
	if (!cleaner.has_live_entry)
		return ralloc_hashmap_drop_segment(map, segment) ?: 1;
	store(segment->min_expiry, cleaner.min_expiry);
	return 0;
}
