/* SPDX-License-Identifier: MIT */
/* The fast paths, which malloc() and operator new each have a copy of. */
#ifndef RALLOC_MALLOC_OBJECT_H
#define RALLOC_MALLOC_OBJECT_H

#include "cache.h"
#include "heap.h"

void *alloc_object_slow(size_t size, size_t align, bool zero);
void free_object_slow(void *ptr);
size_t get_object_size_slow(void *ptr);

static __always_inline bool pop_object(size_t size, void **obj)
{
	size_t class;

	if (likely(size < gate(&heap.table_sizes)))
		class = heap.classes[size];
	else if (size - 1 < gate(&heap.max_fast_size))
		class = ralloc_size_class(size);
	else
		return false;

	if (unlikely(!stack_pop(&heap.stacks, class, obj)))
		return false;
	*(uintptr_t *)*obj = 0;
	return true;
}

static __always_inline void *alloc_object(size_t size)
{
	void *obj;

	return likely(pop_object(size, &obj)) ? obj : alloc_object_slow(size, 0, false);
}

/* Whether @ptr is plainly a live object of a size class, within @extent. */
static __always_inline bool is_plain_object(const void *ptr, const size_t *extent)
{
	return (uintptr_t)ptr - heap.base < gate(extent) &&
	       entry_has_object(get_map_entry(ptr), ptr) && *(const uintptr_t *)ptr != heap.cookie;
}

static __always_inline void push_object(void *ptr)
{
	size_t class = entry_class(get_map_entry(ptr));

	*(uintptr_t *)ptr = heap.cookie;
	if (unlikely(!stack_push(&heap.stacks, class, ptr)))
		cache_push(ptr);
}

static __always_inline void free_object(void *ptr)
{
	if (likely(is_plain_object(ptr, &heap.fast_extent)))
		push_object(ptr);
	else if (ptr)
		free_object_slow(ptr);
}

static __always_inline size_t get_object_size(void *ptr)
{
	if (likely(is_plain_object(ptr, &heap.fast_extent)))
		return ralloc_class_size(entry_class(get_map_entry(ptr)));
	return get_object_size_slow(ptr);
}

#endif
