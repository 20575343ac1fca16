/* SPDX-License-Identifier: MIT */
/* Reading a heap's statistics, and objects whose contents can be verified. Needs no harness. */
#ifndef SELFTESTS_SHARED_HEAP_STATE_H
#define SELFTESTS_SHARED_HEAP_STATE_H

#include <ralloc.h>
#include <ralloc/ioctl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "support/basics.h"

static inline struct ralloc_stats stats_of(struct ralloc_heap *heap)
{
	struct ralloc_stats stats = { .live = UINT64_MAX, .held = UINT64_MAX };

	ralloc_get_stats(heap, &stats);
	return stats;
}

/* Bytes in live objects, once the dead have been swept. */
static inline uint64_t settled_live(struct ralloc_heap *heap)
{
	return ralloc_trim(heap) ? UINT64_MAX : stats_of(heap).live;
}

/* Likewise, without doing the work of any timer, as ralloc_get_stats() would. */
static inline uint64_t untouched_live(struct ralloc_heap *heap)
{
	struct ralloc_ioc_stats stats = { .head.size = sizeof(stats), .live = UINT64_MAX };
	int fd = ralloc_export(heap, O_RDONLY);

	ioctl(fd, RALLOC_IOC_STATS, &stats);
	close(fd);
	return stats.live;
}

/* An object whose every word can be checked, and which shows if it was reused. */
struct note {
	uint64_t number;
	uint64_t words;
	uint64_t check[];
};

static inline struct note *write_note(void *object, size_t size, uint64_t number)
{
	struct note *note = object;

	if (!note)
		return NULL;
	note->number = number;
	note->words = (size < 256 ? size : 256) / sizeof(uint64_t) - 2;
	for (uint64_t i = 0; i < note->words; i++)
		note->check[i] = number ^ (uintptr_t)&note->check[i];
	return note;
}

/* @size is at least 24. */
static inline struct note *new_note(struct ralloc_heap *heap, size_t size, uint64_t number)
{
	return write_note(ralloc_alloc_owned(heap, size), size, number);
}

static inline bool note_is(const struct note *note, uint64_t number)
{
	if (!note || note->number != number || !note->words || note->words > 30)
		return false;
	for (uint64_t i = 0; i < note->words; i++)
		if (note->check[i] != (number ^ (uintptr_t)&note->check[i]))
			return false;
	return true;
}

#endif
