/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RALLOC_KERNEL_FOREIGN_H
#define RALLOC_KERNEL_FOREIGN_H

#include <linux/types.h>

/* @obj may be any pointer. */
bool ralloc_is_foreign(const void *obj);
bool ralloc_foreign_try_free(const void *obj);

/* ralloc_is_foreign(@obj) is true. */
size_t ralloc_foreign_get_size(const void *obj);
void ralloc_foreign_free_sensitive(const void *obj);
void *ralloc_foreign_realloc(const void *obj, size_t size, unsigned long align, gfp_t gfp, int node,
			     bool allow_vmalloc);

#endif
