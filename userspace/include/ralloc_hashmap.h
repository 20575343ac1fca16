/* SPDX-License-Identifier: MIT */
/*
 * Hash maps in a shared heap, with byte strings as keys and values. <ralloc.h>
 * includes this header.
 *
 * No call takes a lock, and each change is atomic: a process that is killed or stopped
 * in one blocks nobody, leaks nothing and leaves no partial value. Any number of threads
 * may use one handle at once, and a forked child may use its parent's. The child's first
 * call joins the heap, which takes system calls.
 *
 * These errors are common to the calls, and none of them changes the map:
 *
 *   ENOENT    the key is absent or has expired
 *   E2BIG     key_size exceeds RALLOC_HASHMAP_MAX_KEY_SIZE
 *   EMSGSIZE  value_size exceeds RALLOC_HASHMAP_MAX_VALUE_SIZE
 *   EFAULT    a key, value or buffer is NULL and its size is not zero
 *   ERANGE    ttl_ms is negative or exceeds RALLOC_HASHMAP_MAX_TTL_MS
 *   EROFS     the call changes the map, and the handle is read-only
 *   ENOBUFS   the process has no free pin; a call uses up to four while it runs
 *
 * ENOMEM means that the map or its heap is full. With RALLOC_HASHMAP_EVICT, it means
 * that eviction cannot make room for the entry.
 */
#ifndef RALLOC_HASHMAP_H
#define RALLOC_HASHMAP_H

#include "ralloc_share.h"

