/* SPDX-License-Identifier: MIT */
/*
 * A hash map's structures in the heap, which are the same for 32-bit and 64-bit members.
 * Documentation/hashmap-design.rst has the protocol.
 *
 *   header --+-- a slot per shard ------------> table: index words --+
 *            |                                                       v
 *            +-- directory: a slot per segment --> segment: entry, entry, ...
 *
 * Entries are appended to segments and never modified, except for their state. An entry is
 * live exactly while an index word refers to it, so one compare-and-swap commits a change.
 */
#ifndef RALLOC_SHARED_HASHMAP_LAYOUT_H
#define RALLOC_SHARED_HASHMAP_LAYOUT_H

#include <ralloc.h>
#include <ralloc/hashmap.h>

#define LAYOUT_VERSION	1
#define CACHE_LINE_SIZE	64
#define MAX_LANES	8
#define CHUNK_SLOTS	2048
#define CHUNK_SIZE	(CHUNK_SLOTS * sizeof(struct ralloc_slot))
#define NO_EXPIRY	INT64_MAX

/* The values of an entry's state. */
#define ENTRY_DEAD	1	/* not in the index; a dead entry may also have another state */
#define ENTRY_LIVE	2	/* plus its frequency, which get raises and eviction lowers */
#define MAX_FREQUENCY	7
#define ENTRY_END	0x4000	/* not an entry: seals its segment */
#define ENTRY_PENDING	0x8000	/* plus its shard: its writer may still commit it */

#define VALUE_HAS_TTL	0x80000000U

/* Followed by the key, the value and any expiry time in milliseconds, each padded to 8 bytes. */
union entry {
	alignas(8) uint64_t word;	/* zero in unused space */
	struct {
		uint16_t state;
		uint16_t key_size;
		uint32_t value_size;	/* with VALUE_HAS_TTL */
	};
};

/**
 * struct segment - a block of entries, followed by at least one entry header's worth of space
 * @generation: Only tables of this generation refer to its entries.
 * @live_bytes: Never more than the bytes of its live entries, whoever is killed.
 * @min_expiry: No live entry expires sooner.
 * @birth: The map's @appended_bytes when it was created.
 * @size: Of the whole object.
 * @tail: The offset of an entry header at or before the first unused one.
 * @index: In the directory.
 * @dedicated: It has one large entry. Other segments are aligned to the map's @segment_size.
 */
struct segment {
	alignas(8) uint64_t generation;
	int64_t live_bytes;
	int64_t min_expiry;
	uint64_t birth;
	uint32_t size;
	uint32_t tail;
	uint32_t index;
	uint32_t dedicated;
};

/*
 * An index word is a 24-bit tag from the key's hash, the entry's offset in the heap, and
 * three flags. It is empty until it gets a tag, which it then keeps.
 */
#define TAG_SHIFT	40
#define TAG_BITS	24
#define WORD_TAG	(~UINT64_C(0) << TAG_SHIFT)
#define WORD_OFFSET	(~WORD_TAG & ~UINT64_C(7))
#define WORD_FROZEN	UINT64_C(1)	/* the table is being replaced; the word is final */
#define WORD_COLLIDED	UINT64_C(2)	/* a later word may have this tag; never reused */
#define WORD_DEDICATED	UINT64_C(4)	/* the entry has a segment of its own */
/* The offsets of tombstones, at which no entry can be. */
#define OFFSET_DELETED	8
#define OFFSET_EVICTED	16

/* One unit of the upper half of a table's @counts. */
#define COUNT_PENDING	(UINT64_C(1) << 32)

/**
 * struct table - one shard of the index: linear probing, with no wraparound
 * @generation: The table is empty, whatever its words, unless this is the map's generation.
 * @home_count: A tag's probe starts within this many words.
 * @word_count: The last word stays empty.
 * @min_expiry: No live entry expires sooner.
 * @size: Of the whole object.
 * @max_used: An insertion replaces the table once @used_count has reached this.
 * @padding: Keeps what writers change out of the cache line that readers need.
 * @counts: The signed number of entries, which is exact if the number of insertions and
 *	removals in progress, in the upper half, is zero.
 * @used_count: Approximately the number of words that are not empty.
 * @unused: Aligns @words in 32-bit members.
 * @words: The index words.
 */
struct table {
	alignas(8) uint64_t generation;
	uint32_t home_count;
	uint32_t word_count;
	int64_t min_expiry;
	uint32_t size;
	uint32_t max_used;
	uint64_t padding[4];
	uint64_t counts;
	uint32_t used_count;
	uint32_t unused;
	uint64_t words[];
};

