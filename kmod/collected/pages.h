/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_COLLECTED_PAGES_H
#define RALLOC_COLLECTED_PAGES_H

#include <linux/nospec.h>

#include "collected/collected_heap.h"

/* The entry for @offset, which came from a process but is less than the view size. */
static inline unsigned long *ralloc_cpage(const struct ralloc_collected_heap *heap,
					  unsigned long offset)
{
	return &heap->table[array_index_nospec(offset, heap->view_size) >> PAGE_SHIFT];
}

static inline u64 *ralloc_cpage_words(unsigned long entry)
{
	return (u64 *)(entry & PAGE_MASK);
}

static inline unsigned long *ralloc_cpage_crossing(unsigned long entry)
{
	return &virt_to_page(ralloc_cpage_words(entry))->private;
}

/* Whether this cycle has reached the object whose first page has @entry. */
static inline bool ralloc_cpage_marked(const struct ralloc_collected_heap *heap,
				       unsigned long entry)
{
	return !(entry & RALLOC_PAGE_MARK_ODD) == !heap->odd;
}

/* Whether a page of to-space, or of a marked object, has yet to be scanned. */
static inline bool ralloc_cpage_gray(const struct ralloc_collected_heap *heap, unsigned long entry)
{
	return (entry & RALLOC_PAGE_GRAY) ||
	       ((entry & RALLOC_PAGE_SLOTS) && (entry & RALLOC_PAGE_ODD) != heap->odd);
}

int ralloc_cpages_init(struct ralloc_collected_heap *heap);
void ralloc_cpages_destroy(struct ralloc_collected_heap *heap);
void ralloc_cpages_set(struct ralloc_collected_heap *heap, const struct ralloc_run *run,
		       unsigned long flags);
struct ralloc_run *ralloc_cpages_get(struct ralloc_collected_heap *heap, unsigned long npages);
void ralloc_cpages_put(struct ralloc_collected_heap *heap, struct ralloc_run *run);
struct ralloc_run *ralloc_cpages_object(struct ralloc_collected_heap *heap, unsigned long offset);

int ralloc_free_blocks_fill(struct ralloc_collected_heap *heap, unsigned long count);
struct ralloc_run *ralloc_free_blocks_take(struct ralloc_collected_heap *heap,
					   struct list_head *list);
void ralloc_free_blocks_add(struct ralloc_collected_heap *heap, struct ralloc_run *block);
int ralloc_free_blocks_repack(struct ralloc_collected_heap *heap);
bool ralloc_free_blocks_shrink(struct ralloc_collected_heap *heap, unsigned long bytes);

/* barrier.c */
vm_fault_t ralloc_barrier_fault(struct ralloc_collected_heap *heap, struct vm_fault *vmf);
bool ralloc_barrier_unmap_step(struct ralloc_collected_heap *heap);
void ralloc_barrier_unmap_pinned(struct ralloc_collected_heap *heap, const struct ralloc_run *run);

#endif
