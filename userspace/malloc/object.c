// SPDX-License-Identifier: MIT
/* The slow paths: choosing among the heap, huge blocks and libc. */
#include <string.h>

#include "huge.h"
#include "libc_fallback.h"
#include "object.h"
#include "options.h"

/* From this size on, calloc() asks the module whether fresh pages are better than a memset(). */
#define MIN_ZERO_REQUEST_SIZE	((size_t)128 << 10)

/* A cached object of @class, if the next one happens to be aligned. */
static void *pop_aligned(size_t class, size_t align)
{
	void *obj = cache_pop(class);

	if (!((uintptr_t)obj & (align - 1)))
		return obj;
	cache_push(obj);
	return NULL;
}

static void *alloc_from_heap(size_t size, size_t align, bool zero, bool *zeroed)
{
	size_t class = ralloc_size_class(size ?: 1);
	void *obj;

	if (size > heap.max_cached)
		return heap_alloc(size, align, zeroed);

	obj = pop_aligned(class, align ?: 1);
	/* Only a run of its own can be over-aligned, or known to be zero. */
	if (!obj && size > MAX_SMALL_SIZE && (zero || align > page_size()))
		obj = heap_alloc(ralloc_class_size(class), align, zeroed);
	else if (!obj)
		obj = align > page_size() ? heap_alloc(size, align, zeroed) : cache_refill(class);
	if (obj && !*zeroed)
		*(uintptr_t *)obj = 0;
	return obj;
}

static void *clear_object(void *obj, size_t size)
{
	int error = size < MIN_ZERO_REQUEST_SIZE ? EBUSY : heap_zero(obj);

	if (error == ENOMEM)
		return fail_null(ENOMEM);
	return error ? memset(obj, 0, size) : obj;
}

static void *perturb_object(void *obj, size_t size)
{
	unsigned char perturb = load_relaxed(options.perturb);

	return unlikely(perturb) && obj ? memset(obj, perturb ^ 0xff, size) : obj;
}

/* @align is zero, or a power of two of which @size is a multiple if it is under a page. */
void *alloc_object_slow(size_t size, size_t align, bool zero)
{
	bool zeroed = false;
	void *obj;

	if (unlikely(!heap_start()))
		return libc_alloc(size, align, zero);
	if (unlikely(size >= load_relaxed(options.mmap_threshold) || align >= HUGE_SIZE) &&
	    load_relaxed(huge_block_count) < load_relaxed(options.mmap_max)) {
		obj = huge_alloc(size, align);
		return zero ? obj : perturb_object(obj, size);
	}

	obj = size <= PTRDIFF_MAX / 2 ? alloc_from_heap(size, align, zero, &zeroed) : NULL;
	if (unlikely(!obj))
		return fail_null(ENOMEM);
	if (!zero)
		return perturb_object(obj, size);
	return zeroed ? obj : clear_object(obj, size);
}

static void free_by_request(void *ptr, uint32_t flags)
{
	int error = heap_free(ptr, flags);

	if (error)
		die_of_bad_pointer(error, ptr);
}

/* Abort unless a live object starts at @ptr, which is in the heap. */
static void validate_object(void *ptr)
{
	if (is_plain_object(ptr, &heap.extent) || entry_is_large(get_map_entry(ptr), ptr))
		return;
	if (cache_holds(ptr))
		die_of_bad_pointer(EALREADY, ptr);
	free_by_request(ptr, RALLOC_FREE_CHECK);
}

void free_object_slow(void *ptr)
{
	unsigned char perturb = load_relaxed(options.perturb);

	if (!heap_contains(ptr)) {
		if (!huge_free(ptr))
			libc_free(ptr);
		return;
	}
	validate_object(ptr);
	if (unlikely(perturb))
		memset(ptr, perturb, entry_object_size(get_map_entry(ptr)));
	if (get_map_entry(ptr)->bound)
		push_object(ptr);
	else
		free_by_request(ptr, 0);
}

size_t get_object_size_slow(void *ptr)
{
	if (!heap_contains(ptr))
		return huge_get_size(ptr) ?: libc_get_size(ptr);
	validate_object(ptr);
	return entry_object_size(get_map_entry(ptr));
}
