// SPDX-License-Identifier: MIT
/*
 * Finding an open heap by address, in constant time.
 *
 * A heap of up to 2^order bytes is hashed by its order and by base >> order. For an
 * address within it, address >> order is that value or one more. So a lookup searches
 * two buckets for each order in use.
 */
#include <pthread.h>

#include "directory.h"

#define BUCKET_BITS	12

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned long used_orders;	/* bit n: some heap has had a size of order n */
static struct directory_entry *buckets[1 << BUCKET_BITS];
[[gnu::tls_model("initial-exec")]] static thread_local struct directory_entry *recent;

void ralloc_directory_lock(void)
{
	pthread_mutex_lock(&lock);
}

void ralloc_directory_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

[[gnu::constructor]] static void register_fork_handlers(void)
{
	pthread_atfork(ralloc_directory_lock, ralloc_directory_unlock, ralloc_directory_unlock);
}

static struct directory_entry **get_bucket(uintptr_t index, unsigned int order)
{
	uint64_t hash = ((uint64_t)index << 6 | order) * 0x9e3779b97f4a7c15;

	return &buckets[hash >> (64 - BUCKET_BITS)];
}

/*
 * Find a free entry for a heap of @size bytes at @base. If the bucket has none, this
 * adds *@new_entry to it and clears that pointer. Call with the lock held.
 */
struct directory_entry *ralloc_directory_get_free_entry(uintptr_t base, size_t size,
							struct directory_entry **new_entry)
{
	/* Two indexes of the highest order cover a whole 32-bit address space. */
	unsigned int order = 64 - __builtin_clzll(size > SIZE_MAX / 2 ? SIZE_MAX / 2 : size - 1);
	struct directory_entry **bucket = get_bucket(base >> order, order), *entry;

	store(used_orders, used_orders | 1UL << order);
	for (entry = *bucket; entry; entry = entry->next)
		if (!entry->size)
			return entry;

	entry = *new_entry;
	*new_entry = NULL;
	entry->next = *bucket;
	store(*bucket, entry);
	return entry;
}

/* Add a primary handle, or remove one if @heap is NULL. Call with the lock held. */
void ralloc_directory_set_handle(struct directory_entry *entry, bool writable,
				 struct ralloc_heap *heap)
{
	entry->handles[writable] = heap;
	heap = entry->handles[true] ?: entry->handles[false];
	if (!heap) {
		store(entry->size, 0);
		store(entry->heap, NULL);
		return;
	}
	store(entry->heap, heap);
	store(entry->base, heap->base);
	store(entry->size, heap->layout.limit);
}

/* The entry may be passing to another heap, which the second read of its base detects. */
static struct ralloc_heap *get_covering_heap(const struct directory_entry *entry, uintptr_t address)
{
	uintptr_t base = load(entry->base);
	struct ralloc_heap *heap;

	if (address - base >= load(entry->size))
		return NULL;
	heap = load(entry->heap);
	return load(entry->base) == base ? heap : NULL;
}

static struct directory_entry *search_bucket(uintptr_t index, unsigned int order, uintptr_t address)
{
	struct directory_entry *entry = load(*get_bucket(index, order));

	while (entry && !get_covering_heap(entry, address))
		entry = entry->next;
	return entry;
}

struct directory_entry *ralloc_directory_find(uintptr_t address)
{
	unsigned long orders = load(used_orders);
	struct directory_entry *entry = NULL;

	for (; orders && !entry; orders &= orders - 1) {
		unsigned int order = __builtin_ctzl(orders);

		entry = search_bucket(address >> order, order, address) ?:
			search_bucket((address >> order) - 1, order, address);
	}
	return entry;
}

static noinline struct ralloc_heap *find_heap_slow(uintptr_t address)
{
	struct directory_entry *entry = ralloc_directory_find(address);

	if (!entry)
		return fail_null(ENXIO);
	recent = entry;
	return get_covering_heap(entry, address) ?: fail_null(ENXIO);
}

struct ralloc_heap *ralloc_heap_of(const void *ptr)
{
	const struct directory_entry *entry = recent;
	struct ralloc_heap *heap = entry ? get_covering_heap(entry, (uintptr_t)ptr) : NULL;

	return heap ?: find_heap_slow((uintptr_t)ptr);
}

void *ralloc_base(const struct ralloc_heap *heap)
{
	return (void *)heap->base;
}
