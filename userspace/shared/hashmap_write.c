// SPDX-License-Identifier: MIT
/*
 * Changing keys. Every change finds the key's index word, tests its condition, appends any new
 * entry, and commits with one compare-and-swap of that word. If that fails, it starts again.
 */
#include <stdckdint.h>

#include "hashmap_clean.h"
#include "hashmap_item.h"

/* A removal cleans the entry's segment if at most one part in this many is then live. */
#define SPARSE_DIVISOR	8
/* For a key whose tombstone shows that it has been evicted recently. */
#define READMITTED_FREQUENCY	MAX_FREQUENCY

enum operation { OP_SET, OP_ADD, OP_SWAP, OP_INCREMENT };

/* A change that stores a value. */
struct update {
	const char *key, *value;
	size_t key_size, value_size;
	int64_t expiry;
	const void *expected;		/* for OP_SWAP */
	size_t expected_size;
	int64_t delta, ttl_expiry, sum;	/* for OP_INCREMENT; @value points to @sum */
	struct segment *dedicated;	/* owned, with the entry written, or NULL */
	/* The size of the segment of an entry that it would replace and not outgrow, or zero. */
	size_t replaced_size;
	bool replaces_dedicated;
	bool exceeds_limit;		/* until the replaced entry's segment has been cleaned */
};

enum attempt_result {
	ATTEMPT_ERROR = -1,
	ATTEMPT_DONE,
	ATTEMPT_RETRY,
	ATTEMPT_NEEDS_TABLE,
	ATTEMPT_NEEDS_SEGMENT,
};

static __always_inline union entry make_header(const struct update *update)
{
	return (union entry) {
		.key_size = update->key_size,
		.value_size = update->value_size |
			      (update->expiry == NO_EXPIRY ? 0 : VALUE_HAS_TTL),
	};
}

static __always_inline void write_entry(const struct update *update, union entry *entry,
					struct segment *segment)
{
	union entry header = make_header(update);

	copy_bytes(get_key(entry), update->key, update->key_size);
	if (unlikely(has_ttl(header))) {
		*get_expiry_field(entry, header) = update->expiry;
		lower_expiry(&segment->min_expiry, update->expiry);
	}
	copy_bytes(get_value(entry, header), update->value, update->value_size);
}

/* The copy precedes the lookup, so that its duration cannot make the commit fail. */
static int prepare_dedicated(struct context context, struct update *update, size_t entry_size)
{
	/* A counter may gain an expiry time between attempts. */
	size_t size = sizeof(struct segment) + entry_size + sizeof(int64_t) + sizeof(union entry);
	void *object = update->exceeds_limit ? ralloc_hashmap_alloc(context.map, size, 0, false) :
					       ralloc_hashmap_alloc_dedicated(context, size);
	struct segment *segment;

	if (!object)
		return -1;
	segment = ralloc_hashmap_init_segment(context.map, object);
	segment->dedicated = true;
	write_entry(update, get_entry_at(segment, sizeof(*segment)), segment);
	update->dedicated = segment;
	return 0;
}

/* As reserve_entry(), for the owned @segment that prepare_dedicated() has made. Consumes it. */
static noinline int reserve_dedicated(struct context context, struct segment *segment,
				      uint64_t generation, union entry header,
				      struct reservation *reservation)
{
	reservation->segment = segment;
	reservation->entry = get_entry_at(segment, sizeof(*segment));
	*reservation->entry = header;
	segment->generation = generation;
	segment->tail += get_entry_size(header);
	get_entry_at(segment, segment->tail)->word = ENTRY_END;
	reservation->pin = claim_pin(context, PIN_HEAD, segment);
	if (reservation->pin && ralloc_hashmap_publish_segment(context.map, segment) >= 0)
		return 1;
	if (reservation->pin)
		release_pin(reservation->pin);
	ralloc_hashmap_free(context.map, segment);
	return -1;
}

/* Test the condition of @operation on @old, which is the key's unexpired entry or NULL. */
static __always_inline int check_condition(enum operation operation, struct update *update,
					   union entry *old)
{
	union entry header = old ? load_header(old) : (union entry) {};

	switch (operation) {
	case OP_ADD:
		return old ? fail(EEXIST) : 0;
	case OP_SWAP:
		if (!old)
			return fail(ENOENT);
		if (get_value_size(header) != update->expected_size ||
		    !is_equal(get_value(old, header), update->expected, update->expected_size))
			return fail(ESTALE);
		return 0;
	case OP_INCREMENT:
		if (old && get_value_size(header) != sizeof(update->sum))
			return fail(EDOM);
		update->expiry = old ? get_expiry(old, header) : update->ttl_expiry;
		return ckd_add(&update->sum, old ? (int64_t)read_u64(get_value(old, header)) : 0,
			       update->delta) ? fail(EOVERFLOW) : 0;
	default:
		return 0;
	}
}

