/* SPDX-License-Identifier: MIT */
/* The heaps that this process has open. */
#ifndef RALLOC_SHARED_DIRECTORY_H
#define RALLOC_SHARED_DIRECTORY_H

#include "heap.h"

/* One heap. An entry stays in its bucket and is never freed, so a lookup takes no lock. */
struct directory_entry {
	struct directory_entry *next;
	struct ralloc_heap *heap;	/* what ralloc_heap_of() returns */
	uintptr_t base;
	size_t size;			/* set last and cleared first; zero if the entry is free */

	/* Under the directory's lock. */
	int heap_id;
	struct ralloc_heap *handles[2];	/* the primary ones, read-only and writable */
};

/* The lock serialises opens, closes and forks. */
void ralloc_directory_lock(void);
void ralloc_directory_unlock(void);

struct directory_entry *ralloc_directory_find(uintptr_t address);
struct directory_entry *ralloc_directory_get_free_entry(uintptr_t base, size_t size,
							struct directory_entry **new_entry);
void ralloc_directory_set_handle(struct directory_entry *entry, bool writable,
				 struct ralloc_heap *heap);

#endif
