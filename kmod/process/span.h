/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_PROCESS_SPAN_H
#define RALLOC_PROCESS_SPAN_H

#include <linux/mutex.h>

#include "core/heap.h"
#include "process/shared_buffer.h"

/*
 * A core heap over one range of addresses. A backing takes addresses from the
 * span, puts memory behind them, and returns them once the memory is gone.
 */
struct ralloc_span {
	struct ralloc_heap heap;
	struct ralloc_pagemap map;
	struct ralloc_account *account;	/* pays for the metadata */
	unsigned long size;		/* of the address range, in pages */
	unsigned long limit;		/* on the pages that are taken at a time; at first @size */
	bool dying;			/* the backing need not release memory */
	struct mutex lock;		/* the rest; may be held while sleeping for memory */
	unsigned long extent;		/* pages from the base that have ever been offered */
	struct ralloc_runset unused;	/* those of them that no arena has */
};

static inline struct ralloc_span *ralloc_span_of(struct ralloc_heap *heap)
{
	return container_of(heap, struct ralloc_span, heap);
}

int ralloc_span_init(struct ralloc_span *span, const struct ralloc_backing *backing,
		     struct ralloc_account *account, unsigned long base, unsigned long bytes,
		     unsigned int arenas_per_node);
void ralloc_span_destroy(struct ralloc_span *span);
void ralloc_span_discard_runs(struct ralloc_runset *set);
int ralloc_span_extend(struct ralloc_span *span, struct ralloc_runset *set, unsigned long npages);
int ralloc_span_take(struct ralloc_span *span, struct ralloc_run *run, unsigned long npages,
		     unsigned long align, bool extend);
void ralloc_span_put(struct ralloc_span *span, struct ralloc_run *run);
unsigned long ralloc_span_metadata(struct ralloc_span *span);
bool ralloc_span_valid(struct ralloc_span *span);

#endif
