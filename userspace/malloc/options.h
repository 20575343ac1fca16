/* SPDX-License-Identifier: MIT */
/* The settings of mallopt(). */
#ifndef RALLOC_MALLOC_OPTIONS_H
#define RALLOC_MALLOC_OPTIONS_H

#include <stddef.h>

/* The default mmap threshold. This is also the largest that glibc accepts. */
#define HUGE_SIZE	((size_t)32 << 20)

/* heap_apply_options() closes the gates of the fast paths as far as these require. */
struct options {
	size_t mmap_threshold;		/* the smallest block that is a mapping of its own */
	size_t mmap_max;		/* the most such blocks */
	size_t trim_threshold;		/* bytes of free pages that are not purged */
	size_t top_pad;			/* added to each growth of the heap */
	unsigned char perturb;		/* fills freed objects, and its complement new ones */
	bool is_threshold_fixed;	/* @mmap_threshold does not adapt to the program */
};

extern struct options options __attribute__((visibility("hidden")));

#endif
