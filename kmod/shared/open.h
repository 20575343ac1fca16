/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_SHARED_OPEN_H
#define RALLOC_SHARED_OPEN_H

#include "shared/shared_heap.h"

struct ralloc_shared_heap *ralloc_shared_heap_open(const char *name, bool write);
void ralloc_shared_heap_close(struct ralloc_shared_heap *heap);
int ralloc_shared_heap_link(struct ralloc_shared_heap *heap, const char *name, bool persistent);
int ralloc_shared_heap_unlink(const char *name);

void ralloc_shared_heap_info(struct ralloc_shared_heap *heap, struct ralloc_name *name,
			     struct ralloc_ioc_info *info);
int ralloc_shared_heap_lookup(struct ralloc_name *name, bool next, struct ralloc_ioc_info *info);

void ralloc_shared_heap_names_exit(void);

#endif