#ifdef __cplusplus
extern "C" {
#endif

struct ralloc_hashmap;

#define RALLOC_HASHMAP_MAX_KEY_SIZE	65535
#define RALLOC_HASHMAP_MAX_VALUE_SIZE	(1 << 30)
#define RALLOC_HASHMAP_MAX_TTL_MS	(INT64_C(1) << 42)	/* 139 years */
#define RALLOC_HASHMAP_MIN_LIMIT	32768

#define RALLOC_HASHMAP_EVICT	1U	/* a full map evicts entries instead of failing */

/**
 * struct ralloc_hashmap_options - how to create a hash map; zero gives each field's default
 * @flags: RALLOC_HASHMAP_EVICT.
 * @limit: The most bytes of the heap that the map may use, from RALLOC_HASHMAP_MIN_LIMIT
 *	up to the heap's limit. The default is nearly all of the heap.
 * @reserved: Zero.
 */
struct ralloc_hashmap_options {
	unsigned int flags;
	size_t limit;
	uint64_t reserved[6];
};

/**
 * ralloc_hashmap_open() - open or create a hash map, which lasts as long as its heap
 * @heap: the heap, which may be read-only if @oflags is O_RDONLY
 * @name: up to 255 bytes with no slash or control character
 * @oflags: O_RDONLY or O_RDWR; O_CREAT, which implies O_RDWR; and O_EXCL
 * @options: NULL for the defaults
 *
 * Return: a handle, or NULL. errno is EPROTOTYPE if @name belongs to a channel, a topic
 * or a queue, EEXIST if the map exists without a flag or the limit that @options ask
 * for, and EDOM if that limit is out of range.
 */
struct ralloc_hashmap *ralloc_hashmap_open(struct ralloc_heap *heap, const char *name, int oflags,
					   const struct ralloc_hashmap_options *options);

/**
 * ralloc_hashmap_close() - free a handle; the entries stay
 * @map: the handle, or NULL. Unpin its items first, and close it before its heap.
 */
void ralloc_hashmap_close(struct ralloc_hashmap *map);

/**
 * ralloc_hashmap_get() - copy a key's value, without blocking or making a system call
 * @map: the map
 * @key: the key
 * @key_size: in bytes; zero is valid
 * @buffer: receives the first @buffer_size bytes of the value. Its bytes past the
 *	value, and all of them after a failure, are unspecified.
 * @buffer_size: in bytes; zero only queries the value's size
 *
 * Return: the value's size, which exceeds @buffer_size if the copy is truncated, or -1.
 */
ssize_t ralloc_hashmap_get(struct ralloc_hashmap *map, const void *key, size_t key_size,
			   void *buffer, size_t buffer_size);

/**
 * ralloc_hashmap_set() - insert a key, or replace its value and its TTL
 * @map: the map
 * @key: the key
 * @key_size: in bytes
 * @value: the value, which is copied
 * @value_size: in bytes; zero is valid
 * @ttl_ms: milliseconds until the entry expires, or zero for never
 *
 * Return: zero, or -1.
 */
int ralloc_hashmap_set(struct ralloc_hashmap *map, const void *key, size_t key_size,
		       const void *value, size_t value_size, int64_t ttl_ms);

/**
 * ralloc_hashmap_add() - insert a key only if it is absent
 * @map: the map
 * @key: the key
 * @key_size: in bytes
 * @value: the value, which is copied
 * @value_size: in bytes
 * @ttl_ms: as for ralloc_hashmap_set()
 *
 * Return: zero, or -1. errno is EEXIST if the key is present.
 */
int ralloc_hashmap_add(struct ralloc_hashmap *map, const void *key, size_t key_size,
		       const void *value, size_t value_size, int64_t ttl_ms);

/**
 * ralloc_hashmap_compare_and_swap() - replace a key's value only if it equals @expected
 * @map: the map
 * @key: the key
 * @key_size: in bytes
 * @expected: the bytes that the value must have
 * @expected_size: in bytes
 * @value: the new value, which is copied
 * @value_size: in bytes
 * @ttl_ms: as for ralloc_hashmap_set()
 *
 * Return: zero, or -1. errno is ESTALE if the key has another value.
 */
int ralloc_hashmap_compare_and_swap(struct ralloc_hashmap *map, const void *key, size_t key_size,
				    const void *expected, size_t expected_size, const void *value,
				    size_t value_size, int64_t ttl_ms);

/**
 * ralloc_hashmap_increment() - add to a counter, which is a value that holds an int64_t
 * @map: the map
 * @key: the key; an absent one is inserted with the value @delta
 * @key_size: in bytes
 * @delta: what to add, which may be negative
 * @ttl_ms: the TTL if the key is inserted; a present key keeps its expiry time
 * @result: receives the new count, unless it is NULL
 *
 * Return: zero, or -1. errno is EDOM if the value's size is not 8, and EOVERFLOW if
 * the sum does not fit.
 */
int ralloc_hashmap_increment(struct ralloc_hashmap *map, const void *key, size_t key_size,
			     int64_t delta, int64_t ttl_ms, int64_t *result);

/**
 * ralloc_hashmap_delete() - remove a key
 * @map: the map
 * @key: the key
 * @key_size: in bytes
 *
 * Return: zero, or -1.
 */
int ralloc_hashmap_delete(struct ralloc_hashmap *map, const void *key, size_t key_size);

/**
 * ralloc_hashmap_clear() - remove every key in one atomic step, and free the memory
 * @map: the map
 *
 * Return: zero, or -1.
 */
int ralloc_hashmap_clear(struct ralloc_hashmap *map);

/**
 * struct ralloc_hashmap_item - a pinned entry, whose bytes stay valid and unchanged until
 *	ralloc_hashmap_unpin(), even if the key is replaced, deleted or evicted
 * @key: In the heap. Do not write to it.
 * @key_size: In bytes.
 * @value: In the heap, aligned to 8 bytes. Do not write to it.
 * @value_size: In bytes.
 * @ttl_ms: The milliseconds that it had left when it was pinned, to within two timer ticks,
 *	or zero for no TTL.
 * @pin: The library's. It is one of the 512 that a process has in a heap. It ends when
 *	the process does, and a forked child does not inherit it.
 */
struct ralloc_hashmap_item {
	const void *key;
	size_t key_size;
	const void *value;
	size_t value_size;
	int64_t ttl_ms;
	struct ralloc_pinned pin;
};

/**
 * ralloc_hashmap_pin() - find a key's value, with no copy and no system call
 * @map: the map
 * @key: the key
 * @key_size: in bytes
 * @item: receives the entry
 *
 * Return: zero, or -1.
 */
int ralloc_hashmap_pin(struct ralloc_hashmap *map, const void *key, size_t key_size,
		       struct ralloc_hashmap_item *item);

/**
 * ralloc_hashmap_take() - remove a key, and pin the entry that it had
 * @map: the map
 * @key: the key
 * @key_size: in bytes
 * @item: receives the entry
 *
 * Return: zero, or -1.
 */
int ralloc_hashmap_take(struct ralloc_hashmap *map, const void *key, size_t key_size,
			struct ralloc_hashmap_item *item);

/**
 * ralloc_hashmap_pin_next() - pin the entry that follows a key in the map's order
 * @map: the map
 * @key: any key, present or not, or NULL for the first entry
 * @key_size: in bytes
 * @item: receives the entry; if @key is in a pinned item, this must be another
 *
 * The order is arbitrary, and fixed for the life of the map. An iteration therefore has
 * no state but its last key, and is safe beside writers: it returns no key twice, and
 * returns every key that is present from its start to its end.
 *
 * Return: zero, or -1. errno is ENOENT after the last entry.
 */
int ralloc_hashmap_pin_next(struct ralloc_hashmap *map, const void *key, size_t key_size,
			    struct ralloc_hashmap_item *item);

/**
 * ralloc_hashmap_unpin() - release a pinned entry, from any thread
 * @map: the map
 * @item: from a call that has pinned it
 *
 * Return: zero, or -1. errno is EALREADY if this process does not hold @item: it has been
 * unpinned, the call that was to pin it failed, or the process is a forked child. It is
 * ENXIO if @item is not in the heap of @map.
 */
int ralloc_hashmap_unpin(struct ralloc_hashmap *map, struct ralloc_hashmap_item *item);

/**
 * ralloc_hashmap_for_each() - visit the entries, as ralloc_hashmap_pin_next() finds them
 * @map: the map
 * @visit: called for each, until it returns other than zero. It may change the map.
 *	@item is pinned until it returns.
 * @arg: for @visit
 *
 * Return: what @visit last returned, zero if the map is empty, or -1.
 */
int ralloc_hashmap_for_each(struct ralloc_hashmap *map,
			    int (*visit)(const struct ralloc_hashmap_item *item, void *arg),
			    void *arg);

/**
 * ralloc_hashmap_count() - count the keys that are present and have not expired
 * @map: the map
 *
 * The count is exact while no call is changing the map. It reads the entries only if
 * some may have expired, and otherwise takes time independent of their number.
 *
 * Return: the count, or -1.
 */
ssize_t ralloc_hashmap_count(struct ralloc_hashmap *map);

/**
 * struct ralloc_hashmap_stats - a hash map's state
 * @entries: Keys in the index, including expired ones that are not reclaimed yet.
 * @bytes: Of the heap that the map uses, for entries, garbage and the index.
 * @index_bytes: Of those, in the index.
 * @limit: The bound on @bytes.
 * @evictions: Entries evicted to make room, ever.
 * @expirations: Expired entries reclaimed, ever.
 * @flags: As at creation.
 */
struct ralloc_hashmap_stats {
	uint64_t entries;
	uint64_t bytes;
	uint64_t index_bytes;
	uint64_t limit;
	uint64_t evictions;
	uint64_t expirations;
	unsigned int flags;
};

/**
 * ralloc_hashmap_get_stats() - read a map's statistics
 * @map: the map
 * @stats: receives them
 *
 * Return: zero, or -1.
 */
int ralloc_hashmap_get_stats(struct ralloc_hashmap *map, struct ralloc_hashmap_stats *stats);

#if defined(__GNUC__) && !defined(__clang__)
__typeof__(ralloc_hashmap_get) ralloc_hashmap_get __attribute__((noplt));
__typeof__(ralloc_hashmap_set) ralloc_hashmap_set __attribute__((noplt));
#endif

#ifdef __cplusplus
}
#endif

#endif