struct map_header {
	/* Constant. */
	uint32_t version;
	uint32_t flags;
	uint64_t limit;
	uint64_t seeds[2];
	uint32_t shard_count;		/* a power of two, as are the next two */
	uint32_t lane_count;
	uint32_t segment_size;		/* the largest, except for dedicated segments */
	uint32_t directory_capacity;

	/* These change at most once per table or segment. */
	alignas(CACHE_LINE_SIZE) struct ralloc_exchange_counters counters;
	uint64_t generation;		/* counts the calls that have cleared the map */
	/* Until this time, a search for garbage would fail. Negative during one; else zero. */
	int64_t full_until;
	uint64_t heads[MAX_LANES];	/* the directory slot that each lane appends to, or zero */
	struct ralloc_slot reserve;	/* memory to free when reclaiming finds the heap full */

	/* Statistics and hints, which a killed or stopped writer may leave stale. */
	alignas(CACHE_LINE_SIZE) uint64_t evictions;
	uint64_t expirations;
	uint64_t appended_bytes;	/* the sizes of all segments, ever */
	uint64_t search_count;		/* makes the negative values of @full_until unique */
	uint64_t pressure_limit;	/* a lower limit, since the heap was found full */
	int64_t pressure_expiry;	/* when that lapses */
	uint32_t sweep_index;		/* where the search for garbage resumes */
	uint32_t evict_index;		/* likewise for eviction */
	uint32_t free_index;		/* likewise for an empty directory slot */

	uint32_t directory_length;	/* slots past this are empty; only grows */
	/*
	 * The tables; the directory's first chunk, of up to CHUNK_SLOTS segments; and its other
	 * chunks, which are allocated on demand and never freed.
	 */
	alignas(CACHE_LINE_SIZE) struct ralloc_slot slots[];
};

static_assert(sizeof(struct segment) == 48 && sizeof(struct table) == 80);

/* The number of directory chunks that are outside @header. */
static inline size_t get_extra_chunk_count(const struct map_header *header)
{
	return (header->directory_capacity - 1) / CHUNK_SLOTS;
}

static inline size_t pad_to_word(size_t size)
{
	return (size + 7) & ~(size_t)7;
}

static inline size_t get_value_size(union entry header)
{
	return header.value_size & ~VALUE_HAS_TTL;
}

static inline bool has_ttl(union entry header)
{
	return header.value_size & VALUE_HAS_TTL;
}

static inline size_t get_entry_size(union entry header)
{
	size_t size = pad_to_word(sizeof(header) + header.key_size);

	if (__builtin_expect(has_ttl(header), false))
		return size + pad_to_word(get_value_size(header)) + sizeof(int64_t);
	return size + pad_to_word(header.value_size);
}

static inline union entry *get_next_entry(union entry *entry, union entry header)
{
	return (union entry *)((char *)entry + get_entry_size(header));
}

static inline char *get_key(union entry *entry)
{
	return (char *)(entry + 1);
}

static inline char *get_value(union entry *entry, union entry header)
{
	return get_key(entry) + pad_to_word(header.key_size);
}

static inline int64_t *get_expiry_field(union entry *entry, union entry header)
{
	return (int64_t *)(get_value(entry, header) + pad_to_word(get_value_size(header)));
}

static inline int64_t get_expiry(union entry *entry, union entry header)
{
	return has_ttl(header) ? *get_expiry_field(entry, header) : NO_EXPIRY;
}

static inline union entry load_header(const union entry *entry)
{
	return (union entry) { .word = __atomic_load_n(&entry->word, __ATOMIC_ACQUIRE) };
}

static inline void set_state(union entry *entry, uint16_t state)
{
	__atomic_store_n(&entry->state, state, __ATOMIC_RELEASE);
}

static inline union entry *get_entry_at(struct segment *segment, size_t offset)
{
	return (union entry *)((char *)segment + offset);
}

static inline bool is_empty_word(uint64_t word)
{
	return word <= WORD_FROZEN;
}

static inline bool is_live_word(uint64_t word)
{
	return (word & WORD_OFFSET) > OFFSET_EVICTED;
}

/* @hash may be another index word. */
static inline bool has_tag(uint64_t word, uint64_t hash)
{
	return !((word ^ hash) >> TAG_SHIFT);
}

/* Homes rise with tags, which gives iteration its order. */
static inline uint64_t *get_home(struct table *table, uint64_t hash)
{
	return &table->words[(hash >> TAG_SHIFT) * table->home_count >> TAG_BITS];
}

static inline int32_t get_entry_count(uint64_t counts)
{
	return (int32_t)counts;
}

static inline uint32_t get_pending_count(uint64_t counts)
{
	return (counts - get_entry_count(counts)) / COUNT_PENDING;
}

#endif
