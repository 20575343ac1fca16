// SPDX-License-Identifier: MIT
/*
 * realloc(). A block with a run to itself changes length in place where it can. Any other
 * is copied. Either way a growing block gets a little more than it asks for, so that small
 * steps are amortised.
 */
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

#include "huge.h"
#include "object.h"
#include "options.h"

/* From these sizes on, a request to the module costs less than a copy. */
#define MIN_GROW_IN_PLACE_SIZE		((size_t)128 << 10)
#define MIN_SHRINK_IN_PLACE_SIZE	((size_t)512 << 10)
/* A larger block is moved in pieces, so that it is never resident twice. */
#define MOVE_PIECE_SIZE			((size_t)16 << 20)

/*
 * In glibc, the one block that is at the top of the heap grows without copying.
 * The growth block is its counterpart: a large block, for a buffer that a thread
 * has moved several times in a row. There is one at a time.
 */
#define GROWTH_BLOCK_SIZE	((size_t)4 << 20)
#define GROWTH_MIN_SIZE		((size_t)1 << 10)
#define GROWTH_MIN_MOVES	3

static void *growth_block;
static size_t growth_block_used;

static thread_local struct {
	void *block;
	unsigned int moves;
} growing;

/* A size class adds up to an eighth to this. The result must pass is_close_fit(). */
static size_t pad_size(size_t old_size, size_t size)
{
	size_t padded_size = old_size + old_size / (old_size < MAX_SMALL_SIZE / 2 ? 4 : 8);

	return size > old_size && size < padded_size ? padded_size : size;
}

/* Whether @size, which is at most @old_size, leaves too little unused to be worth a change. */
static __always_inline bool is_close_fit(size_t old_size, size_t size)
{
	return size + RALLOC_QUANTUM > old_size / 32 * (old_size < MAX_SMALL_SIZE ? 22 : 25);
}

/* The last growth block is free if the cache returns it, or if its run has been retired. */
static void *alloc_growth_block(size_t size)
{
	void *old_block = load_relaxed(growth_block), *block;

	if (gate(&heap.max_fast_size) < GROWTH_BLOCK_SIZE)
		return NULL;
	block = alloc_object_slow(GROWTH_BLOCK_SIZE, 0, false);
	if (block && old_block && block != old_block &&
	    entry_class(get_map_entry(old_block)) == ralloc_size_class(GROWTH_BLOCK_SIZE)) {
		free_object(block);
		return NULL;
	}
	store_relaxed(growth_block, block);
	store_relaxed(growth_block_used, size);
	return block;
}

static void *alloc_to_grow(void *ptr, size_t old_size, size_t size)
{
	size_t padded_size = pad_size(old_size, size);
	void *block = NULL;

	growing.moves = growing.block == ptr ? growing.moves + 1 : 0;
	if (growing.moves >= GROWTH_MIN_MOVES && size >= GROWTH_MIN_SIZE &&
	    size <= GROWTH_BLOCK_SIZE / 4)
		block = alloc_growth_block(size);
	/* From here on mremap() moves it, whatever the threshold has adapted to. */
	else if (size >= HUGE_SIZE && !load_relaxed(options.is_threshold_fixed) &&
		 !load_relaxed(options.perturb) && heap_start())
		block = huge_alloc(padded_size, 0);
	growing.block = block ?: alloc_object(padded_size) ?: alloc_object_slow(size, 0, false);
	return growing.block;
}

/* Returns NULL if the block has to be copied. */
static void *resize_without_copy(void *ptr, size_t old_size, size_t size)
{
	size_t threshold = load_relaxed(options.mmap_threshold);

	if (heap_contains(ptr)) {
		if (size > old_size ? old_size < MIN_GROW_IN_PLACE_SIZE ||
				      (size >= threshold && load_relaxed(options.mmap_max)) :
				      size < MIN_SHRINK_IN_PLACE_SIZE)
			return NULL;
		return heap_resize(ptr, pad_size(old_size, size)) ? NULL : ptr;
	}
	if (size < (threshold < HUGE_SIZE ? threshold : HUGE_SIZE) / 2 || !huge_get_size(ptr))
		return NULL;
	return huge_resize(ptr, old_size, pad_size(old_size, size)) ?: huge_resize(ptr, old_size, size);
}

/* Copy @size bytes, and free @ptr. */
static void move_contents(char *block, char *ptr, size_t size)
{
	while (unlikely(size > 2 * MOVE_PIECE_SIZE) && heap_contains(ptr)) {
		size -= MOVE_PIECE_SIZE;
		memcpy(block + size, ptr + size, MOVE_PIECE_SIZE);
		heap_resize(ptr, size);
	}
	memcpy(block, ptr, size);
	free_object(ptr);
}

static noinline void *change_block(void *ptr, size_t old_size, size_t size)
{
	int saved_errno = errno;
	void *block = old_size > MAX_SMALL_SIZE ? resize_without_copy(ptr, old_size, size) : NULL;

	if (!block) {
		block = size > old_size ? alloc_to_grow(ptr, old_size, size) :
					  alloc_object(size) ?: ptr;
		if (unlikely(!block))
			return NULL;
		if (block != ptr)
			move_contents(block, ptr, size < old_size ? size : old_size);
	}
	errno = saved_errno;
	return block;
}

export void *realloc(void *ptr, size_t size)
{
	size_t old_size;

	if (!ptr)
		return alloc_object(size);
	if (unlikely(!size)) {
		free_object(ptr);
		return NULL;
	}

	old_size = get_object_size(ptr);
	if (size > old_size)
		return change_block(ptr, old_size, size);
	if (ptr == load_relaxed(growth_block) && size >= load_relaxed(growth_block_used)) {
		store_relaxed(growth_block_used, size);
		return ptr;
	}
	return is_close_fit(old_size, size) ? ptr : change_block(ptr, old_size, size);
}
