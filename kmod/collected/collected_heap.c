// SPDX-License-Identifier: GPL-2.0-only
/* Creating and destroying collected heaps. */
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "collected/mutator.h"
#include "collected/pacing.h"
#include "collected/pages.h"

#define DEFAULT_LIMIT		SZ_256M
#define DEFAULT_FLOOR		SZ_8M
#define DEFAULT_GROWTH		200
#define DEFAULT_TIMEOUT_MS	10000
#define DEFAULT_ROOTS		SZ_64K
/* A stale pointer looks valid again only after this many flips. */
#define STRESS_VIEWS		16

static int apply_options(struct ralloc_collected_heap *heap, const struct ralloc_ioc_gc_create *arg)
{
	u64 limit = arg->limit ?: DEFAULT_LIMIT;

	if (arg->reserved)
		return -EOPNOTSUPP;
	heap->growth = arg->growth ?: DEFAULT_GROWTH;
	if (limit < RALLOC_GC_MIN_LIMIT || limit > RALLOC_GC_MAX_LIMIT || arg->floor > limit ||
	    heap->growth < 110 || heap->growth > 10000 || arg->timeout_ms > 3600 * MSEC_PER_SEC ||
	    arg->roots > RALLOC_GC_MAX_ROOTS)
		return -EDOM;

	heap->limit = ALIGN_DOWN(limit, PAGE_SIZE);
	heap->floor = arg->floor ?: DEFAULT_FLOOR;
	heap->timeout = ms_to_ktime(arg->timeout_ms ?: DEFAULT_TIMEOUT_MS);
	heap->thread_size = PAGE_SIZE + PAGE_ALIGN(RALLOC_GC_ROOTS_OFFSET +
						   (arg->roots ?: DEFAULT_ROOTS) * sizeof(u64));
	heap->stress = arg->head.flags & RALLOC_GC_CREATE_STRESS;
	heap->views = heap->stress ? STRESS_VIEWS : 2;
	/* Twice the limit, so that large objects find room between the others. */
	heap->view_size = ALIGN(2 * limit, RALLOC_UNMAP_SIZE);
	return ralloc_va_range_is_valid(0, ralloc_collected_heap_size(heap)) ? 0 : -EDOM;
}

static void init_empty(struct ralloc_collected_heap *heap)
{
	mutex_init(&heap->lock);
	INIT_LIST_HEAD(&heap->gray_blocks.runs);
	INIT_LIST_HEAD(&heap->gray_large.runs);
	INIT_LIST_HEAD(&heap->blocks);
	INIT_LIST_HEAD(&heap->large);
	INIT_LIST_HEAD(&heap->from_blocks);
	INIT_LIST_HEAD(&heap->from_large);
	INIT_LIST_HEAD(&heap->free_blocks);
	xa_init_flags(&heap->mutators, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	init_waitqueue_head(&heap->wait);
	address_space_init_once(&heap->mapping);
	heap->mapping.a_ops = &empty_aops;

	heap->to = heap->base;
	ralloc_pacing_set_trigger(heap);
}

static int alloc_tables(struct ralloc_collected_heap *heap)
{
	unsigned long bits = heap->view_size / RALLOC_UNMAP_SIZE;

	if (!ralloc_account_charge(heap->common.account, ralloc_collected_heap_metadata(heap)))
		return -ENOMEM;
	heap->table = __vmalloc((heap->view_size >> PAGE_SHIFT) * sizeof(*heap->table),
				RALLOC_USER_GFP | __GFP_ZERO);
	heap->mapped = bitmap_zalloc(bits, RALLOC_USER_GFP);
	heap->from_mapped = bitmap_zalloc(bits, RALLOC_USER_GFP);
	return heap->table && heap->mapped && heap->from_mapped ? 0 : -ENOMEM;
}

/* Nothing maps the heap any more, so it has no mutators either. */
static void release_heap(struct ralloc_heap_entry *entry)
{
	struct ralloc_collected_heap *heap = ralloc_collected_heap_of_entry(entry);

	ralloc_named_roots_destroy(heap);
	ralloc_cpages_destroy(heap);
	xa_destroy(&heap->mutators);
	bitmap_free(heap->mapped);
	bitmap_free(heap->from_mapped);
	vfree(heap->table);
	ralloc_heap_base_destroy(&heap->common);
	kvfree(heap);
}

/* The result is open once, until ralloc_heap_base_close(). */
struct ralloc_collected_heap *ralloc_collected_heap_create(const struct ralloc_ioc_gc_create *arg)
{
	struct ralloc_collected_heap *heap = kvzalloc(sizeof(*heap), RALLOC_USER_GFP);
	int error;

	if (!heap)
		return ERR_PTR(-ENOMEM);
	error = apply_options(heap, arg) ?:
		ralloc_heap_base_init_shareable(&heap->common, &ralloc_collected_heap_inspect_ops,
						release_heap, &heap->base,
						ralloc_collected_heap_size(heap));
	if (error) {
		kvfree(heap);
		return ERR_PTR(error);
	}

	init_empty(heap);
	error = ralloc_cpages_init(heap) ?: alloc_tables(heap) ?:
		ralloc_heap_table_add(&heap->common.entry);
	if (error) {
		ralloc_heap_base_close(&heap->common);
		return ERR_PTR(error);
	}
	return heap;
}
