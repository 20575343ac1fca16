/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_PRIVATE_PURGE_H
#define RALLOC_PRIVATE_PURGE_H

#include "private/private_heap.h"

void ralloc_purge_setup(struct ralloc_private_heap *heap);
void ralloc_purge_stop(struct ralloc_private_heap *heap);
void ralloc_purge_queue(struct ralloc_private_heap *heap, struct ralloc_run *run);
void ralloc_purge_set_retained(struct ralloc_private_heap *heap, unsigned long npages);
void ralloc_purge_requeue_retained(struct ralloc_private_heap *heap);
bool ralloc_purge_reuse(struct ralloc_private_heap *heap, struct ralloc_run *run,
			unsigned long npages, unsigned long align);
unsigned long ralloc_purge_reuse_at(struct ralloc_private_heap *heap, unsigned long addr,
				    unsigned long max_count);
void ralloc_purge_pending(struct ralloc_private_heap *heap);
int ralloc_purge_exchange(struct ralloc_private_heap *heap, u64 *start, u64 *length, u32 flags);
void ralloc_purge_expedite(struct ralloc_private_heap *heap);

int ralloc_purge_init(void);
void ralloc_purge_exit(void);

#endif
