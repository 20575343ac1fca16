/* SPDX-License-Identifier: MIT */
/* libc's allocator, which serves requests if there is no heap. */
#ifndef RALLOC_MALLOC_LIBC_FALLBACK_H
#define RALLOC_MALLOC_LIBC_FALLBACK_H

#include <malloc.h>

extern size_t libc_alloc_count;

void *libc_alloc(size_t size, size_t align, bool zero);
bool libc_trim(size_t pad);
struct mallinfo2 libc_get_usage(void);
int libc_mallopt(int parameter, int value);

/* These abort if libc has never allocated, since @ptr is then invalid. */
size_t libc_get_size(void *ptr);
void libc_free(void *ptr);

#endif
