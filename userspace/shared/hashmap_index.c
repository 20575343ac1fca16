// SPDX-License-Identifier: MIT
/*
 * Replacing one shard's table, to resize it or to drop its tombstones. A writer freezes the
 * old words, copies them to a table that it owns, and exchanges the two. Any writer that finds
 * a frozen word does all of that itself, so none waits. Readers use the frozen table meanwhile.
 */
#include "hashmap_index.h"

/* Up to this many entries, a table grows faster, because the system calls dominate its cost. */
#define SMALL_TABLE_ENTRIES	128
/* The most words past the last home, into which probes overflow. */
#define MAX_OVERFLOW_WORDS	64

static size_t get_table_size(size_t entry_count)
{
	size_t spare_count = entry_count < SMALL_TABLE_ENTRIES ? entry_count : SMALL_TABLE_ENTRIES;
	size_t word_count = 2 * (entry_count + spare_count);

	return sizeof(struct table) +
	       (word_count < MIN_TABLE_WORDS ? MIN_TABLE_WORDS : word_count) * sizeof(uint64_t);
}

static struct table *create_table(struct context context, size_t size, uint64_t generation,
				  bool use_reserve)
{
	struct table *table = use_reserve ? ralloc_hashmap_alloc_from_reserve(context, size, 0) :
					    ralloc_hashmap_alloc(context.map, size, 0, true);
	uint32_t overflow_count;

	if (!table)
		return NULL;
	table->generation = generation;
	table->size = ralloc_usable_size(context.map->heap, table);
	table->word_count = (table->size - sizeof(*table)) / sizeof(uint64_t);
	overflow_count = table->word_count / 8 + 2;
	if (overflow_count > MAX_OVERFLOW_WORDS)
		overflow_count = MAX_OVERFLOW_WORDS;
	table->home_count = table->word_count - overflow_count;
	table->max_used = table->home_count - table->home_count / 5;
	table->min_expiry = NO_EXPIRY;
	return table;
}

static void freeze_table(struct table *table)
{
	uint64_t *end = table->words + table->word_count;

	/* The last word goes last, so it tells whether all are frozen. */
	if (load(end[-1]) & WORD_FROZEN)
		return;
#pragma GCC unroll 8
	for (uint64_t *word = table->words; word < end; word++)
		__atomic_fetch_or(word, WORD_FROZEN, __ATOMIC_SEQ_CST);
}

static bool is_frozen(const struct table *table)
{
	return load(table->words[0]) & WORD_FROZEN;
}

/* Fill the unpublished @table from the frozen @old. Fails unless any key could be added too. */
static bool copy_words(struct table *table, const struct table *old)
{
	const uint64_t *from = old->words, *end = from + old->word_count;
	const uint64_t *max_word = &table->words[table->word_count - 3];
	uint32_t count = 0;

	for (; from < end; from++) {
		uint64_t value = load_relaxed(*from), *to;

		if (!is_live_word(value))
			continue;
		for (to = get_home(table, value); *to; to++)
			if (unlikely(has_tag(*to, value)))
				*to |= WORD_COLLIDED;
		if (unlikely(to > max_word))
			return false;
		*to = value & ~(WORD_FROZEN | WORD_COLLIDED);
		count++;
	}
	table->counts = count;
	table->used_count = count;
	table->min_expiry = load(old->min_expiry);
	return count < table->max_used;
}

/* The size for the successor of @old. Zero if that needs *@missing_bytes past the limit. */
static size_t select_size(const struct ralloc_hashmap *map, const struct table *old,
			  size_t *missing_bytes)
{
	int32_t count = get_entry_count(load(old->counts));
	size_t size = get_table_size(count < 0 ? 0 : count);

	if (size <= old->size || get_map_bytes(map) + size - old->size <= map->header->limit)
		return size;
	if (!missing_bytes || is_frozen(old) || count + count / 8 < (int64_t)old->max_used)
		return old->size;
	*missing_bytes = size - old->size;
	return 0;
}

static struct table *build_successor(struct context context, struct table *old,
				     size_t *missing_bytes)
{
	size_t size = select_size(context.map, old, missing_bytes);

	if (!size)
		return fail_null(ENOMEM);
	for (;;) {
		/* Memory comes first: a frozen table accepts no change until it is replaced. */
		struct table *table = create_table(context, size, old->generation, is_frozen(old));

		if (!table)
			return NULL;
		freeze_table(old);
		if (copy_words(table, old))
			return table;
		size = table->size + table->size / 4;
		ralloc_hashmap_free(context.map, table);
	}
}

/*
 * Replace @position->table, which is no longer pinned, unless another writer does. A caller
 * that can reclaim passes @missing_bytes, which is set if the map's limit causes ENOMEM.
 */
int ralloc_hashmap_rebuild_table(struct context context, const struct position *position,
				 size_t *missing_bytes)
{
	const struct ralloc_hashmap *map = context.map;
	struct ralloc_slot *slot = get_table_slot(map, position->shard);
	__u64 *pin;
	struct table *old = pin_slot(context, PIN_TABLE, slot, &pin), *table;
	uint64_t generation = load(map->header->generation);
	int result = -1;

	if (!pin)
		return -1;
	if (!old || old->generation != generation)
		table = create_table(context, get_table_size(0), generation, false);
	else if (old == position->table)
		table = build_successor(context, old, missing_bytes);
	else
		table = fail_null(ESTALE);
	if (table) {
		result = ralloc_hashmap_exchange(map, slot, old, table);
		if (result)
			ralloc_hashmap_free(map, table);
	}
	release_pin(pin);
	return result && errno != ESTALE ? -1 : 0;
}

/* Make the commit of every writer that has already pinned a table of @shard fail. */
int ralloc_hashmap_freeze_shard(struct context context, size_t shard)
{
	struct position position;

	if (pin_table(context, shard, &position))
		return -1;
	if (position.table)
		freeze_table(position.table);
	unpin_position(&position);
	return 0;
}

/* Free the tables from before the map was last cleared. Returns their number, or -1. */
int ralloc_hashmap_drop_stale_tables(struct context context)
{
	const struct ralloc_hashmap *map = context.map;
	int count = 0;

	for (size_t shard = 0; shard <= map->shard_mask; shard++) {
		__u64 *pin;
		struct table *table =
			pin_slot(context, PIN_TABLE, get_table_slot(map, shard), &pin);

		if (!pin)
			return -1;
		if (table && !is_current(map, table->generation))
			count += !ralloc_hashmap_exchange(map, get_table_slot(map, shard), table,
							  NULL);
		release_pin(pin);
	}
	return count;
}
