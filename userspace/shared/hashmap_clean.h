/* SPDX-License-Identifier: MIT */
/* Reclaiming a hash map's garbage, and finding memory for its writers. */
#ifndef RALLOC_SHARED_HASHMAP_CLEAN_H
#define RALLOC_SHARED_HASHMAP_CLEAN_H

#include "hashmap_log.h"

/* What happens to a segment's live entries that have not expired. */
enum clean_mode {
	CLEAN_EXPIRE,		/* they stay, and so does the segment */
	CLEAN_COMPACT,		/* they move to a head */
	CLEAN_EVICT_COLD,	/* those with a frequency move, and the others are evicted */
	CLEAN_EVICT_ALL,
};

/* hashmap_clean.c */
int ralloc_hashmap_clean_segment(struct context context, struct segment *segment,
				 enum clean_mode mode, size_t *moved_bytes);

/* hashmap_space.c */
int ralloc_hashmap_extend_log(struct context context, size_t entry_size);
void *ralloc_hashmap_alloc_dedicated(struct context context, size_t size);
int ralloc_hashmap_extend_table(struct context context, const struct position *position);
int ralloc_hashmap_drop_stale_objects(struct context context);

#endif
