// SPDX-License-Identifier: MIT
/*
 * Looking keys up. A get first tries with no pin and no store to shared memory. Every table
 * and segment that it can reach stays allocated until the map's exchange count changes, so it
 * checks that count before it trusts anything that it has read. Freed addresses are readable.
 */
#include "hashmap_item.h"

/* For larger values, a copy that has to be repeated would cost more than the pins. */
#define MAX_OPTIMISTIC_SIZE	4096

static __always_inline void record_hit(const struct ralloc_hashmap *map, union entry *entry)
{
	uint16_t state = load_relaxed(entry->state);

	if (state < map->max_state && state >= ENTRY_LIVE)
		store_relaxed(entry->state, state + 1);
}

/* Returns the entry of @key, which *@pin then protects, or NULL. */
static __always_inline union entry *pin_key(const struct ralloc_hashmap *map, const char *key,
					    size_t key_size, uint64_t hash, __u64 **pin)
{
	enum lookup_result result;
	struct position position;
	struct context context;

	if (unlikely(!init_context(&context, map)))
		return NULL;
	do {
		if (unlikely(pin_table(context, hash & map->shard_mask, &position)))
			return NULL;
		result = likely(position.table) ?
				 find_key(context, key, key_size, hash, &position) :
				 LOOKUP_ABSENT;
		release_pin(position.table_pin);
	} while (unlikely(result == LOOKUP_RETRY));

	if (likely(result == LOOKUP_FOUND &&
		   !is_expired(map, position.entry, load_header(position.entry)))) {
		record_hit(map, position.entry);
		*pin = position.entry_pin;
		return position.entry;
	}
	unpin_entry(&position);
	return result == LOOKUP_ERROR ? NULL : fail_null(ENOENT);
}

static noinline ssize_t get_pinned(const struct ralloc_hashmap *map, const char *key,
				   size_t key_size, void *buffer, size_t buffer_size, uint64_t hash)
{
	__u64 *pin;
	union entry *entry = pin_key(map, key, key_size, hash, &pin), header;
	size_t size;

	if (!entry)
		return -1;
	header = load_header(entry);
	size = get_value_size(header);
	copy_bytes(buffer, get_value(entry, header), size < buffer_size ? size : buffer_size);
	release_pin(pin);
	return size;
}

static __always_inline bool is_unchanged(const struct map_header *header, uint64_t exchange_count)
{
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return likely(load_relaxed(header->counters.count) == exchange_count);
}

static __always_inline bool is_overlapping(const char *a, size_t a_size, const char *b,
					   size_t b_size)
{
	return (uintptr_t)a + a_size - (uintptr_t)b - 1 < a_size + b_size - 1;
}

static noinline ssize_t fail_absent(void)
{
	return fail(ENOENT);
}

/* @key is valid, and @buffer is not NULL. */
static __always_inline ssize_t get_value_copy(const struct ralloc_hashmap *map, const char *key,
					      size_t key_size, char *buffer, size_t buffer_size)
{
	uint64_t hash = hash_key(map->seeds, key, key_size), *word, value;
	const struct map_header *map_header = map->header;
	uint64_t exchange_count = load(map_header->counters.count);
	struct table *table = load_slot(&map_header->slots[hash & map->shard_mask]);
	union entry *entry, header;
	size_t size;

	if (unlikely(!table))
		return fail_absent();
	word = get_home(table, hash);
	if (unlikely(load_relaxed(table->generation) != load(map_header->generation)) ||
	    !is_unchanged(map_header, exchange_count))
		goto retry;
	for (;; word++) {
		value = load(*word);
		if (!is_unchanged(map_header, exchange_count))
			goto retry;
		if (likely(has_tag(value, hash)))
			break;
		if (is_empty_word(value))
			return fail_absent();
	}
	if (unlikely(!is_live_word(value))) {
		if (value & WORD_COLLIDED)
			goto retry;
		return fail_absent();
	}

	entry = get_entry(map, value);
	header = load_header(entry);
	if (!is_unchanged(map_header, exchange_count) ||
	    unlikely(header.key_size != key_size || header.state < map->max_state ||
		     !is_equal(get_key(entry), key, key_size)))
		goto retry;
	size = header.value_size;
	if (unlikely(size > MAX_OPTIMISTIC_SIZE)) {
		size = get_value_size(header);
		if (size > MAX_OPTIMISTIC_SIZE || is_expired(map, entry, header))
			goto retry;
	}
	/* A retry needs the key intact. */
	if (unlikely(size > buffer_size || is_overlapping(key, key_size, buffer, size)))
		goto retry;
	copy_bytes(buffer, get_key(entry) + pad_to_word(key_size), size);
	if (is_unchanged(map_header, exchange_count))
		return size;
retry:
	return get_pinned(map, key, key_size, buffer, buffer_size, hash);
}

static noinline ssize_t get_any_size(const struct ralloc_hashmap *map, const char *key,
				     size_t key_size, char *buffer, size_t buffer_size)
{
	char unused_buffer;

	if (check_key(key, key_size))
		return -1;
	if (!buffer && buffer_size)
		return fail(EFAULT);
	/* A forked child makes the system calls that joining takes in its first call. */
	if (!heap_get_member(map->heap))
		return -1;
	return get_value_copy(map, key, key_size, buffer ?: &unused_buffer, buffer_size);
}

ssize_t ralloc_hashmap_get(struct ralloc_hashmap *map, const void *key, size_t key_size,
			   void *buffer, size_t buffer_size)
{
	if (unlikely(!is_two_word_size(key_size) || !key || !buffer || !get_control(map)))
		return get_any_size(map, key, key_size, buffer, buffer_size);
	return get_value_copy(map, key, key_size, buffer, buffer_size);
}

int ralloc_hashmap_pin(struct ralloc_hashmap *map, const void *key, size_t key_size,
		       struct ralloc_hashmap_item *item)
{
	union entry *entry;
	__u64 *pin;

	item->pin.member = 0;
	if (check_key(key, key_size))
		return -1;
	entry = pin_key(map, key, key_size, hash_key(map->seeds, key, key_size), &pin);
	if (!entry)
		return -1;
	fill_item(map, entry, pin, item);
	return 0;
}

int ralloc_hashmap_unpin(struct ralloc_hashmap *map, struct ralloc_hashmap_item *item)
{
	struct ralloc_control *control = get_control(map);
	union entry *entry = (union entry *)((uintptr_t)item->key - sizeof(*entry));
	uint64_t pinned;

	if (unlikely(!item->pin.member))
		return fail(EALREADY);
	if (unlikely((uintptr_t)entry - map->base >= map->heap->layout.limit))
		return fail(ENXIO);
	if (unlikely(item->pin.member != map->heap->self.serial || item->pin.index >= RALLOC_PINS))
		return fail(EALREADY);
	/* A copy of an item that has been unpinned must not release another's pin. */
	pinned = load_relaxed(control->pins[item->pin.index]);
	if (unlikely(pinned != (uintptr_t)get_segment(map, entry, 0) &&
		     pinned != (uintptr_t)get_segment(map, entry, WORD_DEDICATED)))
		return fail(EALREADY);
	item->pin.member = 0;
	release_pin(&control->pins[item->pin.index]);
	return 0;
}
