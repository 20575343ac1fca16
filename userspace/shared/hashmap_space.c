// SPDX-License-Identifier: MIT
/*
 * Finding memory for a hash map's writers: which segments to clean, and when. There is no
 * background thread. A writer that needs a segment first pays for a bounded sweep. At the
 * limit it reclaims garbage, then evicts if the map allows that, and otherwise fails.
 */
#include "hashmap_clean.h"

/* Below the limit, each new segment pays for examining and for cleaning so many others. */
#define SWEEP_SEGMENTS		8
#define SWEEP_CLEANINGS		2
/* At the limit, so many are searched for garbage that is cheap to reclaim. */
#define SEARCH_SEGMENTS		64
/* To spare hot entries, one call moves at most this many bytes, and this multiple of its size. */
#define MAX_MOVED_BYTES		(512 << 10)
#define MAX_MOVE_RATIO		8
/* Moving entries costs about this many times as much as aging them in place. */
#define MOVE_COST		16
/* Eviction skips a segment unless more than one part in this many is cold. */
#define MIN_COLD_DIVISOR	4
/* A larger demand is compared with the heap's free memory before it evicts. */
#define MAX_UNCHECKED_SEGMENTS	4
/* If the heap is full, one call evicts at most twice its size and so many segments. */
#define MAX_PRESSURE_SEGMENTS	16
/* A cache that has found the heap full stays so many segments smaller for so long. */
#define PRESSURE_SEGMENTS	2
#define PRESSURE_MS		1000
/* A failed search for garbage is not repeated for so long, unless an entry dies. */
#define FULL_MS			100

/* Which segments a sweep cleans. */
enum sweep_goal {
	SWEEP_SPARSE,		/* those that are at most a quarter live */
	SWEEP_HALF_EMPTY,
	SWEEP_ANY_GARBAGE,	/* also heads */
};

/* One call's need for memory. */
struct demand {
	struct context context;
	size_t size;
	size_t moved_bytes;
	uint64_t step_count;
	uint64_t initial_bytes;	/* of the map */
	int64_t min_expiry;	/* of the segments that its sweeps have kept */
	bool heap_is_full;
	bool has_evicted;
	bool exhausted;		/* the last step reclaimed nothing */
};

static struct demand create_demand(struct context context, size_t size)
{
	return (struct demand) {
		.context = context,
		.size = size,
		.initial_bytes = get_map_bytes(context.map),
		.min_expiry = NO_EXPIRY,
	};
}

static bool has_garbage(struct segment *segment)
{
	size_t offset = load(segment->tail);

	skip_entries(segment, &offset);
	return load(segment->live_bytes) < (int64_t)(offset - sizeof(*segment));
}

static bool should_compact(const struct ralloc_hashmap *map, struct segment *segment,
			   enum sweep_goal goal)
{
	if (!is_current(map, segment->generation) ||
	    (goal == SWEEP_ANY_GARBAGE && has_garbage(segment)))
		return true;
	return load(segment->live_bytes) <= segment->size / (goal == SWEEP_SPARSE ? 4 : 2) &&
	       !ralloc_hashmap_is_head(map, segment);
}

/* Returns 1 if @segment has been dropped, 0 if not, or -1. Counts down *@max_cleanings. */
static int sweep_segment(struct demand *demand, struct segment *segment, enum sweep_goal goal,
			 int64_t now, int *max_cleanings)
{
	const struct ralloc_hashmap *map = demand->context.map;
	bool compact = should_compact(map, segment, goal);
	int result = 0;

	if (!compact && load(segment->min_expiry) <= now &&
	    (goal == SWEEP_ANY_GARBAGE || !ralloc_hashmap_is_head(map, segment))) {
		result = ralloc_hashmap_clean_segment(demand->context, segment, CLEAN_EXPIRE,
						      &demand->moved_bytes);
		compact = !result && should_compact(map, segment, goal);
		*max_cleanings -= !compact;
	}
	if (!compact) {
		lower_expiry(&demand->min_expiry, load(segment->min_expiry));
		return result;
	}
	--*max_cleanings;
	return ralloc_hashmap_clean_segment(demand->context, segment, CLEAN_COMPACT,
					    &demand->moved_bytes);
}