/* A replacement counts as a hit. */
static __always_inline uint16_t select_state(const struct position *position)
{
	uint16_t state;

	if (!position->entry)
		return (position->value & WORD_OFFSET) == OFFSET_EVICTED ?
			       ENTRY_LIVE + READMITTED_FREQUENCY : ENTRY_LIVE;
	state = load_relaxed(position->entry->state);
	return state < ENTRY_LIVE + MAX_FREQUENCY ? state + 1 : ENTRY_LIVE + MAX_FREQUENCY;
}

/* Free the pinned @segment now, rather than when the sweep comes to it. Preserves errno. */
static noinline void clean_sparse_segment(struct context context, struct segment *segment)
{
	size_t moved_bytes = 0;
	int error = errno;

	if (!ralloc_hashmap_is_head(context.map, segment))
		ralloc_hashmap_clean_segment(context, segment, CLEAN_COMPACT, &moved_bytes);
	errno = error;
}

static __always_inline void record_replaced(const struct ralloc_hashmap *map, struct update *update,
					    const struct position *position, size_t entry_size)
{
	update->replaced_size = 0;
	if (position->entry && get_entry_size(load_header(position->entry)) >= entry_size) {
		update->replaced_size = get_segment(map, position->entry, position->value)->size;
		update->replaces_dedicated = position->value & WORD_DEDICATED;
	}
}

/* Append the new entry and commit it at @position, where the condition holds. */
static __always_inline enum attempt_result commit_update(struct context context,
							 struct update *update, uint64_t hash,
							 struct position *position,
							 bool dedicated)
{
	const struct ralloc_hashmap *map = context.map;
	union entry header = make_header(update);
	size_t size = get_entry_size(header);
	uint16_t state = select_state(position);
	struct reservation reservation;
	uint64_t value;
	int reserved;

	if (!dedicated) {
		reserved = reserve_entry(context, position, header, size, &reservation);
	} else if (update->dedicated) {
		/* A counter with a long key depends on the entry that this attempt has found. */
		if (update->value == (char *)&update->sum)
			write_entry(update, get_entry_at(update->dedicated, sizeof(struct segment)),
				    update->dedicated);
		header.state = ENTRY_PENDING | position->shard;
		reserved = reserve_dedicated(context, update->dedicated,
					     position->table->generation, header, &reservation);
		update->dedicated = NULL;
	} else {
		reserved = 0;
	}
	if (unlikely(reserved <= 0)) {
		record_replaced(map, update, position, size);
		return reserved ? ATTEMPT_ERROR : ATTEMPT_NEEDS_SEGMENT;
	}
	if (!dedicated)
		write_entry(update, reservation.entry, reservation.segment);
	if (unlikely(has_ttl(header)))
		lower_expiry(&position->table->min_expiry, update->expiry);

	value = get_entry_word(map, &reservation) | (dedicated ? WORD_DEDICATED : 0);
	if (likely(position->entry ? replace_word(map, position, value, false) :
				     insert_word(position, value | (hash & WORD_TAG)))) {
		end_reservation(&reservation, state, size);
		return ATTEMPT_DONE;
	}
	if (dedicated)
		ralloc_hashmap_drop_segment(map, reservation.segment);
	end_reservation(&reservation, ENTRY_DEAD, size);
	return ATTEMPT_RETRY;
}

static __always_inline enum attempt_result update_position(struct context context,
							   enum operation operation,
							   struct update *update, uint64_t hash,
							   struct position *position,
							   bool dedicated)
{
	enum lookup_result result = LOOKUP_ABSENT;

	if (likely(position->table))
		result = find_key(context, update->key, update->key_size, hash, position);
	if (unlikely(result <= LOOKUP_RETRY))
		return result == LOOKUP_ERROR ? ATTEMPT_ERROR : ATTEMPT_RETRY;
	if (operation != OP_SET) {
		bool present = result == LOOKUP_FOUND && !is_expired(context.map, position->entry,
								     load_header(position->entry));

		if (check_condition(operation, update, present ? position->entry : NULL))
			return ATTEMPT_ERROR;
	}
	if (unlikely(!position->table || (position->value & WORD_FROZEN) ||
		     (result == LOOKUP_ABSENT && !can_insert(position))))
		return ATTEMPT_NEEDS_TABLE;
	if (unlikely(result == LOOKUP_COLLISION)) {
		compare_and_swap(*position->word, position->value, position->value | WORD_COLLIDED);
		return ATTEMPT_RETRY;
	}
	return commit_update(context, update, hash, position, dedicated);
}

