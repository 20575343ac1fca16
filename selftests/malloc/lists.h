/* SPDX-License-Identifier: MIT */
#ifndef SELFTESTS_MALLOC_LISTS_H
#define SELFTESTS_MALLOC_LISTS_H

#include <stdlib.h>

#include "support/basics.h"

/* A list of @bytes in all, in touched objects of mixed sizes. */
static inline void **build_list(size_t bytes, uint64_t seed)
{
	void **head = NULL;

	for (size_t made = 0; made < bytes;) {
		size_t size = 16 + random_size(&seed, 13);
		void **object = malloc(size);

		for (size_t at = 0; at < size; at += 1024)
			((char *)object)[at] = 1;
		*object = head;
		head = object;
		made += size;
	}
	return head;
}

/* Free all of a list but every @keep_interval'th object, if that is not zero. */
static inline void free_list(void **head, size_t keep_interval)
{
	for (size_t i = 1; head; i++) {
		void **next = *head;

		if (!keep_interval || i % keep_interval)
			free(head);
		head = next;
	}
}

#endif
