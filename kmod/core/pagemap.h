/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The page map finds the run of an address in constant time. It has an entry
 * for each page in which a region starts and for both ends of a free run. All
 * other entries are NULL.
 *
 * A heap in a process's address space has a two-level table. The kernel heap's
 * map is NULL, and its entries are in struct page. There an entry counts only
 * if it carries the expected key, since the page may be anyone's.
 */
#ifndef RALLOC_CORE_PAGEMAP_H
#define RALLOC_CORE_PAGEMAP_H

#include <linux/ralloc_types.h>
#include <linux/rcupdate.h>

#include "core/run.h"

#define RALLOC_LEAF_PAGES	2048UL

struct ralloc_directory {
	struct rcu_head rcu;
	unsigned long capacity;		/* in leaves */
	unsigned long npages;		/* covered so far; only grows */
	struct ralloc_run **leaves[];
};

struct ralloc_pagemap {
	unsigned long base;
	struct ralloc_directory __rcu *dir;
};

int ralloc_pagemap_init(struct ralloc_pagemap *map, unsigned long base, gfp_t gfp);
int ralloc_pagemap_cover(struct ralloc_pagemap *map, unsigned long npages, gfp_t gfp);
void ralloc_pagemap_destroy(struct ralloc_pagemap *map);
void ralloc_pagemap_set(struct ralloc_pagemap *map, unsigned long addr, unsigned long npages,
			struct ralloc_run *run, const void *key);
void ralloc_memmap_init(void);
bool ralloc_memmap_cover(struct page *page, unsigned long npages);

/* Any @addr will do. Call under RCU, and see struct ralloc_run before trusting the result. */
static __always_inline struct ralloc_run *ralloc_pagemap_get(const struct ralloc_pagemap *map,
							     unsigned long addr, const void *key)
{
	struct ralloc_directory *dir;
	unsigned long index;

	if (!map) {
		struct ralloc_page *page = ralloc_memmap_page(addr);

		if (unlikely(!ralloc_memmap_has(addr) || READ_ONCE(page->key) != key))
			return NULL;
		return READ_ONCE(page->run);
	}

	dir = rcu_dereference(map->dir);
	index = (addr - map->base) >> PAGE_SHIFT;
	/* Pairs with the release in ralloc_pagemap_cover(). */
	if (unlikely(index >= smp_load_acquire(&dir->npages)))
		return NULL;
	return READ_ONCE(dir->leaves[index / RALLOC_LEAF_PAGES][index % RALLOC_LEAF_PAGES]);
}

#endif
