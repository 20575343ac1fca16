/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_CORE_RUNSET_H
#define RALLOC_CORE_RUNSET_H

#include "core/pagemap.h"

/* Lengths are classed like object sizes: exact up to 16 pages, then eight per doubling. */
#define RALLOC_MAX_PAGES	BIT(28)
#define RALLOC_RUNSET_LISTS	209

/* A validator looks at no more runs than this under one hold of a lock. */
#define RALLOC_CHECK_RUNS	1024

/*
 * Free runs, merged with their neighbours and listed by length. A clear bit in
 * @binmap means an empty list. A set bit may be stale; the search that finds
 * the list empty clears it. The set's user provides the lock.
 */
struct ralloc_runset {
	struct ralloc_pagemap *map;
	unsigned long npages;
	DECLARE_BITMAP(binmap, RALLOC_RUNSET_LISTS);
	struct list_head lists[RALLOC_RUNSET_LISTS];
};

void ralloc_runset_init(struct ralloc_runset *set, struct ralloc_pagemap *map);
void ralloc_runset_put(struct ralloc_runset *set, struct ralloc_run *run);
bool ralloc_runset_take(struct ralloc_runset *set, struct ralloc_run *run, unsigned long npages,
			unsigned long align, struct ralloc_run **spare);
unsigned long ralloc_runset_take_at(struct ralloc_runset *set, unsigned long addr,
				    unsigned long max_count);
struct ralloc_run *ralloc_runset_take_longest(struct ralloc_runset *set, unsigned long max_count,
					      struct ralloc_run **spare);
bool ralloc_runset_promote_fit(struct ralloc_runset *set, unsigned long npages,
			       unsigned long align);
bool ralloc_runset_valid(struct ralloc_runset *set);

/* Remove one of the longest runs, whole. Returns NULL if @set is empty. */
static inline struct ralloc_run *ralloc_runset_pop(struct ralloc_runset *set)
{
	struct ralloc_run *no_spare = NULL;

	return ralloc_runset_take_longest(set, ULONG_MAX, &no_spare);
}

#endif