/* Pin the segment at *@index, if any, as pin_slot() does, and advance *@index cyclically. */
static struct segment *pin_next_segment(struct context context, uint32_t *index, __u64 **pin)
{
	struct map_header *header = context.map->header;
	uint32_t current = *index < load(header->directory_length) ? *index : 0;
	struct ralloc_slot *slot = ralloc_hashmap_get_segment_slot(context.map, current);
	struct segment *segment = pin_slot(context, PIN_SEGMENT, slot, pin);

	/* A killed writer may have left the hint too high. */
	if (!segment && current < load(header->free_index))
		store(header->free_index, current);
	*index = current + 1;
	return segment;
}

/*
 * Examine up to @max_count segments. Unless @goal is SWEEP_SPARSE, stop at the first that is
 * dropped. Returns the number dropped, or -1.
 */
static int sweep_segments(struct demand *demand, enum sweep_goal goal, uint32_t max_count)
{
	struct map_header *header = demand->context.map->header;
	uint32_t index = load(header->sweep_index), length = load(header->directory_length);
	int max_cleanings = goal == SWEEP_ANY_GARBAGE ? INT32_MAX : SWEEP_CLEANINGS;
	int64_t now = get_time_ms(demand->context.map);
	int dropped_count = 0;

	for (uint32_t i = 0; i < length && max_count && max_cleanings > 0; i++) {
		__u64 *pin;
		struct segment *segment = pin_next_segment(demand->context, &index, &pin);
		int result;

		if (!pin)
			return -1;
		/* An empty slot costs less than a segment. */
		max_count -= segment || i % SWEEP_SEGMENTS == SWEEP_SEGMENTS - 1;
		store_relaxed(header->sweep_index, index);
		result = segment ? sweep_segment(demand, segment, goal, now, &max_cleanings) : 0;
		release_pin(pin);
		if (result < 0)
			return -1;
		dropped_count += result;
		if (dropped_count && goal != SWEEP_SPARSE)
			break;
	}
	return dropped_count;
}

/* New segments fill any empty slot, so the hand can meet one long before its turn. */
static bool is_young(const struct ralloc_hashmap *map, const struct segment *segment)
{
	return load(map->header->appended_bytes) - segment->birth < get_map_bytes(map) / 4 ||
	       ralloc_hashmap_is_head(map, segment);
}

/* Lower the frequencies in @segment if it is too hot to be worth cleaning, and then return true. */
static bool age_in_place(struct demand *demand, struct segment *segment)
{
	union entry *first = get_entry_at(segment, sizeof(*segment)), *entry, header;
	size_t cold_bytes = 0;

	for (entry = first; header = load_header(entry), header.word && header.word != ENTRY_END;
	     entry = get_next_entry(entry, header)) {
		if (header.state <= ENTRY_LIVE || header.state > ENTRY_LIVE + MAX_FREQUENCY)
			cold_bytes += get_entry_size(header);
		if (cold_bytes > segment->size / MIN_COLD_DIVISOR)
			return false;
	}
	for (union entry *end = entry; first < end;
	     first = get_next_entry(first, header)) {
		header = load_header(first);
		if (header.state > ENTRY_LIVE && header.state <= ENTRY_LIVE + MAX_FREQUENCY)
			set_state(first, header.state - 1);
	}
	demand->moved_bytes += (segment->dedicated ? MIN_SEGMENT_SIZE : segment->size) / MOVE_COST;
	return true;
}

/* Advance the eviction hand until it drops a segment. Returns 1, 0 if there is none, or -1. */
static int evict_segment(struct demand *demand)
{
	const struct ralloc_hashmap *map = demand->context.map;
	struct map_header *header = map->header;
	uint64_t max_moved = MAX_MOVED_BYTES + (uint64_t)MAX_MOVE_RATIO * demand->size;
	uint32_t length = load(header->directory_length), index = load(header->evict_index);
	int result = 0;

	demand->has_evicted = true;
	/* Rounds after the first include young segments, and the last one hot entries. */
	for (uint32_t i = 0; i < (MAX_FREQUENCY + 2) * length && !result; i++) {
		__u64 *pin;
		struct segment *segment = pin_next_segment(demand->context, &index, &pin);
		bool spare_hot = i < (MAX_FREQUENCY + 1) * length &&
				 demand->moved_bytes < max_moved;

		if (!pin)
			return -1;
		store_relaxed(header->evict_index, index);
		if (segment && (i >= length || !is_young(map, segment)) &&
		    !(spare_hot && age_in_place(demand, segment)))
			result = ralloc_hashmap_clean_segment(demand->context, segment,
							      spare_hot ? CLEAN_EVICT_COLD :
									  CLEAN_EVICT_ALL,
							      &demand->moved_bytes);
		release_pin(pin);
		/* Without memory for a frozen table's successor, another segment may still go. */
		if (result < 0 && errno == ENOMEM)
			result = 0;
	}
	return result;
}

