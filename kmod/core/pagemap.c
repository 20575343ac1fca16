// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>
#include <linux/slab.h>

#include "core/pagemap.h"

struct ralloc_memmap ralloc_memmap __read_mostly;
EXPORT_SYMBOL_GPL(ralloc_memmap);

static_assert(offsetof(struct ralloc_page, run) == offsetof(struct page, lru));
static_assert(offsetof(struct ralloc_page, __mapping) == offsetof(struct page, mapping));
static_assert(offsetof(struct ralloc_page, home) == offsetof(struct page, private));

void __init ralloc_memmap_init(void)
{
	unsigned long pfn = ULONG_MAX;
	int node;

	for_each_node_state(node, N_MEMORY)
		pfn = min(pfn, node_start_pfn(node));
	ralloc_memmap.first = pfn_to_page(pfn);
	ralloc_memmap.start = (unsigned long)page_address(ralloc_memmap.first);
}

/* Extend the memmap over pages that the heap has taken. Fails below its start. */
bool ralloc_memmap_cover(struct page *page, unsigned long npages)
{
	unsigned long size = READ_ONCE(ralloc_memmap.size), need;

	if (page < ralloc_memmap.first)
		return false;
	need = (page - ralloc_memmap.first + npages) << PAGE_SHIFT;
	while (size < need && !try_cmpxchg(&ralloc_memmap.size, &size, need))
		;
	return true;
}

static struct ralloc_directory *directory_alloc(unsigned long capacity, gfp_t gfp)
{
	struct ralloc_directory *dir = kvzalloc(struct_size(dir, leaves, capacity), gfp);

	if (dir)
		dir->capacity = capacity;
	return dir;
}

int ralloc_pagemap_init(struct ralloc_pagemap *map, unsigned long base, gfp_t gfp)
{
	struct ralloc_directory *dir = directory_alloc(4, gfp);

	map->base = base;
	RCU_INIT_POINTER(map->dir, dir);
	return dir ? 0 : -ENOMEM;
}

/* Make the table hold its first @npages entries. The caller serialises calls. */
int ralloc_pagemap_cover(struct ralloc_pagemap *map, unsigned long npages, gfp_t gfp)
{
	struct ralloc_directory *dir = rcu_dereference_protected(map->dir, true);
	unsigned long leaves = DIV_ROUND_UP(npages, RALLOC_LEAF_PAGES);

	if (leaves > dir->capacity) {
		struct ralloc_directory *old = dir;

		dir = directory_alloc(2 * leaves, gfp);
		if (!dir)
			return -ENOMEM;
		dir->npages = old->npages;
		memcpy(dir->leaves, old->leaves, flex_array_size(old, leaves, old->capacity));
		rcu_assign_pointer(map->dir, dir);
		kvfree_rcu(old, rcu);
	}

	for (unsigned long i = dir->npages / RALLOC_LEAF_PAGES; i < leaves; i++) {
		dir->leaves[i] = kvcalloc(RALLOC_LEAF_PAGES, sizeof(struct ralloc_run *), gfp);
		if (!dir->leaves[i])
			return -ENOMEM;
		/* Publishes the leaf to ralloc_pagemap_get(). */
		smp_store_release(&dir->npages, (i + 1) * RALLOC_LEAF_PAGES);
		cond_resched();
	}
	return 0;
}

void ralloc_pagemap_destroy(struct ralloc_pagemap *map)
{
	struct ralloc_directory *dir = rcu_dereference_protected(map->dir, true);

	for (unsigned long i = 0; dir && i < dir->npages / RALLOC_LEAF_PAGES; i++) {
		kvfree(dir->leaves[i]);
		cond_resched();
	}
	kvfree(dir);
}

/* The caller owns the pages, and the table covers them. */
void ralloc_pagemap_set(struct ralloc_pagemap *map, unsigned long addr, unsigned long npages,
			struct ralloc_run *run, const void *key)
{
	struct ralloc_directory *dir;
	unsigned long index;

	if (!map) {
		for (; npages--; addr += PAGE_SIZE) {
			struct ralloc_page *page = ralloc_memmap_page(addr);

			WRITE_ONCE(page->run, run);
			WRITE_ONCE(page->key, key);
		}
		return;
	}

	rcu_read_lock();
	dir = rcu_dereference(map->dir);
	for (index = (addr - map->base) >> PAGE_SHIFT; npages--; index++)
		WRITE_ONCE(dir->leaves[index / RALLOC_LEAF_PAGES][index % RALLOC_LEAF_PAGES], run);
	rcu_read_unlock();
}
