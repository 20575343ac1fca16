// SPDX-License-Identifier: MIT
/*
 * Allocating and freeing. A process may be killed between any two instructions
 * here, so an object carries this member's cached tag from before it is pushed
 * until after it is popped. Whatever a fast path does not like goes to the
 * module, which decides what is wrong with it.
 */
#include <stdckdint.h>
#include <string.h>

#include "heap.h"

/* Up to this size, an object that grows by a size class at a time copies little in all. */
#define MAX_EXACT_GROWTH	1024
/* The capacity that ralloc_realloc() adds is at most one part in this many of the heap. */
#define SLACK_DIVISOR		16

static void *alloc_by_ioctl(struct ralloc_heap *heap, size_t size, size_t align, bool owned,
			    bool *zeroed)
{
	return ioctl_alloc(heap_call, heap, size, align, owned ? RALLOC_ALLOC_OWNED : 0, zeroed);
}

static noinline int free_by_ioctl(struct ralloc_heap *heap, const void *ptr, uint32_t flags)
{
	return ptr ? ioctl_free(heap_call, heap, ptr, flags) : 0;
}

static noinline void *fail_corrupted(void)
{
	return fail_null(EUCLEAN);
}

/* Make @obj, which came off a stack, live. */
static __always_inline void *claim_object(struct ralloc_heap *heap, void *obj, bool owned)
{
	uint16_t *tag;

	if (unlikely(!heap_find_tag(heap, obj, heap->self.extent, &tag) ||
		     *tag != heap->self.cached_tag))
		return fail_corrupted();
	*tag = owned ? heap->self.owned_tag : RALLOC_TAG_HEAP;
	return obj;
}

static noinline void *alloc_slow(struct ralloc_heap *heap, size_t size, bool owned)
{
	size_t max_cached = gate(&heap->self.max_cached), class;
	void *obj;

	if (size - 1 >= max_cached) {
		obj = max_cached && size ? ralloc_large_cache_get(heap, size, owned) : NULL;
		return obj ?: alloc_by_ioctl(heap, size, 0, owned, NULL);
	}

	class = ralloc_size_class(size);
	if (stack_pop_deep(&heap->self.stacks, class, &obj))
		return claim_object(heap, obj, owned);
	obj = ioctl_refill(heap_call, heap, class);
	return obj ? claim_object(heap, obj, owned) : NULL;
}

static noinline void *alloc_larger(struct ralloc_heap *heap, size_t size, bool owned)
{
	void *obj;

	if (likely(size - 1 < gate(&heap->self.max_cached) &&
		   stack_pop(&heap->self.stacks, ralloc_size_class(size), &obj)))
		return claim_object(heap, obj, owned);
	return alloc_slow(heap, size, owned);
}

static __always_inline void *alloc_object(struct ralloc_heap *heap, size_t size, bool owned)
{
	void *obj;

	if (unlikely(size >= gate(&heap->self.small_end)))
		return alloc_larger(heap, size, owned);
	if (unlikely(!stack_pop(&heap->self.stacks, heap->classes[size], &obj)))
		return alloc_slow(heap, size, owned);
	return claim_object(heap, obj, owned);
}

void *ralloc_alloc(struct ralloc_heap *heap, size_t size)
{
	return alloc_object(heap, size, false);
}

void *ralloc_alloc_owned(struct ralloc_heap *heap, size_t size)
{
	return alloc_object(heap, size, true);
}

noinline int ralloc_heap_flush_stack(struct ralloc_heap *heap, void *ptr)
{
	return ioctl_flush(heap_call, heap, heap_get_class(heap, ptr), ptr);
}

static noinline int free_slow(struct ralloc_heap *heap, void *ptr)
{
	return ralloc_large_cache_put(heap, ptr) ? 0 : free_by_ioctl(heap, ptr, 0);
}

int ralloc_free(struct ralloc_heap *heap, void *ptr)
{
	uint16_t *tag;
	size_t class;

	if (unlikely(!heap_find_tag(heap, ptr, gate(&heap->self.extent), &tag)))
		return free_slow(heap, ptr);
	class = heap_get_class(heap, ptr);
	heap_mark(heap, ptr);
	if (unlikely(!heap_retag_live(heap, tag, heap->self.cached_tag)))
		return free_by_ioctl(heap, ptr, 0);
	return heap_push_cached(heap, class, ptr);
}

