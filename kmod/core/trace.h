/* SPDX-License-Identifier: GPL-2.0-only */
/* Tracepoints on the slow paths, for every kind of heap. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ralloc

#if !defined(RALLOC_CORE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define RALLOC_CORE_TRACE_H

#include <linux/tracepoint.h>

#include "core/tcache.h"

DECLARE_EVENT_CLASS(
	ralloc_tbin, TP_PROTO(const struct ralloc_tbin *tbin, unsigned int count),
	TP_ARGS(tbin, count),
	TP_STRUCT__entry(__field(const void *, heap) __field(u32, size) __field(u32, capacity)
				 __field(u32, count)),
	TP_fast_assign(__entry->heap = tbin->class->heap; __entry->size = tbin->class->geo.size;
		       __entry->capacity = data_race(ralloc_stack_capacity(&tbin->stack));
		       __entry->count = count;),
	TP_printk("heap=%p size=%u capacity=%u count=%u", __entry->heap, __entry->size,
		  __entry->capacity, __entry->count));

/* @count objects are about to move. */
DEFINE_EVENT(ralloc_tbin, ralloc_refill,
	     TP_PROTO(const struct ralloc_tbin *tbin, unsigned int count), TP_ARGS(tbin, count));

DEFINE_EVENT(ralloc_tbin, ralloc_flush,
	     TP_PROTO(const struct ralloc_tbin *tbin, unsigned int count), TP_ARGS(tbin, count));

/* @count is the low-water mark. */
DEFINE_EVENT(ralloc_tbin, ralloc_gc_visit,
	     TP_PROTO(const struct ralloc_tbin *tbin, unsigned int count), TP_ARGS(tbin, count));

DECLARE_EVENT_CLASS(ralloc_pages, TP_PROTO(const struct ralloc_arena *arena, unsigned long npages),
		    TP_ARGS(arena, npages),
		    TP_STRUCT__entry(__field(const void *, heap) __field(unsigned long, npages)
					     __field(long, held) __field(int, node)),
		    TP_fast_assign(__entry->heap = arena->heap; __entry->npages = npages;
				   __entry->held = atomic_long_read(&arena->heap->held);
				   __entry->node = arena->node;),
		    TP_printk("heap=%p node=%d npages=%lu held=%ld", __entry->heap, __entry->node,
			      __entry->npages, __entry->held));

DEFINE_EVENT(ralloc_pages, ralloc_pages_take,
	     TP_PROTO(const struct ralloc_arena *arena, unsigned long npages),
	     TP_ARGS(arena, npages));

DEFINE_EVENT(ralloc_pages, ralloc_pages_give,
	     TP_PROTO(const struct ralloc_arena *arena, unsigned long npages),
	     TP_ARGS(arena, npages));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH core
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
