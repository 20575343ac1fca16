// SPDX-License-Identifier: GPL-2.0-only
/* Address space for heaps that live in processes. */
#include "process/span.h"

/* On failure too, the span must be destroyed. */
int ralloc_span_init(struct ralloc_span *span, const struct ralloc_backing *backing,
		     struct ralloc_account *account, unsigned long base, unsigned long bytes,
		     unsigned int arenas_per_node)
{
	span->account = account;
	span->size = bytes >> PAGE_SHIFT;
	span->limit = span->size;
	mutex_init(&span->lock);
	ralloc_runset_init(&span->unused, &span->map);
	if (ralloc_pagemap_init(&span->map, base, RALLOC_USER_GFP) ||
	    ralloc_heap_init(&span->heap, backing, &span->map, arenas_per_node, RALLOC_USER_GFP) ||
	    !ralloc_account_charge(account, ralloc_span_metadata(span)))
		return -ENOMEM;
	return 0;
}

/* Free the descriptors of @set, which then no longer has their addresses. */
void ralloc_span_discard_runs(struct ralloc_runset *set)
{
	struct ralloc_run *run;

	while ((run = ralloc_runset_pop(set))) {
		ralloc_run_free(run);
		cond_resched();
	}
}

/* The span's classes must have been retired. */
void ralloc_span_destroy(struct ralloc_span *span)
{
	ralloc_heap_destroy(&span->heap);
	ralloc_span_discard_runs(&span->unused);
	ralloc_pagemap_destroy(&span->map);
}

static size_t get_pagemap_size(unsigned long npages)
{
	return ALIGN(npages, RALLOC_LEAF_PAGES) * sizeof(struct ralloc_run *);
}

/* Add up to @npages more addresses to @set. The caller holds the lock. */
int ralloc_span_extend(struct ralloc_span *span, struct ralloc_runset *set, unsigned long npages)
{
	struct ralloc_run *run = NULL;
	size_t bytes;

	npages = min(npages, span->size - span->extent);
	bytes = get_pagemap_size(span->extent + npages) - get_pagemap_size(span->extent);
	if (!npages || !ralloc_account_charge(span->account, bytes))
		return -ENOMEM;
	if (!ralloc_pagemap_cover(&span->map, span->extent + npages, RALLOC_USER_GFP))
		run = ralloc_run_alloc(RALLOC_USER_GFP);
	if (!run) {
		ralloc_account_uncharge(span->account, bytes);
		return -ENOMEM;
	}

	run->addr = span->map.base + (span->extent << PAGE_SHIFT);
	run->npages = npages;
	run->zeroed = true;
	ralloc_runset_put(set, run);
	WRITE_ONCE(span->extent, span->extent + npages);
	return 0;
}

static bool take_locked(struct ralloc_span *span, struct ralloc_run *run, unsigned long npages,
			unsigned long align, struct ralloc_run **spare, bool extend)
{
	if (npages > span->limit - (span->extent - span->unused.npages))
		return false;
	do {
		if (ralloc_runset_take(&span->unused, run, npages, align, spare))
			return true;
	} while (extend && !ralloc_span_extend(span, &span->unused,
					       max(npages + align, RALLOC_LEAF_PAGES / 8)));

	/* Without @extend, the caller can still add addresses. */
	return extend && ralloc_runset_promote_fit(&span->unused, npages, align) &&
	       ralloc_runset_take(&span->unused, run, npages, align, spare);
}

/* Describe unused addresses in @run, offering more if need be and @extend allows. */
int ralloc_span_take(struct ralloc_span *span, struct ralloc_run *run, unsigned long npages,
		     unsigned long align, bool extend)
{
	struct ralloc_run *spare = NULL;
	bool found;

	if (align > 1) {
		spare = ralloc_run_alloc(RALLOC_USER_GFP);
		if (!spare)
			return -ENOMEM;
	}

	mutex_lock(&span->lock);
	found = take_locked(span, run, npages, align, &spare, extend);
	mutex_unlock(&span->lock);

	ralloc_run_free(spare);
	return found ? 0 : -ENOMEM;
}

/* Take back @run's addresses, and its descriptor. */
void ralloc_span_put(struct ralloc_span *span, struct ralloc_run *run)
{
	guard(mutex)(&span->lock);
	ralloc_runset_put(&span->unused, run);
}

unsigned long ralloc_span_metadata(struct ralloc_span *span)
{
	return span->heap.nr_arenas * sizeof(struct ralloc_arena) +
	       get_pagemap_size(READ_ONCE(span->extent));
}

bool ralloc_span_valid(struct ralloc_span *span)
{
	if (!ralloc_heap_valid(&span->heap))
		return false;
	guard(mutex)(&span->lock);
	return ralloc_runset_valid(&span->unused) && span->unused.npages <= span->extent &&
	       span->extent <= span->size;
}
