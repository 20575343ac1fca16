/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_COLLECTED_PACING_H
#define RALLOC_COLLECTED_PACING_H

#include "collected/collected_heap.h"

/* A flip comes while the cost can still grow by one part in this many. */
#define RALLOC_PACING_SLACK	8
/* The fixed-point unit of a heap's @pace. */
#define RALLOC_PACE_UNIT	16

unsigned long ralloc_pacing_reserve_blocks(unsigned long bytes, unsigned long large_pages);
unsigned long ralloc_pacing_cost(const struct ralloc_collected_heap *heap, unsigned long bytes,
				 unsigned long npages);
unsigned long ralloc_pacing_free_blocks_needed(const struct ralloc_collected_heap *heap,
					       unsigned long bytes, unsigned long npages);
void ralloc_pacing_set_trigger(struct ralloc_collected_heap *heap);
void ralloc_pacing_set_pace(struct ralloc_collected_heap *heap);

#endif
