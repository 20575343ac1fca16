/* SPDX-License-Identifier: MIT */
/*
 * A hash map's handle, and the pins that protect its tables and segments. Each of these
 * files calls only those before it: hashmap_memory.c, hashmap_index.c, hashmap_log.c,
 * hashmap_clean.c, hashmap_space.c, and the ones with the public functions.
 */
#ifndef RALLOC_SHARED_HASHMAP_H
#define RALLOC_SHARED_HASHMAP_H

#include <time.h>

#include "hashmap_key.h"
#include "hashmap_layout.h"
#include "heap.h"

#define compare_and_swap(field, old, new) __sync_bool_compare_and_swap(&(field), old, new)
#define add_atomic(field, delta) __atomic_fetch_add(&(field), delta, __ATOMIC_SEQ_CST)

#define MIN_SEGMENT_SIZE	4096
/* An entry of more than one part in this many of the segment size gets a dedicated segment. */
#define MIN_SEGMENT_ENTRIES	4
/* Cleaning one segment needs at most one new segment and, usually, one new table. */
#define RESERVE_SEGMENTS	2

/* Constant once it is open. */
struct ralloc_hashmap {
	struct map_header *header;
	struct ralloc_heap *heap;
	uintptr_t base;			/* of the heap */
	uint64_t seeds[2];
	size_t shard_mask, lane_mask;
	uintptr_t segment_mask;
	size_t max_shared_size;		/* of an entry that shares its segment */
	uint64_t segment_limit;		/* on the map's bytes, for adding a segment */
	size_t header_size;
	size_t min_bytes;		/* the most that eviction cannot free */
	/* A get raises states below this. It is zero if the map does not record hits. */
	uint16_t max_state;
	uint16_t max_fast_value_size;	/* exclusive; zero if the handle is read-only */
	bool writable, evict;
};

/* A call's pins, by what they protect. */
enum pin_role { PIN_TABLE, PIN_SEGMENT, PIN_HEAD, PIN_ROLE_COUNT };

/* One call in progress. */
struct context {
	const struct ralloc_hashmap *map;
	__u64 *pins;	/* for each role, the pin that this thread tries first */
};

/* The pins that a thread tries first fill one cache line. */
#define PINS_PER_THREAD	8

[[gnu::tls_model("initial-exec"), gnu::visibility("hidden")]]
extern thread_local unsigned int ralloc_hashmap_pin_index;

/* hashmap_memory.c */
__u64 *ralloc_hashmap_cover_pins(const struct ralloc_hashmap *map);
__u64 *ralloc_hashmap_claim_any_pin(const struct ralloc_hashmap *map, uint64_t address);
void *ralloc_hashmap_alloc(const struct ralloc_hashmap *map, size_t size, size_t align, bool zero);
void *ralloc_hashmap_alloc_from_reserve(struct context context, size_t size, size_t align);
void ralloc_hashmap_free(const struct ralloc_hashmap *map, void *object);
int ralloc_hashmap_exchange(const struct ralloc_hashmap *map, struct ralloc_slot *slot, void *old,
			    void *object);
size_t ralloc_hashmap_get_reserve_deficit(const struct ralloc_hashmap *map, size_t segment_size);
int ralloc_hashmap_fill_reserve(struct context context, size_t segment_size);
bool ralloc_hashmap_free_reserve(struct context context);

/* NULL in a forked child that has not joined the heap yet. */
static __always_inline struct ralloc_control *get_control(const struct ralloc_hashmap *map)
{
	return (struct ralloc_control *)__atomic_load_n(&map->heap->self.joined, __ATOMIC_ACQUIRE);
}

/* Fails only in a forked child that cannot join the heap. */
static __always_inline bool init_context(struct context *context, const struct ralloc_hashmap *map)
{
	struct ralloc_control *control = get_control(map);
	unsigned int index = ralloc_hashmap_pin_index;

	context->map = map;
	if (likely(control && index + PIN_ROLE_COUNT <= load_relaxed(control->nr_pins))) {
		context->pins = &control->pins[index];
		return true;
	}
	context->pins = ralloc_hashmap_cover_pins(map);
	return context->pins;
}

/* Store @object in a free pin, with a full barrier. Returns the pin, or NULL. */
static __always_inline __u64 *claim_pin(struct context context, enum pin_role role, void *object)
{
	if (likely(compare_and_swap(context.pins[role], 0, (uintptr_t)object)))
		return &context.pins[role];
	return ralloc_hashmap_claim_any_pin(context.map, (uintptr_t)object);
}

static __always_inline void release_pin(__u64 *pin)
{
	__atomic_store_n(pin, 0, __ATOMIC_RELEASE);
}

static __always_inline void *load_slot(const struct ralloc_slot *slot)
{
	return (void *)(uintptr_t)load(slot->address);
}

/*
 * Pin the object in @slot and return it. If it returns NULL, the slot is empty and *@pin is
 * still safe to release, or else *@pin is NULL and errno is set.
 */
static __always_inline void *pin_slot(struct context context, enum pin_role role,
				      const struct ralloc_slot *slot, __u64 **pin)
{
	static __u64 unused_pin;
	void *object;

	while (likely(object = load_slot(slot))) {
		*pin = claim_pin(context, role, object);
		if (unlikely(!*pin))
			return NULL;
		if (likely(load_slot(slot) == object))
			return object;
		release_pin(*pin);
	}
	*pin = &unused_pin;
	return NULL;
}

static inline uint64_t get_map_bytes(const struct ralloc_hashmap *map)
{
	return load(map->header->counters.bytes);
}

/* @generation is that of a table or a segment. */
static __always_inline bool is_current(const struct ralloc_hashmap *map, uint64_t generation)
{
	return generation == load(map->header->generation);
}

/* Expiry times are those of the initial time namespace. The caller has joined the heap. */
static inline int64_t read_clock_ns(const struct ralloc_hashmap *map, clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec - get_control(map)->clock_offset_ns;
}

/* The coarse clock needs no system call, whatever the clock source, and is never ahead. */
static inline int64_t get_time_ms(const struct ralloc_hashmap *map)
{
	return read_clock_ns(map, CLOCK_MONOTONIC_COARSE) / 1000000;
}

static __always_inline bool is_expired(const struct ralloc_hashmap *map, union entry *entry,
				       union entry header)
{
	return unlikely(has_ttl(header)) && get_expiry(entry, header) <= get_time_ms(map);
}

static inline void lower_expiry(int64_t *min_expiry, int64_t expiry)
{
	int64_t old_expiry;

	while (expiry < (old_expiry = load(*min_expiry)))
		compare_and_swap(*min_expiry, old_expiry, expiry);
}

static inline void raise_to(uint32_t *field, uint32_t value)
{
	uint32_t old_value;

	while (value > (old_value = load(*field)))
		compare_and_swap(*field, old_value, value);
}

/* Zero, or -1 with errno. */
static __always_inline int check_key(const void *key, size_t key_size)
{
	if (unlikely(key_size > RALLOC_HASHMAP_MAX_KEY_SIZE))
		return fail(E2BIG);
	return unlikely(!key) && key_size ? fail(EFAULT) : 0;
}

#endif
