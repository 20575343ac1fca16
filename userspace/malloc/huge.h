/* SPDX-License-Identifier: MIT */
/* Huge blocks, each of which is a mapping of its own. */
#ifndef RALLOC_MALLOC_HUGE_H
#define RALLOC_MALLOC_HUGE_H

#include <stddef.h>

/* For mallinfo2() and the summary. */
extern size_t huge_block_count, huge_byte_count;

void *huge_alloc(size_t size, size_t align);
size_t huge_get_size(const void *ptr);
void *huge_resize(void *ptr, size_t old_size, size_t size);
bool huge_free(void *ptr);

#endif
