/* SPDX-License-Identifier: MIT */
/* The layer beneath the heap: requests to the module, and messages. */
#ifndef RALLOC_MALLOC_SYSTEM_H
#define RALLOC_MALLOC_SYSTEM_H

#include <dlfcn.h>

#include "common/device.h"

#define export	__attribute__((visibility("default")))

static inline void atomic_raise(size_t *bound, size_t value)
{
	size_t seen = load_relaxed(*bound);

	while (seen < value && !__atomic_compare_exchange_n(bound, &seen, value, false,
							    __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		;
}

/* The definition of @name that this library's own hides. It is kept in *@cache. */
static inline void *find_next_symbol(void **cache, const char *name)
{
	void *symbol = load_relaxed(*cache) ?: dlsym(RTLD_NEXT, name);

	store_relaxed(*cache, symbol);
	return symbol;
}

int device_connect(void);
int device_call(unsigned long command, struct ralloc_ioc *head, unsigned int *status);

[[gnu::format(printf, 1, 2)]] void print_message(const char *format, ...);
[[gnu::cold]] void print_unavailable(int error);
[[gnu::noreturn, gnu::cold]] void die(const char *reason, const void *ptr);
[[gnu::noreturn, gnu::cold]] void die_of_bad_pointer(int error, const void *ptr);

#endif
