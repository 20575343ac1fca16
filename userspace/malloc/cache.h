/* SPDX-License-Identifier: MIT */
/* The slow paths of objects that have a size class. */
#ifndef RALLOC_MALLOC_CACHE_H
#define RALLOC_MALLOC_CACHE_H

#include <stddef.h>

void *cache_pop(size_t class);
void *cache_refill(size_t class);
void cache_push(void *ptr);
bool cache_holds(const void *ptr);
void cache_drain(void);

#endif