static __always_inline enum attempt_result attempt_update(struct context context,
							  enum operation operation,
							  struct update *update, uint64_t hash,
							  struct position *position,
							  bool dedicated)
{
	enum attempt_result result;

	if (unlikely(pin_table(context, hash & context.map->shard_mask, position)))
		return ATTEMPT_ERROR;
	result = update_position(context, operation, update, hash, position, dedicated);
	release_pin(position->table_pin);
	if (position->entry) {
		struct segment *segment =
			get_segment(context.map, position->entry, position->value);

		if (unlikely(load(segment->live_bytes) <= 0 || update->exceeds_limit) &&
		    result == ATTEMPT_DONE)
			clean_sparse_segment(context, segment);
		release_pin(position->entry_pin);
	}
	return result;
}

/*
 * Supply the memory for the entry of @update. A full map still accepts a replacement that is no
 * larger: it exceeds the limit by one segment, and then drops the replaced entry's.
 */
static int provide_segment(struct context context, struct update *update, bool *dedicated)
{
	const struct ralloc_hashmap *map = context.map;
	size_t size = get_entry_size(make_header(update));
	void *object;

	update->exceeds_limit = false;
	if (!(*dedicated ? prepare_dedicated(context, update, size) :
			   ralloc_hashmap_extend_log(context, size)))
		return 0;
	if (errno != ENOMEM || !update->replaced_size || get_map_bytes(map) > map->header->limit)
		return -1;
	update->exceeds_limit = true;
	*dedicated |= update->replaces_dedicated;
	if (*dedicated)
		return prepare_dedicated(context, update, size);
	object = ralloc_hashmap_alloc_from_reserve(context, update->replaced_size,
						   map->header->segment_size);
	return object ? ralloc_hashmap_add_head(context, object, size) : -1;
}

/* The general case: attempt @update, supplying what it lacks, until it is done or fails. */
static noinline int apply_update(const struct ralloc_hashmap *map, enum operation operation,
				 struct update *update)
{
	uint64_t hash = hash_key(map->seeds, update->key, update->key_size);
	enum attempt_result result;
	struct context context;
	bool dedicated;

	if (!init_context(&context, map))
		return -1;
	dedicated = get_entry_size(make_header(update)) > map->max_shared_size;
	do {
		struct position position;

		result = attempt_update(context, operation, update, hash, &position, dedicated);
		if (result == ATTEMPT_NEEDS_TABLE)
			result = ralloc_hashmap_extend_table(context, &position) ?: ATTEMPT_RETRY;
		else if (result == ATTEMPT_NEEDS_SEGMENT)
			result = provide_segment(context, update, &dedicated) ?: ATTEMPT_RETRY;
	} while (result == ATTEMPT_RETRY);
	if (update->dedicated)
		ralloc_hashmap_free(map, update->dedicated);
	return result;
}

/* Rounded up from the precise clock, so that no entry expires early. */
static int64_t compute_expiry(const struct ralloc_hashmap *map, int64_t ttl_ms)
{
	return ttl_ms ? (read_clock_ns(map, CLOCK_MONOTONIC) + 999999) / 1000000 + ttl_ms :
			NO_EXPIRY;
}

static int init_update(struct update *update, const struct ralloc_hashmap *map, const void *key,
		       size_t key_size, const void *value, size_t value_size, int64_t ttl_ms)
{
	if (check_key(key, key_size))
		return -1;
	if (value_size > RALLOC_HASHMAP_MAX_VALUE_SIZE)
		return fail(EMSGSIZE);
	if (!value && value_size)
		return fail(EFAULT);
	if (ttl_ms < 0 || ttl_ms > RALLOC_HASHMAP_MAX_TTL_MS)
		return fail(ERANGE);
	if (!map->writable)
		return fail(EROFS);
	if (!heap_get_member(map->heap))
		return -1;
	*update = (struct update) {
		.key = key,
		.key_size = key_size,
		.value = value,
		.value_size = value_size,
		.expiry = compute_expiry(map, ttl_ms),
	};
	return 0;
}

static noinline int store_value(const struct ralloc_hashmap *map, const void *key, size_t key_size,
				const void *value, size_t value_size, int64_t ttl_ms,
				enum operation operation)
{
	struct update update;

	return init_update(&update, map, key, key_size, value, value_size, ttl_ms) ?:
	       apply_update(map, operation, &update);
}

/* The first attempt at the commonest case is specialised by inlining. */
int ralloc_hashmap_set(struct ralloc_hashmap *map, const void *key, size_t key_size,
		       const void *value, size_t value_size, int64_t ttl_ms)
{
	struct update update = { key, value, key_size, value_size, .expiry = NO_EXPIRY };
	struct position position;
	struct context context;

	if (likely(is_two_word_size(key_size) && key && value && !ttl_ms &&
		   value_size < map->max_fast_value_size && init_context(&context, map) &&
		   attempt_update(context, OP_SET, &update, hash_key(map->seeds, key, key_size),
				  &position, false) == ATTEMPT_DONE))
		return 0;
	return store_value(map, key, key_size, value, value_size, ttl_ms, OP_SET);
}

