/* SPDX-License-Identifier: MIT */
/*
 * What the workloads need of a collector, from ralloc or, with BOEHM defined,
 * from Boehm's. Roots cost Boehm nothing, as it finds them on the C stack.
 * collector_open() fixes the heap's size at @memory bytes; zero keeps the defaults.
 */
#ifndef BENCH_GC_COLLECTOR_H
#define BENCH_GC_COLLECTOR_H

#include <err.h>
#include <errno.h>
#include <string.h>

#include "support/basics.h"

#ifdef BOEHM
#include <gc.h>

struct thread;

#define SCOPE(thread)		((void)(thread))
#define ROOT(thread, value)	((void)(thread), &(typeof(value)){ value })

static inline void *allocate(struct thread *thread, size_t slots, size_t bytes)
{
	(void)thread;
	return GC_MALLOC(slots * sizeof(void *) + bytes);
}

static inline struct thread *collector_open(const char *who, size_t memory)
{
	GC_INIT();
	GC_set_warn_proc(GC_ignore_warn_proc);
	if (memory) {
		GC_set_max_heap_size(memory);
		if (GC_get_heap_size() < memory && !GC_expand_hp(memory - GC_get_heap_size()))
			errx(1, "Boehm cannot have %zu bytes", memory);
		/* Collect when that memory is used up, and no sooner. */
		GC_set_free_space_divisor(1);
		GC_set_max_retries(2);
	}
	if (!strcmp(who, "boehm-incremental")) {
		GC_enable_incremental();
		if (!GC_is_incremental_mode())
			errx(1, "Boehm has no incremental mode here");
	}
	return NULL;
}

static inline uint64_t collector_cycles(void)
{
	return GC_get_gc_no();
}

static inline uint64_t collector_held_bytes(void)
{
	return GC_get_heap_size();
}

#else
#include <ralloc_gc.h>

#define thread			ralloc_gc_thread
#define SCOPE			RALLOC_GC_SCOPE
#define ROOT			ralloc_gc_root
#define allocate(t, slots, bytes) ralloc_gc_alloc(t, 0, slots, bytes)

static struct ralloc_gc_heap *heap;

static inline struct thread *collector_open(const char *who, size_t memory)
{
	struct ralloc_gc_options options = { .limit = memory, .floor = memory };
	struct thread *self;

	heap = ralloc_gc_open(memory ? &options : NULL);
	self = heap ? ralloc_gc_attach(heap) : NULL;
	if (!self)
		errx(1, "%s: %s", who, ralloc_gc_strerror(errno));
	return self;
}

static inline struct ralloc_gc_stats get_stats(void)
{
	struct ralloc_gc_stats stats;

	if (ralloc_gc_stats(heap, &stats))
		err(1, "stats");
	return stats;
}

static inline uint64_t collector_cycles(void)
{
	return get_stats().flips;
}

static inline uint64_t collector_held_bytes(void)
{
	return get_stats().held;
}
#endif

#endif
