/* SPDX-License-Identifier: MIT */
#ifndef SELFTESTS_COLLECTED_LISTS_H
#define SELFTESTS_COLLECTED_LISTS_H

#include <ralloc_gc.h>

#include "support/basics.h"

struct node {
	struct node *next;
	long value;
};

struct node *ring_make(struct ralloc_gc_thread *me, long count);
bool ring_valid(const struct node *ring, long count);
bool make_garbage(struct ralloc_gc_thread *me, size_t bytes);
bool newest_heap_valid(void);
struct ralloc_gc_stats stats_of(struct ralloc_gc_heap *heap);

#endif