int ralloc_hashmap_add(struct ralloc_hashmap *map, const void *key, size_t key_size,
		       const void *value, size_t value_size, int64_t ttl_ms)
{
	return store_value(map, key, key_size, value, value_size, ttl_ms, OP_ADD);
}

int ralloc_hashmap_compare_and_swap(struct ralloc_hashmap *map, const void *key, size_t key_size,
				    const void *expected, size_t expected_size, const void *value,
				    size_t value_size, int64_t ttl_ms)
{
	struct update update;

	if (init_update(&update, map, key, key_size, value, value_size, ttl_ms))
		return -1;
	if (!expected && expected_size)
		return fail(EFAULT);
	update.expected = expected;
	update.expected_size = expected_size;
	return apply_update(map, OP_SWAP, &update);
}

int ralloc_hashmap_increment(struct ralloc_hashmap *map, const void *key, size_t key_size,
			     int64_t delta, int64_t ttl_ms, int64_t *result)
{
	struct update update;

	if (init_update(&update, map, key, key_size, &delta, sizeof(delta), ttl_ms))
		return -1;
	update.value = (char *)&update.sum;
	update.delta = delta;
	update.ttl_expiry = update.expiry;
	if (apply_update(map, OP_INCREMENT, &update))
		return -1;
	if (result)
		*result = update.sum;
	return 0;
}

/* Remove the entry of @key from @position->table. If that is done, it stays pinned. */
static enum attempt_result remove_at(struct context context, const char *key, size_t key_size,
				     uint64_t hash, struct position *position)
{
	enum lookup_result result = position->table ?
		find_key(context, key, key_size, hash, position) : LOOKUP_ABSENT;

	if (result <= LOOKUP_RETRY)
		return result == LOOKUP_ERROR ? ATTEMPT_ERROR : ATTEMPT_RETRY;
	if (result != LOOKUP_FOUND ||
	    is_expired(context.map, position->entry, load_header(position->entry)))
		return fail(ENOENT);
	if (position->value & WORD_FROZEN)
		return ATTEMPT_NEEDS_TABLE;
	return replace_word(context.map, position, OFFSET_DELETED, true) ? ATTEMPT_DONE :
									  ATTEMPT_RETRY;
}

/* Release the table of a completed removal, and free what that has made unnecessary. */
static void finish_removal(struct context context, struct position *position)
{
	struct segment *segment = get_segment(context.map, position->entry, position->value);
	bool oversized = is_oversized(position->table);

	release_pin(position->table_pin);
	if (load(segment->live_bytes) <= segment->size / SPARSE_DIVISOR)
		clean_sparse_segment(context, segment);
	if (oversized)
		ralloc_hashmap_rebuild_table(context, position, NULL);
}

/* @item may be NULL. */
static int remove_key(const struct ralloc_hashmap *map, const char *key, size_t key_size,
		      struct ralloc_hashmap_item *item)
{
	enum attempt_result result;
	struct position position;
	struct context context;
	uint64_t hash;

	if (check_key(key, key_size))
		return -1;
	if (!map->writable)
		return fail(EROFS);
	if (!init_context(&context, map))
		return -1;
	hash = hash_key(map->seeds, key, key_size);
	for (;;) {
		if (pin_table(context, hash & map->shard_mask, &position))
			return -1;
		result = remove_at(context, key, key_size, hash, &position);
		if (result == ATTEMPT_DONE)
			break;
		unpin_position(&position);
		if (result == ATTEMPT_ERROR || (result == ATTEMPT_NEEDS_TABLE &&
						ralloc_hashmap_extend_table(context, &position)))
			return -1;
	}
	finish_removal(context, &position);
	if (item)
		fill_item(map, position.entry, position.entry_pin, item);
	else
		release_pin(position.entry_pin);
	return 0;
}

int ralloc_hashmap_delete(struct ralloc_hashmap *map, const void *key, size_t key_size)
{
	return remove_key(map, key, key_size, NULL);
}

int ralloc_hashmap_take(struct ralloc_hashmap *map, const void *key, size_t key_size,
			struct ralloc_hashmap_item *item)
{
	item->pin.member = 0;
	return remove_key(map, key, key_size, item);
}

int ralloc_hashmap_clear(struct ralloc_hashmap *map)
{
	struct context context;

	if (!map->writable)
		return fail(EROFS);
	if (!init_context(&context, map))
		return -1;
	add_atomic(map->header->generation, 1);
	store(map->header->full_until, 0);
	/* What this cannot free, for lack of a pin, is garbage that later writers reclaim. */
	ralloc_hashmap_drop_stale_objects(context);
	return 0;
}
