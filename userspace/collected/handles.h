/* SPDX-License-Identifier: MIT */
#ifndef RALLOC_COLLECTED_HANDLES_H
#define RALLOC_COLLECTED_HANDLES_H

#include <pthread.h>
#include <ralloc_gc.h>

#include "common/device.h"

struct ralloc_gc_heap {
	int fd;
	struct ralloc_ioc_gc_describe layout;
	struct ralloc_gc_thread *collector;	/* its handle, if there is a collector thread */
	uint32_t collector_id;
	pthread_t collector_thread;
	pid_t collector_pid;			/* forked children have no such thread */
};

/* The start of the thread's mapping. */
struct ralloc_gc_thread {
	struct ralloc_gc_mutator mutator;
	struct ralloc_gc_heap *heap;
	struct ralloc_gc_thread *next;		/* of the same thread's handles */
};

static_assert(sizeof(struct ralloc_gc_thread) <= RALLOC_GC_ROOTS_OFFSET);

#define GC_HEAD(arg, thread, flags)	IOC_HEAD(arg, (thread)->mutator.id, flags)

struct ralloc_gc_thread *ralloc_gc_thread_map(struct ralloc_gc_heap *heap);
void ralloc_gc_thread_unmap(struct ralloc_gc_thread *thread);
void ralloc_gc_detach_from(struct ralloc_gc_heap *heap);

#endif
