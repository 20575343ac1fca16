/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_COLLECTED_CYCLE_H
#define RALLOC_COLLECTED_CYCLE_H

#include "collected/mutator.h"

int ralloc_cycle_flip(struct ralloc_collected_heap *heap);
int ralloc_cycle_work(struct ralloc_collected_heap *heap, unsigned long bytes);
int ralloc_cycle_pay(struct ralloc_collected_heap *heap, unsigned long cost);
int ralloc_cycle_finish(struct ralloc_collected_heap *heap);
int ralloc_cycle_trim(struct ralloc_collected_heap *heap);
int ralloc_cycle_serve(struct ralloc_mutator *mutator);

/* safepoint.c */
int ralloc_mutator_yield(struct ralloc_mutator *mutator);
int ralloc_mutator_stop_all(struct ralloc_mutator *mutator);
int ralloc_mutator_poll(struct ralloc_mutator *mutator);
int ralloc_cycle_start(struct ralloc_mutator *mutator);
int ralloc_cycle_collect(struct ralloc_mutator *mutator);

/* alloc.c */
int ralloc_collected_heap_alloc(struct ralloc_mutator *mutator, struct ralloc_ioc_gc_alloc *arg);

#endif
