/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_PRIVATE_HUGE_PAGES_H
#define RALLOC_PRIVATE_HUGE_PAGES_H

#include "private/private_heap.h"

/* The pages to ask for in a new mapping. */
enum ralloc_page_policy {
	RALLOC_PAGES_SMALL,
	RALLOC_PAGES_DEFAULT,	/* the system's setting decides */
	RALLOC_PAGES_HUGE,
};

#define RALLOC_HUGE_PAGE_SIZE	min_t(unsigned long, PMD_SIZE, SZ_2M)

enum ralloc_page_policy ralloc_huge_pages_select(struct ralloc_private_heap *heap, bool large);
void ralloc_huge_pages_note_new(struct ralloc_private_heap *heap, bool large, unsigned long start,
				unsigned long size);
void ralloc_huge_pages_note_freed(struct ralloc_private_heap *heap, unsigned long start,
				  unsigned long size);
bool ralloc_huge_pages_is_filling(struct ralloc_private_heap *heap, unsigned long start,
				  unsigned long size);
u16 ralloc_huge_pages_get_status(struct ralloc_private_heap *heap);
unsigned long ralloc_huge_pages_next_to_split(struct ralloc_private_heap *heap);

#endif
