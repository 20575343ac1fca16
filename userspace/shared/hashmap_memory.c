// SPDX-License-Identifier: MIT
/*
 * A hash map's pins and heap objects. An object is owned until an exchange publishes it, and
 * the module frees it when it has been replaced and unpinned. So no kill can leak one.
 */
#include <ralloc/private.h>

#include "hashmap.h"

/* The module reads every pin up to the highest in use, so threads spread over only these. */
#define SPREAD_PINS		128
/* From this many pages, an object is a page run, which no per-CPU cache holds. */
#define MIN_RUN_PAGES		4

thread_local unsigned int ralloc_hashmap_pin_index;

/* Join the heap if need be, and have the module scan this thread's pins. */
__u64 *ralloc_hashmap_cover_pins(const struct ralloc_hashmap *map)
{
	struct ralloc_control *control = (struct ralloc_control *)heap_get_member(map->heap);
	unsigned int index = ralloc_hashmap_pin_index;

	if (!control)
		return NULL;
	raise_to(&control->nr_pins, index + PIN_ROLE_COUNT);
	return &control->pins[index];
}

/* This thread's first choice was in use, so its later calls try another cache line. */
__u64 *ralloc_hashmap_claim_any_pin(const struct ralloc_hashmap *map, uint64_t address)
{
	struct ralloc_control *control = get_control(map);
	int index = ralloc_claim_pin(control, address);

	ralloc_hashmap_pin_index = (ralloc_hashmap_pin_index + PINS_PER_THREAD) % SPREAD_PINS;
	return index < 0 ? NULL : &control->pins[index];
}

/* An owned object. With @zero, all of its usable size is zeroed. */
void *ralloc_hashmap_alloc(const struct ralloc_hashmap *map, size_t size, size_t align, bool zero)
{
	uint32_t flags = size >= MIN_RUN_PAGES * page_size() ? RALLOC_ALLOC_RUN : 0;
	bool zeroed = false;
	void *object;

	if (flags || align)
		object = ioctl_alloc(heap_call, map->heap, size, align, flags | RALLOC_ALLOC_OWNED,
				     &zeroed);
	else
		object = ralloc_alloc_owned(map->heap, size);
	if (object && zero && !zeroed)
		memset(object, 0, ralloc_usable_size(map->heap, object));
	return object;
}

/* Free an object that was never published. Preserves errno. */
void ralloc_hashmap_free(const struct ralloc_hashmap *map, void *object)
{
	int error = errno;

	ioctl_free(heap_call, map->heap, object, 0);
	errno = error;
}

static uint64_t get_object_size(const struct ralloc_hashmap *map, const void *object)
{
	return object ? ralloc_usable_size(map->heap, object) : 0;
}

/*
 * Replace @old, which the caller has pinned, by @object. Either may be NULL. The pin rules out
 * ABA, and keeps @old allocated until the exchange count has told optimistic readers.
 * Fails with ESTALE if @slot holds something else.
 */
int ralloc_hashmap_exchange(const struct ralloc_hashmap *map, struct ralloc_slot *slot, void *old,
			    void *object)
{
	struct ralloc_ioc_counted_exchange arg = {
		.exchange = {
			IOC_HEAD(arg, 0, 0),
			.slot = (uintptr_t)slot,
			.object = (uintptr_t)object,
			.old = (uintptr_t)old,
		},
		.counters = (uintptr_t)&map->header->counters,
		.bytes = get_object_size(map, object) - get_object_size(map, old),
	};

	return heap_call(map->heap, RALLOC_IOC_COUNTED_EXCHANGE, &arg.exchange.head);
}

/* An estimate of the bytes that ralloc_hashmap_fill_reserve() would add. */
size_t ralloc_hashmap_get_reserve_deficit(const struct ralloc_hashmap *map, size_t segment_size)
{
	uint64_t size = get_object_size(map, load_slot(&map->header->reserve));

	return size < RESERVE_SEGMENTS * segment_size ? RESERVE_SEGMENTS * segment_size - size : 0;
}

/* Make the reserve large enough to clean a segment of @segment_size bytes. */
int ralloc_hashmap_fill_reserve(struct context context, size_t segment_size)
{
	const struct ralloc_hashmap *map = context.map;
	size_t size = RESERVE_SEGMENTS * segment_size;
	__u64 *pin;
	void *old = pin_slot(context, PIN_SEGMENT, &map->header->reserve, &pin), *reserve;
	int result = 0;

	if (!pin)
		return -1;
	if (get_object_size(map, old) < size) {
		reserve = ralloc_hashmap_alloc(map, size, map->header->segment_size, false);
		if (!reserve)
			result = -1;
		else if (ralloc_hashmap_exchange(map, &map->header->reserve, old, reserve))
			ralloc_hashmap_free(map, reserve);
	}
	release_pin(pin);
	return result;
}

/* Returns whether there was a reserve. */
bool ralloc_hashmap_free_reserve(struct context context)
{
	struct ralloc_slot *slot = &context.map->header->reserve;
	__u64 *pin;
	void *reserve = pin_slot(context, PIN_HEAD, slot, &pin);

	if (!reserve)
		return false;
	ralloc_hashmap_exchange(context.map, slot, reserve, NULL);
	release_pin(pin);
	return true;
}

/* A zeroed, owned object for a step that reclaims memory or that other writers depend on. */
void *ralloc_hashmap_alloc_from_reserve(struct context context, size_t size, size_t align)
{
	void *object = ralloc_hashmap_alloc(context.map, size, align, true);

	if (object || errno != ENOMEM)
		return object;
	ralloc_hashmap_free_reserve(context);
	return ralloc_hashmap_alloc(context.map, size, align, true);
}
