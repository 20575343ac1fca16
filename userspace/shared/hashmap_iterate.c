// SPDX-License-Identifier: MIT
/*
 * Iterating and counting. Keys are ordered by shard, then by tag, and then by their bytes.
 * That order does not depend on a table's size, so a key is all that a cursor needs.
 */
#include "hashmap_item.h"

#define NO_TAG	(UINT64_C(1) << TAG_BITS)

/* A key, or the position before all keys if @bytes is NULL. */
struct key {
	const char *bytes;
	size_t size;
};

static struct key get_entry_key(union entry *entry)
{
	return (struct key) { get_key(entry), entry->key_size };
}

static bool is_before(struct key a, struct key b)
{
	if (!a.bytes)
		return true;
	return a.size == b.size ? memcmp(a.bytes, b.bytes, a.size) < 0 : a.size < b.size;
}

/* The least tag of a live word from @min_tag up, or NO_TAG. */
static uint64_t find_next_tag(struct table *table, uint64_t min_tag)
{
	const uint64_t *word, *end = table->words + table->word_count;
	uint64_t best_tag = NO_TAG;

	if (min_tag == NO_TAG)
		return NO_TAG;
	for (word = get_home(table, min_tag << TAG_SHIFT); word < end; word++) {
		uint64_t value = load(*word), tag = value >> TAG_SHIFT;

		/* No probe passes an empty word, so the tags after it are greater. */
		if (is_empty_word(value) && best_tag != NO_TAG)
			break;
		if (tag >= min_tag && tag < best_tag && is_live_word(value))
			best_tag = tag;
	}
	return best_tag;
}

/* Pin the least unexpired key after @after that has @tag, and make *@best its position. */
static enum lookup_result find_next_key(struct context context, struct position *position,
					uint64_t tag, struct key after, struct position *best)
{
	uint64_t hash = tag << TAG_SHIFT, *word = get_home(position->table, hash);

	best->entry = NULL;
	do {
		enum lookup_result result;
		union entry *entry;

		probe_tag(position, word, hash);
		word = position->word + 1;
		if (!is_live_word(position->value))
			continue;
		result = pin_entry(context, position);
		if (result != LOOKUP_FOUND) {
			unpin_entry(best);
			return result;
		}
		entry = position->entry;
		if (is_before(after, get_entry_key(entry)) &&
		    (!best->entry || is_before(get_entry_key(entry), get_entry_key(best->entry))) &&
		    !is_expired(context.map, entry, load_header(entry))) {
			unpin_entry(best);
			*best = *position;
			position->entry = NULL;
		}
		unpin_entry(position);
	} while (position->value & WORD_COLLIDED);
	return best->entry ? LOOKUP_FOUND : LOOKUP_ABSENT;
}

/* Search @shard for the first key after @after, whose tag is @tag. */
static enum lookup_result search_shard(struct context context, size_t shard, uint64_t tag,
				       struct key after, struct position *best)
{
	enum lookup_result result = LOOKUP_ABSENT;
	struct position position;

	if (pin_table(context, shard, &position))
		return LOOKUP_ERROR;
	while (position.table && tag != NO_TAG) {
		result = find_next_key(context, &position, tag, after, best);
		if (result != LOOKUP_ABSENT)
			break;
		tag = find_next_tag(position.table, tag + 1);
		after.bytes = NULL;
	}
	release_pin(position.table_pin);
	return result;
}

int ralloc_hashmap_pin_next(struct ralloc_hashmap *map, const void *key, size_t key_size,
			    struct ralloc_hashmap_item *item)
{
	struct key after = { key, key_size };
	struct context context;
	struct position best = {};
	uint64_t hash, tag;

	item->pin.member = 0;
	if (check_key(key, key_size) || !init_context(&context, map))
		return -1;
	hash = key ? hash_key(map->seeds, key, key_size) : 0;
	tag = hash >> TAG_SHIFT;
	for (size_t shard = hash & map->shard_mask; shard <= map->shard_mask;) {
		enum lookup_result result = search_shard(context, shard, tag, after, &best);

		if (result == LOOKUP_ERROR)
			return -1;
		if (result == LOOKUP_FOUND) {
			fill_item(map, best.entry, best.entry_pin, item);
			return 0;
		}
		if (result == LOOKUP_ABSENT) {
			shard++;
			tag = 0;
			after.bytes = NULL;
		}
	}
	return fail(ENOENT);
}

int ralloc_hashmap_for_each(struct ralloc_hashmap *map,
			    int (*visit)(const struct ralloc_hashmap_item *item, void *arg),
			    void *arg)
{
	struct ralloc_hashmap_item item, previous = {};
	int result = 0;

	while (!result) {
		int error = ralloc_hashmap_pin_next(map, previous.key, previous.key_size, &item) ?
				    errno : 0;

		if (previous.key)
			ralloc_hashmap_unpin(map, &previous);
		if (error)
			return error == ENOENT ? 0 : fail(error);
		result = visit(&item, arg);
		previous = item;
	}
	ralloc_hashmap_unpin(map, &previous);
	return result;
}

/* Count the entries of @position->table that have not expired by @now into *@count. */
static enum lookup_result count_entries(struct context context, struct position *position,
					int64_t now, uint64_t *count)
{
	struct table *table = position->table;
	uint64_t counts = load(table->counts);
	bool may_have_expired = load(table->min_expiry) <= now;

	*count = get_entry_count(counts);
	if (!get_pending_count(counts) && !may_have_expired)
		return LOOKUP_FOUND;
	*count = 0;
	for (uint32_t i = 0; i < table->word_count; i++) {
		enum lookup_result result;

		position->word = &table->words[i];
		position->value = load(*position->word);
		if (!is_live_word(position->value) || !may_have_expired) {
			*count += is_live_word(position->value);
			continue;
		}
		result = pin_entry(context, position);
		if (result == LOOKUP_ERROR)
			return result;
		/* An entry that is changing counts as present, so writers cannot starve this. */
		*count += result == LOOKUP_RETRY ||
			  get_expiry(position->entry, load_header(position->entry)) > now;
		unpin_entry(position);
	}
	return LOOKUP_FOUND;
}

static int sum_tables(const struct ralloc_hashmap *map, bool include_expired,
		      struct ralloc_hashmap_stats *stats)
{
	struct context context;
	int64_t now;

	if (!init_context(&context, map))
		return -1;
	now = include_expired ? INT64_MIN : get_time_ms(map);
	for (size_t shard = 0; shard <= map->shard_mask; shard++) {
		enum lookup_result result = LOOKUP_ABSENT;
		struct position position;
		uint64_t count = 0;

		if (pin_table(context, shard, &position))
			return -1;
		if (position.table) {
			result = count_entries(context, &position, now, &count);
			stats->index_bytes += position.table->size;
		}
		release_pin(position.table_pin);
		if (result == LOOKUP_ERROR)
			return -1;
		stats->entries += count;
	}
	return 0;
}

ssize_t ralloc_hashmap_count(struct ralloc_hashmap *map)
{
	struct ralloc_hashmap_stats stats = {};

	return sum_tables(map, false, &stats) ?: (ssize_t)stats.entries;
}

int ralloc_hashmap_get_stats(struct ralloc_hashmap *map, struct ralloc_hashmap_stats *stats)
{
	const struct map_header *header = map->header;

	*stats = (struct ralloc_hashmap_stats) {
		.bytes = get_map_bytes(map),
		.limit = header->limit,
		.evictions = load(header->evictions),
		.expirations = load(header->expirations),
		.flags = header->flags,
	};
	return sum_tables(map, true, stats);
}
