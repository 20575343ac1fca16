/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_COLLECTED_COPY_H
#define RALLOC_COLLECTED_COPY_H

#include "collected/pages.h"

static inline unsigned long ralloc_header_words(u64 header)
{
	return (u8)(header >> RALLOC_GC_WORDS_SHIFT);
}

static inline unsigned long ralloc_header_slots(u64 header)
{
	return (u8)(header >> RALLOC_GC_SLOTS_SHIFT);
}

static inline bool ralloc_is_forwarded(const struct ralloc_collected_heap *heap, u64 header)
{
	return IS_ALIGNED(header, sizeof(u64)) && header - heap->to <= heap->view_size;
}

/* The flags of a page of from-space's blocks. */
static inline unsigned long ralloc_from_flags(const struct ralloc_collected_heap *heap)
{
	return RALLOC_PAGE_SMALL | (heap->odd ^ RALLOC_PAGE_ODD);
}

/* Whether the page at @offset has copies, and room for more. */
static inline bool ralloc_is_frontier(const struct ralloc_collected_heap *heap,
				      unsigned long offset)
{
	return !PAGE_ALIGNED(heap->next) && offset == (heap->next & PAGE_MASK);
}

u64 ralloc_copy_forward(struct ralloc_collected_heap *heap, u64 value);
void ralloc_copy_close_frontier(struct ralloc_collected_heap *heap);
bool ralloc_weak_step(struct ralloc_collected_heap *heap);
int ralloc_weak_read(struct ralloc_collected_heap *heap, u64 *object);

/* Pages that a trap on the frontier page works through before it pads that page. */
#define RALLOC_FRONTIER_HELP	32

/* scan.c */
void ralloc_scan_page(struct ralloc_collected_heap *heap, unsigned long offset);
void ralloc_scan_step(struct ralloc_collected_heap *heap);

#endif
