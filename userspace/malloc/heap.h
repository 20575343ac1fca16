/* SPDX-License-Identifier: MIT */
/*
 * The process's private heap. Memory comes from three sources: the heap, for
 * nearly everything; mappings of their own, for huge blocks; and libc's malloc,
 * if there is no heap. A pointer's address tells which.
 */
#ifndef RALLOC_MALLOC_HEAP_H
#define RALLOC_MALLOC_HEAP_H

#include <ralloc/private.h>

#include "common/pagemap.h"
#include "common/stacks.h"
#include "system.h"

/* Sizes below this find their class in a table. */
#define TABLE_SIZES	1025
/* Each larger object has a run to itself. */
#define MAX_SMALL_SIZE	((size_t)32 << 10)

struct heap {
	/* The gates of the fast paths. They are zero until there is a heap; see options.h. */
	size_t table_sizes;
	size_t max_fast_size;
	size_t fast_extent;

	uintptr_t base;
	const struct ralloc_map_entry *map;
	struct stacks stacks;
	/*
	 * A free object starts with this, and allocation clears it. A free that
	 * finds it there asks the module whether the object is free already.
	 */
	uintptr_t cookie;
	uint8_t classes[TABLE_SIZES];

	size_t max_cached;	/* zero until there is a heap */
	size_t extent;
	uintptr_t member_vma;
};

extern struct heap heap __attribute__((visibility("hidden")));

static __always_inline const struct ralloc_map_entry *get_map_entry(const void *ptr)
{
	return &heap.map[((uintptr_t)ptr - heap.base) >> page_shift()];
}

/* These leave errno alone. Those that return int give zero or an errno value. */
bool heap_start(void);
void heap_apply_options(void);
bool heap_contains(const void *ptr);
unsigned int heap_get_status(void);
void *heap_refill(size_t class);
void heap_flush(size_t class, void *ptr);
size_t heap_alloc_batch(size_t size, void **objects, size_t count);
void heap_free_batch(void **objects, size_t count);
void *heap_alloc(size_t size, size_t align, bool *zeroed);
int heap_free(const void *ptr, uint32_t flags);
int heap_resize(const void *ptr, size_t size);
int heap_zero(const void *ptr);
int heap_note_mapping(void *start, size_t old_size, size_t new_size, bool *dense);
bool heap_release(void);
bool heap_trim(void);
struct ralloc_ioc_stats heap_get_stats(void);

#endif