void *ralloc_calloc(struct ralloc_heap *heap, size_t count, size_t size)
{
	bool zeroed = false;
	void *obj;

	if (ckd_mul(&size, count, size))
		return fail_null(EOVERFLOW);
	if (size > heap->layout.max_cached)
		obj = alloc_by_ioctl(heap, size, 0, false, &zeroed);
	else
		obj = ralloc_alloc(heap, size);
	return obj && !zeroed ? memset(obj, 0, size) : obj;
}

void *ralloc_aligned_alloc(struct ralloc_heap *heap, size_t align, size_t size)
{
	if (!align || (align & (align - 1)))
		return fail_null(EDOM);
	if (align >> page_shift() > 1 || size - 1 >= heap->layout.max_cached)
		return alloc_by_ioctl(heap, size, align, false, NULL);
	/* The class of a multiple of @align is a multiple of it too. */
	return ralloc_alloc(heap, (size + align - 1) & -align);
}

/* Zero if @ptr could be freed. Otherwise errno says why not. */
int ralloc_heap_check_live(struct ralloc_heap *heap, const void *ptr)
{
	return ptr ? free_by_ioctl(heap, ptr, RALLOC_FREE_CHECK) : fail(ENXIO);
}

/* The tag of the live object at @ptr, or RALLOC_TAG_FREE. */
static uint16_t get_live_tag(struct ralloc_heap *heap, const void *ptr)
{
	uint16_t *tag = heap_any_tag(heap, ptr), value = tag ? *tag : RALLOC_TAG_FREE;

	return value & RALLOC_TAG_CACHED ? RALLOC_TAG_FREE : value;
}

/* A root, or an object that is retired, published or sent. */
static bool is_module_held(uint16_t tag)
{
	return tag >= RALLOC_TAG_MODULE && tag < RALLOC_TAG_OWNED;
}

size_t ralloc_usable_size(struct ralloc_heap *heap, const void *ptr)
{
	if (get_live_tag(heap, ptr))
		return entry_object_size(heap_entry(heap, (uintptr_t)ptr - heap->base));
	/* For errno. */
	free_by_ioctl(heap, ptr, RALLOC_FREE_CHECK);
	return 0;
}

/*
 * Allocate for an object that is resized from @old_size to @size. Its capacity grows by
 * half, so that the bytes copied stay linear in its final size. A heap that is nearly
 * full adds less, or nothing.
 */
static void *alloc_resized(struct ralloc_heap *heap, size_t old_size, size_t size, bool owned)
{
	size_t max_slack = heap->limit / SLACK_DIVISOR, slack = 0;

	if (size > old_size && old_size > MAX_EXACT_GROWTH && size - old_size < old_size / 2)
		slack = old_size / 2 - (size - old_size);
	if (slack > max_slack)
		slack = max_slack;

	for (;; slack = slack > page_size() ? slack / 4 : 0) {
		void *obj = alloc_object(heap, size + slack, owned);

		if (obj || !slack || (errno != ENOMEM && errno != EOVERFLOW))
			return obj;
	}
}

void *ralloc_realloc(struct ralloc_heap *heap, void *ptr, size_t size)
{
	size_t old_size;
	void *moved;

	if (!ptr)
		return ralloc_alloc(heap, size);
	if (!heap->layout.writable)
		return fail_null(EROFS);
	old_size = ralloc_usable_size(heap, ptr);
	if (!old_size)
		return NULL;
	if (is_module_held(get_live_tag(heap, ptr)))
		return fail_null(EALREADY);
	if (size <= old_size && (size >= old_size / 2 || old_size == RALLOC_QUANTUM))
		return ptr;

	moved = alloc_resized(heap, old_size, size, get_live_tag(heap, ptr) == heap->self.owned_tag);
	if (!moved)
		return size <= old_size ? ptr : NULL;
	memcpy(moved, ptr, size < old_size ? size : old_size);
	ralloc_free(heap, ptr);
	return moved;
}
