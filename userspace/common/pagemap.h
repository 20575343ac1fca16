/* SPDX-License-Identifier: MIT */
/* Finding size classes: by size, and in the page map that the module keeps. */
#ifndef RALLOC_COMMON_PAGEMAP_H
#define RALLOC_COMMON_PAGEMAP_H

#include <ralloc/classes.h>
#include <ralloc/layout.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "compiler.h"

#if defined(__x86_64__) || defined(__i386__)
#define page_shift()	12
#else
extern unsigned int ralloc_page_shift __attribute__((visibility("hidden")));
unsigned int ralloc_find_page_shift(void) __attribute__((cold, visibility("hidden")));
/* Found at first use, since malloc() may be called before any constructor. */
#define page_shift()	(load_relaxed(ralloc_page_shift) ?: ralloc_find_page_shift())
#endif

static inline size_t page_size(void)
{
	return (size_t)1 << page_shift();
}

static inline size_t round_to_pages(size_t size)
{
	return (size + page_size() - 1) & -page_size();
}

/* Make @classes a table by size, of @count entries: one more than a multiple of the quantum. */
static inline void tabulate_classes(uint8_t *classes, size_t count)
{
	classes[0] = 1;
	for (size_t size = 1; size < count; size += RALLOC_QUANTUM)
		memset(&classes[size], (int)ralloc_size_class(size), RALLOC_QUANTUM);
}

/* Whether an object of a size class starts at @ptr, and if so which of its run. */
static __always_inline bool entry_locate(const struct ralloc_map_entry *entry, const void *ptr,
					 size_t *index)
{
	uint64_t product = (uint64_t)((uint32_t)(uintptr_t)ptr - entry->start) * entry->magic;

	if (unlikely((uint32_t)product >= entry->bound))
		return false;
	*index = product >> 32;
	return true;
}

/* Likewise. Without the index, a 32-bit product will do, which saves an instruction. */
static __always_inline bool entry_has_object(const struct ralloc_map_entry *entry, const void *ptr)
{
	return ((uint32_t)(uintptr_t)ptr - entry->start) * entry->magic < entry->bound;
}

static __always_inline size_t entry_class(const struct ralloc_map_entry *entry)
{
	return (uint8_t)entry->bound;
}

static inline bool entry_is_large(const struct ralloc_map_entry *entry, const void *ptr)
{
	return !entry->bound && entry->magic && entry->start == (uint32_t)(uintptr_t)ptr;
}

static inline size_t entry_object_size(const struct ralloc_map_entry *entry)
{
	if (entry->bound)
		return ralloc_class_size(entry_class(entry));
	return (size_t)entry->magic << page_shift();
}

#endif
