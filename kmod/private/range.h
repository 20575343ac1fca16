/* SPDX-License-Identifier: GPL-2.0-only */
/* Ranges of anonymous memory in the address space of the calling task. */
#ifndef RALLOC_PRIVATE_RANGE_H
#define RALLOC_PRIVATE_RANGE_H

#include <linux/mm.h>

/* What can be done to purge a range. */
enum ralloc_purge_action {
	RALLOC_PURGE_REMAP,	/* the module may unmap it, or map fresh memory over it */
	RALLOC_PURGE_DEFER,	/* only madvise() will do */
	RALLOC_PURGE_RETAIN,	/* it is locked or pinned, so its pages must stay */
	RALLOC_PURGE_HOLE,	/* nothing is mapped there */
	RALLOC_PURGE_FOREIGN,	/* the process has mapped something else there */
};

enum ralloc_purge_action ralloc_range_select_action(unsigned long start, unsigned long *end);
bool ralloc_range_remap(unsigned long start, unsigned long size);
int ralloc_range_try_remap(unsigned long start, unsigned long size);
bool ralloc_range_unmap(unsigned long start, unsigned long size);
bool ralloc_range_try_unmap(unsigned long start, unsigned long size);
void ralloc_range_set_huge_pages(unsigned long start, unsigned long size, bool enabled);
bool ralloc_range_is_dense(unsigned long start, unsigned long size);
bool ralloc_range_has_huge_page(unsigned long addr);

#endif