/* Tell whether evicting more can satisfy @demand, given the other users of the heap. */
static bool is_worth_evicting(const struct demand *demand)
{
	const struct ralloc_hashmap *map = demand->context.map;
	uint64_t bytes = get_map_bytes(map), segment_size = map->header->segment_size;
	uint64_t max_evicted = 2 * (uint64_t)demand->size + MAX_PRESSURE_SEGMENTS * segment_size;
	struct ralloc_stats stats;

	if (demand->heap_is_full && bytes + max_evicted < demand->initial_bytes)
		return false;
	if (demand->has_evicted || demand->size <= MAX_UNCHECKED_SEGMENTS * segment_size ||
	    ralloc_get_stats(map->heap, &stats))
		return true;
	return stats.live + demand->size + map->min_bytes <= stats.limit + bytes;
}

/* Search the whole map for garbage, and remember a failure, so that ENOMEM stays cheap. */
static int collect_any_garbage(struct demand *demand, int64_t now)
{
	struct map_header *header = demand->context.map->header;
	int64_t token = -(int64_t)add_atomic(header->search_count, 1) - 1;
	int result;

	store(header->full_until, token);
	demand->min_expiry = now + FULL_MS;
	result = sweep_segments(demand, SWEEP_ANY_GARBAGE, UINT32_MAX) ?:
		 ralloc_hashmap_drop_stale_tables(demand->context);
	compare_and_swap(header->full_until, token, result ? 0 : demand->min_expiry);
	return result;
}

/* Returns a positive number if it has freed something, 0 if not, or -1. */
static int reclaim_segment(struct demand *demand)
{
	const struct ralloc_hashmap *map = demand->context.map;
	int64_t now = get_time_ms(map);
	int result;

	if (now < load(map->header->full_until))
		return 0;
	result = sweep_segments(demand, SWEEP_HALF_EMPTY, SEARCH_SEGMENTS);
	if (result > 0 || (result < 0 && errno != ENOMEM))
		return result;
	if (!map->evict)
		return collect_any_garbage(demand, now);
	result = is_worth_evicting(demand) ? evict_segment(demand) : 0;
	return result ?: ralloc_hashmap_drop_stale_tables(demand->context);
}

/*
 * Do one step towards @demand. Zero means that the caller should try again, which it does once
 * more after a step that reclaims nothing, since another writer may have.
 */
static int reclaim_step(struct demand *demand)
{
	const struct ralloc_hashmap *map = demand->context.map;
	int result;

	/* Other writers could supply garbage forever. */
	if (demand->exhausted ||
	    (!map->evict && demand->step_count++ > 2ULL * load(map->header->directory_length)))
		return fail(ENOMEM);
	result = reclaim_segment(demand);
	demand->exhausted = result <= 0;
	return result < 0 && errno != ENOMEM ? -1 : 0;
}

/*
 * An allocation has failed. A failure costs far more than evicting a segment, so a cache
 * avoids the next ones. Returns -1 if errno is not ENOMEM.
 */
static int record_full_heap(struct demand *demand)
{
	const struct ralloc_hashmap *map = demand->context.map;
	struct map_header *header = map->header;
	uint64_t bytes = get_map_bytes(map), margin = PRESSURE_SEGMENTS * header->segment_size;

	if (errno != ENOMEM)
		return -1;
	if (map->evict && !demand->heap_is_full && demand->size <= header->segment_size &&
	    bytes > map->min_bytes + 4 * margin) {
		store(header->pressure_limit, bytes - margin);
		store(header->pressure_expiry, get_time_ms(map) + PRESSURE_MS);
	}
	demand->heap_is_full = true;
	return 0;
}

