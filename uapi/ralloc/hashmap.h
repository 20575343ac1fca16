/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The ioctls that hash maps use. libralloc builds a map from slots and pins, so the module
 * never reads one. The rules and the errors of <ralloc/shared.h> apply.
 */
#ifndef _UAPI_RALLOC_HASHMAP_H
#define _UAPI_RALLOC_HASHMAP_H

#include <ralloc/shared.h>

/**
 * struct ralloc_ioc_hashmap - RALLOC_IOC_HASHMAP: find a hash map by name, or name a new one
 * @head: No flags.
 * @name: A string. EPROTOTYPE means that it names a channel, a topic or a queue.
 * @header: In: zero to find the map, or else an object that the caller owns. That object
 *	then lasts as long as the heap, unless the call fails. Out: the map's object.
 *
 * A heap can have RALLOC_MAX_ROOTS hash maps.
 */
struct ralloc_ioc_hashmap {
	struct ralloc_ioc head;
	__aligned_u64 name;
	__aligned_u64 header;
};

/**
 * struct ralloc_exchange_counters - totals that a kill cannot separate from their exchanges
 * @bytes: The sum of their @bytes.
 * @count: Their number.
 */
struct ralloc_exchange_counters {
	__aligned_u64 bytes;
	__aligned_u64 count;
};

/**
 * struct ralloc_ioc_counted_exchange - RALLOC_IOC_COUNTED_EXCHANGE
 * @exchange: As for RALLOC_IOC_EXCHANGE, with no flags and no output.
 * @counters: The address of a struct ralloc_exchange_counters in the heap, aligned to its
 *	size. It is updated atomically after the exchange, if that succeeds.
 * @bytes: What to add to its @bytes, modulo 2^64.
 */
struct ralloc_ioc_counted_exchange {
	struct ralloc_ioc_exchange exchange;
	__aligned_u64 counters;
	__aligned_u64 bytes;
};

#define RALLOC_IOC_HASHMAP		RALLOC_IOC_SHARED(20)
#define RALLOC_IOC_COUNTED_EXCHANGE	RALLOC_IOC_SHARED(21)

#endif
