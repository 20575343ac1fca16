// SPDX-License-Identifier: MIT
/*
 * What follows a failed sequence: another try, and then a refill or a flush.
 *
 * A task that cannot use its CPU's stacks would need a request for each call. That is one
 * without rseq, or one that may be a child on its parent's TLS. All such tasks share a few
 * atomic slots for each small class instead, which are refilled and flushed in batches.
 */
#include "cache.h"
#include "heap.h"
#include "vfork.h"

#define SHARED_CLASSES		73
#define MAX_SHARED_SLOTS	32
#define MAX_SHARED_BYTES	((size_t)64 << 10)

static void *shared_slots[SHARED_CLASSES][MAX_SHARED_SLOTS];
static bool is_shared_cache_used;

static bool can_use_stacks(void)
{
	const struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);

	if (unlikely(is_tls_shared))
		try_end_tls_sharing();
	return !is_tls_shared && (int32_t)load_relaxed(area->cpu_id) >= 0;
}

/* Zero for a class whose objects are too large to keep there. */
static size_t count_shared_slots(size_t class)
{
	size_t count = class < SHARED_CLASSES ? MAX_SHARED_BYTES / ralloc_class_size(class) : 0;

	return count < MAX_SHARED_SLOTS ? count : MAX_SHARED_SLOTS;
}

static void *take_slot(void **slot)
{
	return load_relaxed(*slot) ? __atomic_exchange_n(slot, NULL, __ATOMIC_ACQUIRE) : NULL;
}

static void *pop_shared(size_t class)
{
	void *obj = NULL;

	for (size_t i = 0, count = count_shared_slots(class); i < count && !obj; i++)
		obj = take_slot(&shared_slots[class][i]);
	return obj;
}

static bool push_shared(size_t class, void *obj)
{
	if (!load_relaxed(is_shared_cache_used))
		store_relaxed(is_shared_cache_used, true);
	for (size_t i = 0, count = count_shared_slots(class); i < count; i++) {
		void *empty = NULL;

		if (!load_relaxed(shared_slots[class][i]) &&
		    __atomic_compare_exchange_n(&shared_slots[class][i], &empty, obj, false,
						__ATOMIC_RELEASE, __ATOMIC_RELAXED))
			return true;
	}
	return false;
}

static void flush_shared(size_t class)
{
	void *objects[MAX_SHARED_SLOTS];
	size_t count = 0;

	for (size_t i = 0; i < MAX_SHARED_SLOTS; i++) {
		objects[count] = take_slot(&shared_slots[class][i]);
		count += !!objects[count];
	}
	if (count)
		heap_free_batch(objects, count);
}

/* Returns NULL if there is no cached object. */
void *cache_pop(size_t class)
{
	struct stacks stacks = stacks_at(heap.member_vma);
	void *obj;

	if (unlikely(!can_use_stacks()))
		return pop_shared(class);
	return stack_pop_deep(&stacks, class, &obj) ? obj : NULL;
}

/* Returns one object, or NULL for lack of memory. */
void *cache_refill(size_t class)
{
	void *objects[MAX_SHARED_SLOTS];
	size_t count;

	if (likely(can_use_stacks()) || class >= SHARED_CLASSES)
		return heap_refill(class);
	count = heap_alloc_batch(ralloc_class_size(class), objects, count_shared_slots(class));
	while (count > 1)
		cache_push(objects[--count]);
	return count ? objects[0] : heap_refill(class);
}

void cache_push(void *ptr)
{
	struct stacks stacks = stacks_at(heap.member_vma);
	size_t class = entry_class(get_map_entry(ptr));

	if (likely(can_use_stacks())) {
		if (stack_push(&stacks, class, ptr))
			return;
	} else if (class < SHARED_CLASSES) {
		while (!push_shared(class, ptr))
			flush_shared(class);
		return;
	}
	heap_flush(class, ptr);
}

/* Whether the shared slots have @ptr. The module searches the stacks. */
bool cache_holds(const void *ptr)
{
	size_t class = entry_class(get_map_entry(ptr));

	for (size_t i = 0; class < SHARED_CLASSES && i < MAX_SHARED_SLOTS; i++)
		if (load_relaxed(shared_slots[class][i]) == ptr)
			return true;
	return false;
}

/* Give the module what the shared slots have. */
void cache_drain(void)
{
	if (!load_relaxed(is_shared_cache_used))
		return;
	store_relaxed(is_shared_cache_used, false);
	for (size_t class = 1; class < SHARED_CLASSES; class++)
		flush_shared(class);
}
