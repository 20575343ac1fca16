// SPDX-License-Identifier: MIT
/* Creating and opening hash maps. */
#include <stdlib.h>
#include <sys/random.h>

#include "hashmap_index.h"

/* A map has at least so many segments, unless they have the least size. */
#define MIN_SEGMENT_COUNT	256
#define MAX_SEGMENT_SIZE	(128 << 10)
/* Directory slots for the segments that a map creates while it is small. */
#define SMALL_SEGMENT_COUNT	128
#define SEGMENTS_PER_LANE	64
/* The limit is at least this many bytes times the square of the number of shards. */
#define SHARD_SCALE		4096
#define MAX_SHARDS		8192
/* Segments leave one part in this many of the limit for tables to grow into. */
#define TABLE_MARGIN_DIVISOR	64
/* By default a map leaves one part in this many of the heap, and some segments. */
#define HEAP_MARGIN_DIVISOR	32
#define HEAP_MARGIN_SEGMENTS	4

static_assert(MAX_SHARDS <= ENTRY_PENDING && MAX_SEGMENT_SIZE / MIN_SEGMENT_ENTRIES <= UINT16_MAX);

static uint32_t select_segment_size(uint64_t limit)
{
	uint32_t size = MIN_SEGMENT_SIZE;

	while (size < MAX_SEGMENT_SIZE && 2 * size <= limit / MIN_SEGMENT_COUNT)
		size *= 2;
	return size;
}

static uint64_t get_default_limit(const struct ralloc_heap *heap)
{
	return heap->limit - heap->limit / HEAP_MARGIN_DIVISOR -
	       HEAP_MARGIN_SEGMENTS * select_segment_size(heap->limit);
}

static void select_geometry(struct map_header *header, uint64_t limit)
{
	uint32_t segment_size = select_segment_size(limit), shard_count = 1, lane_count = 1;

	while (shard_count < MAX_SHARDS && 4ULL * SHARD_SCALE * shard_count * shard_count <= limit)
		shard_count *= 2;
	while (lane_count < MAX_LANES && 2 * lane_count * SEGMENTS_PER_LANE <= limit / segment_size)
		lane_count *= 2;
	header->limit = limit;
	header->segment_size = segment_size;
	header->shard_count = shard_count;
	header->lane_count = lane_count;
	header->directory_capacity =
		limit / segment_size * MIN_SEGMENT_ENTRIES + SMALL_SEGMENT_COUNT;
}

/* Returns an owned object. */
static struct map_header *create_header(struct ralloc_heap *heap,
					const struct ralloc_hashmap_options *options)
{
	struct map_header initial = { .version = LAYOUT_VERSION, .flags = options->flags }, *header;
	size_t first_chunk_slots, slots_size;

	select_geometry(&initial, options->limit ?: get_default_limit(heap));
	while (getrandom(initial.seeds, sizeof(initial.seeds), GRND_INSECURE) < 0)
		if (errno != EINTR)
			return NULL;
	first_chunk_slots = get_extra_chunk_count(&initial) ? CHUNK_SLOTS :
							      initial.directory_capacity;
	slots_size = (initial.shard_count + first_chunk_slots + get_extra_chunk_count(&initial)) *
		     sizeof(struct ralloc_slot);
	header = ioctl_alloc(heap_call, heap, sizeof(*header) + slots_size, CACHE_LINE_SIZE,
			     RALLOC_ALLOC_OWNED, NULL);
	if (!header)
		return NULL;
	initial.counters.bytes = ralloc_usable_size(heap, header);
	*header = initial;
	memset(header->slots, 0, slots_size);
	return header;
}

/* Give @header the name, or find the map that has it if @header is NULL. */
static int bind_name(struct ralloc_hashmap *map, const char *name, struct map_header *header)
{
	struct ralloc_ioc_hashmap arg = {
		IOC_HEAD(arg, 0, 0),
		.name = (uintptr_t)(name ?: ""),
		.header = (uintptr_t)header,
	};

	if (heap_call(map->heap, RALLOC_IOC_HASHMAP, &arg.head))
		return errno == ENOTTY ? fail(EPROTO) : -1;
	map->header = (struct map_header *)(uintptr_t)arg.header;
	return 0;
}

