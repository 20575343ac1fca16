/* SPDX-License-Identifier: MIT */
/* Maps, keys and verifiable values for the tests of hash maps. */
#ifndef SELFTESTS_SHARED_HASHMAP_VALUES_H
#define SELFTESTS_SHARED_HASHMAP_VALUES_H

#include <string.h>

#include "shared/hashmap_layout.h"
#include "shared/heap_state.h"
#include "support/processes.h"

#define MAX_VALUE_SIZE	(256 * KiB)

static inline struct ralloc_heap *create_heap(size_t limit)
{
	struct ralloc_heap *heap = ralloc_open(NULL, 0, &(struct ralloc_options){ .limit = limit });

	MUST(heap);
	return heap;
}

static inline struct ralloc_hashmap *create_map(struct ralloc_heap *heap, unsigned int flags,
						size_t limit)
{
	struct ralloc_hashmap_options options = { .flags = flags, .limit = limit };
	struct ralloc_hashmap *map = ralloc_hashmap_open(heap, "map", O_CREAT, &options);

	MUST(map);
	return map;
}

/* Open "map" as a read-only member of @heap. */
static inline struct ralloc_hashmap *open_read_only(struct ralloc_heap *heap)
{
	int fd = ralloc_export(heap, O_RDONLY);
	struct ralloc_heap *reader = ralloc_import(fd);
	struct ralloc_hashmap *map = reader ? ralloc_hashmap_open(reader, "map", O_RDONLY, NULL) :
					      NULL;

	MUST(map && !close(fd));
	return map;
}

static inline struct ralloc_hashmap_stats get_map_stats(struct ralloc_hashmap *map)
{
	struct ralloc_hashmap_stats stats;

	MUST(!ralloc_hashmap_get_stats(map, &stats));
	return stats;
}

/* A handle starts with the address of the map's header. */
static inline struct map_header *get_map_header(struct ralloc_hashmap *map)
{
	return *(struct map_header **)map;
}

/* All 16-byte keys that start with this word have the same hash. */
static inline uint64_t get_collision_prefix(struct ralloc_hashmap *map)
{
	return get_map_header(map)->seeds[0];
}

/* Every byte depends on @stamp and on @size, which is at least 8. @value is aligned. */
static inline void *fill_value(void *value, size_t size, uint64_t stamp)
{
	uint64_t *words = value;

	for (size_t i = 0; i < size / 8; i++)
		words[i] = stamp + i * size;
	memset(words + size / 8, (char)stamp, size % 8);
	return value;
}

static inline bool is_valid_value(const void *value, size_t size, uint64_t stamp)
{
	const uint64_t *words = value;

	for (size_t i = 0; i < size / 8; i++)
		if (words[i] != stamp + i * size)
			return false;
	return size >= 8 && all_bytes(words + size / 8, (char)stamp, size % 8);
}

/* Give the 8-byte @key a value whose stamp is @key. */
static inline int set_number(struct ralloc_hashmap *map, uint64_t key, size_t size, int64_t ttl_ms)
{
	static uint64_t value[MAX_VALUE_SIZE / 8];

	return ralloc_hashmap_set(map, &key, sizeof(key), fill_value(value, size, key), size,
				  ttl_ms);
}

/* The size of the value that set_number() has given @key, or zero if it is absent. */
static inline size_t get_number_size(struct ralloc_hashmap *map, uint64_t key)
{
	static uint64_t value[MAX_VALUE_SIZE / 8];
	ssize_t size = ralloc_hashmap_get(map, &key, sizeof(key), value, sizeof(value));

	MUST(size < 0 ? errno == ENOENT : is_valid_value(value, size, key));
	return size < 0 ? 0 : size;
}

static inline int delete_number(struct ralloc_hashmap *map, uint64_t key)
{
	return ralloc_hashmap_delete(map, &key, sizeof(key));
}

#endif
