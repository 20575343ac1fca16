/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_COLLECTED_MUTATOR_H
#define RALLOC_COLLECTED_MUTATOR_H

#include "collected/collected_heap.h"
#include "process/vma.h"

/* An attached thread. Its heap's lock protects it. */
struct ralloc_mutator {
	struct ralloc_collected_heap *heap;
	struct ralloc_vma_owner vma;
	unsigned long roots;		/* their address in the process */
	struct ralloc_shared_buffer buffer;
	struct ralloc_gc_mutator *shared;	/* the buffer's start: untrusted */
	struct pid *pid;		/* of its process */
	ktime_t wait_time;		/* spent waiting for the next flip; its own call's */
	u32 id;
	bool starved;			/* its allocation did not fit; lasts across a restart */
	bool inside;
	bool busy;			/* in a call, which may drop the lock */
	bool detached;			/* and so ends when that call does */
};

struct ralloc_mutator *ralloc_mutator_attach(struct ralloc_collected_heap *heap,
					     struct vm_area_struct *vma);
struct ralloc_mutator *ralloc_mutator_begin(struct ralloc_collected_heap *heap, u64 id);
void ralloc_mutator_end(struct ralloc_mutator *mutator);

void ralloc_mutator_enter(struct ralloc_mutator *mutator);
void ralloc_mutator_leave(struct ralloc_mutator *mutator);

void ralloc_mutators_interrupt(struct ralloc_collected_heap *heap);

/* roots.c */
int ralloc_named_root_set(struct ralloc_collected_heap *heap, const char *name, u64 value,
			  bool exclusive);
int ralloc_named_root_get(struct ralloc_collected_heap *heap, const char *name, u64 *value);
void ralloc_named_roots_destroy(struct ralloc_collected_heap *heap);
void ralloc_roots_forward(struct ralloc_collected_heap *heap);

#endif
