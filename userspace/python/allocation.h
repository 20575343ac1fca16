/* SPDX-License-Identifier: MIT */
#ifndef RALLOC_PYTHON_ALLOCATION_H
#define RALLOC_PYTHON_ALLOCATION_H

#include "native.h"

#include <sys/queue.h>

/* Objects whose size is a multiple of this are aligned to it. */
#define BUFFER_ALIGNMENT	64

enum hold_kind {
	HOLD_NONE,		/* a claim or another process keeps the object alive */
	HOLD_OWNED,
	HOLD_REFERENCE,
	HOLD_PIN,
};

/* This process's hold on one object of a heap, for all the buffers that view the object. */
struct allocation {
	struct heap_handle *handle;
	char *address;
	size_t size;
	size_t use_count;
	bool is_indexed;	/* by address: sending a view passes the object by reference */

	/* Under the mutex of allocation.c. */
	LIST_ENTRY(allocation) link;
	enum hold_kind hold;
	bool is_retained;	/* until the heap is closed, for a child that has no hold */
	uint32_t reference;
	struct ralloc_pinned pin;
};

/* Changes in a forked child. */
extern unsigned int fork_generation;

static inline size_t align_size(size_t size)
{
	return (size + BUFFER_ALIGNMENT - 1) & -(size_t)BUFFER_ALIGNMENT;
}

int register_fork_handlers(void);
void *allocate_object(struct heap_handle *handle, size_t size);

struct allocation *allocation_create(struct heap_handle *handle, size_t size);
struct allocation *allocation_borrow(struct heap_handle *handle, void *object);
void allocation_adopt(struct allocation *allocation);
struct allocation *allocation_acquire(struct heap_handle *handle, uint32_t reference, bool index);
struct allocation *allocation_find(struct heap_handle *handle, const void *start, size_t size);
uint32_t allocation_share(struct allocation *allocation, void *holder);
void allocation_release(struct allocation *allocation);

#endif