static int find_or_create(struct ralloc_hashmap *map, const char *name, int oflags,
			  const struct ralloc_hashmap_options *options)
{
	struct map_header *header;

	if (!bind_name(map, name, NULL))
		return (oflags & O_CREAT) && (oflags & O_EXCL) ? fail(EEXIST) : 0;
	if (errno != ENOENT || !(oflags & O_CREAT))
		return -1;
	header = create_header(map->heap, options);
	if (!header)
		return -1;
	if (!bind_name(map, name, header))
		return 0;
	ralloc_hashmap_free(map, header);
	return errno == EEXIST && !(oflags & O_EXCL) ? bind_name(map, name, NULL) : -1;
}

static int check_arguments(const struct ralloc_heap *heap, int oflags,
			   const struct ralloc_hashmap_options *options)
{
	for (size_t i = 0; i < ARRAY_SIZE(options->reserved); i++)
		if (options->reserved[i])
			return fail(EOPNOTSUPP);
	if ((oflags & ~(O_RDWR | O_CREAT | O_EXCL)) || (options->flags & ~RALLOC_HASHMAP_EVICT) ||
	    (oflags & (O_CREAT | O_EXCL)) == O_EXCL)
		return fail(EOPNOTSUPP);
	if (options->limit &&
	    (options->limit < RALLOC_HASHMAP_MIN_LIMIT || options->limit > heap->limit))
		return fail(EDOM);
	return oflags && !heap->layout.writable ? fail(EROFS) : 0;
}

static int init_handle(struct ralloc_hashmap *map, const struct ralloc_hashmap_options *options)
{
	const struct map_header *header = map->header;
	size_t segment_size = header->segment_size;

	if (header->version != LAYOUT_VERSION)
		return fail(EPROTO);
	if ((options->flags & ~header->flags) ||
	    (options->limit && options->limit != header->limit))
		return fail(EEXIST);
	map->base = map->heap->base;
	memcpy(map->seeds, header->seeds, sizeof(map->seeds));
	map->shard_mask = header->shard_count - 1;
	map->lane_mask = header->lane_count - 1;
	map->segment_mask = -segment_size;
	map->max_shared_size = segment_size / MIN_SEGMENT_ENTRIES;
	if (map->writable)
		map->max_fast_value_size = map->max_shared_size - sizeof(union entry) - 16;
	/* Cleaning adds a segment before it drops one. */
	map->segment_limit = header->limit - header->limit / TABLE_MARGIN_DIVISOR - segment_size;
	map->header_size = ralloc_usable_size(map->heap, header);
	map->min_bytes = map->header_size + RESERVE_SEGMENTS * segment_size +
			 header->shard_count * (sizeof(struct table) + 8 * MAX_UNSHRUNK_WORDS) +
			 get_extra_chunk_count(header) * CHUNK_SIZE;
	map->evict = header->flags & RALLOC_HASHMAP_EVICT;
	if (map->evict && map->heap->layout.writable)
		map->max_state = ENTRY_LIVE + MAX_FREQUENCY;
	return 0;
}

struct ralloc_hashmap *ralloc_hashmap_open(struct ralloc_heap *heap, const char *name, int oflags,
					   const struct ralloc_hashmap_options *options)
{
	static const struct ralloc_hashmap_options defaults;
	struct ralloc_hashmap *map;

	options = options ?: &defaults;
	if (check_arguments(heap, oflags, options))
		return NULL;
	map = calloc(1, sizeof(*map));
	if (!map)
		return NULL;
	map->heap = heap;
	map->writable = oflags;
	if (!find_or_create(map, name, oflags, options) && !init_handle(map, options))
		return map;
	free(map);
	return NULL;
}

void ralloc_hashmap_close(struct ralloc_hashmap *map)
{
	free(map);
}