/* Tell whether the map may grow by @size bytes. */
static bool is_within_limit(const struct demand *demand, size_t size)
{
	const struct ralloc_hashmap *map = demand->context.map;
	uint64_t bytes = get_map_bytes(map) + size;

	if (bytes > map->segment_limit)
		return false;
	return demand->exhausted || demand->size > map->header->segment_size ||
	       bytes <= load(map->header->pressure_limit) ||
	       load(map->header->pressure_expiry) <= get_time_ms(map);
}

/* Give the caller's lane a new head of @size bytes. Returns 1, 0 if there is no memory, or -1. */
static int try_new_head(struct demand *demand, size_t size, size_t entry_size)
{
	const struct ralloc_hashmap *map = demand->context.map;
	void *object = NULL;

	if (!is_within_limit(demand, size + ralloc_hashmap_get_reserve_deficit(map, size)))
		return 0;
	if (!ralloc_hashmap_fill_reserve(demand->context, size))
		object = ralloc_hashmap_alloc(map, size, map->header->segment_size, true);
	if (object && !ralloc_hashmap_add_head(demand->context, object, entry_size))
		return 1;
	return record_full_heap(demand);
}

/* Make room for an entry of @entry_size bytes in the caller's lane. */
int ralloc_hashmap_extend_log(struct context context, size_t entry_size)
{
	const struct ralloc_hashmap *map = context.map;
	size_t size = ralloc_hashmap_select_segment_size(map, entry_size);
	struct demand demand = create_demand(context, size);

	if (sweep_segments(&demand, SWEEP_SPARSE, SWEEP_SEGMENTS) < 0 && errno != ENOMEM)
		return -1;
	while (!ralloc_hashmap_has_room(context, entry_size)) {
		int result;

		while (demand.exhausted && size > MIN_SEGMENT_SIZE &&
		       size / 2 > sizeof(struct segment) + entry_size)
			size /= 2;
		result = try_new_head(&demand, size, entry_size);
		if (result)
			return result < 0 ? -1 : 0;
		if ((!map->evict || demand.exhausted) &&
		    ralloc_hashmap_share_head(context, entry_size))
			break;
		if (reclaim_step(&demand))
			return -1;
	}
	return 0;
}

/* An owned object of @size bytes, for a dedicated segment. */
void *ralloc_hashmap_alloc_dedicated(struct context context, size_t size)
{
	const struct ralloc_hashmap *map = context.map;
	struct demand demand = create_demand(context, size);

	if (size + map->min_bytes > map->segment_limit)
		return fail_null(ENOMEM);
	if (sweep_segments(&demand, SWEEP_SPARSE, SWEEP_SEGMENTS) < 0 && errno != ENOMEM)
		return NULL;
	do {
		if (is_within_limit(&demand, size)) {
			void *object = ralloc_hashmap_alloc(map, size, 0, false);

			if (object)
				return object;
			if (record_full_heap(&demand))
				return NULL;
		}
	} while (!reclaim_step(&demand));
	return NULL;
}

/* Replace @position->table, which is missing, full or frozen, and is no longer pinned. */
int ralloc_hashmap_extend_table(struct context context, const struct position *position)
{
	struct demand demand = create_demand(context, 0);

	do {
		size_t missing_bytes = 0;

		if (!ralloc_hashmap_rebuild_table(context, position, &missing_bytes))
			return 0;
		if (!missing_bytes && record_full_heap(&demand))
			return -1;
	} while (!reclaim_step(&demand));
	return -1;
}

/* Free all that the map held before it was last cleared. */
int ralloc_hashmap_drop_stale_objects(struct context context)
{
	const struct ralloc_hashmap *map = context.map;
	uint32_t length = load(map->header->directory_length);
	bool is_empty = true;

	if (ralloc_hashmap_drop_stale_tables(context) < 0)
		return -1;
	for (uint32_t index = 0; index < length;) {
		__u64 *pin;
		struct segment *segment = pin_next_segment(context, &index, &pin);

		if (!pin)
			return -1;
		if (segment && is_current(map, segment->generation))
			is_empty = false;
		else if (segment)
			ralloc_hashmap_drop_segment(map, segment);
		release_pin(pin);
	}
	if (is_empty)
		ralloc_hashmap_free_reserve(context);
	return 0;
}
