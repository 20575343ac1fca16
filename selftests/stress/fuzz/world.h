/* SPDX-License-Identifier: MIT */
/*
 * What a worker process has, and the operations on it. Threads share it with no
 * locking, so that they use each other's descriptors and mappings as those go.
 */
#ifndef SELFTESTS_FUZZ_WORLD_H
#define SELFTESTS_FUZZ_WORLD_H

#include <ralloc/collected.h>
#include <ralloc/hashmap.h>
#include <ralloc/inspect.h>
#include <ralloc/layout.h>
#include <ralloc/private.h>
#include <ralloc/stream.h>

#include "support/basics.h"

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define PICK(seed, array)	((array)[random_below(seed, ARRAY_SIZE(array))])

enum kind { SHARED, PRIVATE, COLLECTED, KINDS };

struct mapping {
	char *start;
	size_t size;
	size_t busy;	/* bytes from @start in which writing does the most harm */
};

struct heap {
	int fd;
	int extra_fd;		/* the last one that a command returned */
	uint64_t member;	/* what ioctls take */
	uint64_t base;
	uint64_t size;
	uint64_t slot;
	uint64_t objects[64];
	struct ralloc_gc_mutator *mutator;
	struct mapping mappings[7];
};

extern struct heap heaps[KINDS][2];
extern const char *const names[5];

static inline bool one_in(uint64_t *seed, uint32_t n)
{
	return !random_below(seed, n);
}

void heap_open(struct heap *heap, enum kind kind, uint64_t *seed);
void heap_close(struct heap *heap);
void heap_map_endpoint(struct heap *heap, const struct ralloc_ioc_attach *endpoint);
void heap_disturb(struct heap *heap, uint64_t *seed);
void heap_scribble(struct heap *heap, uint64_t *seed);
void heap_move_message(struct heap *heap, uint64_t *seed);
void heap_mutate(struct heap *heap, uint64_t *seed);

void call_check_table(void);
void call_any(struct heap *heap, enum kind kind, uint64_t *seed);

#endif
