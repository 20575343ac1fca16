/* SPDX-License-Identifier: MIT */
/*
 * libralloc: heaps that are served by the ralloc kernel module.
 *
 * Calls that fail return NULL or -1 and set errno; ralloc_strerror() says what
 * each value means here. All are safe to make from any thread, provided that
 * an open is not used after it is closed, and the allocation calls from signal
 * handlers too. A forked child may go on using its parent's handles, and becomes a
 * member when it first does.
 */
#ifndef RALLOC_H
#define RALLOC_H

#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ralloc_heap;

#define RALLOC_NAME_SIZE	256
#define RALLOC_PERSISTENT	1U	/* the heap lasts until it is unlinked */

/**
 * struct ralloc_options - how to create a heap; zero gives each field's default
 * @limit: The most memory that the heap may hold, in bytes. The default is
 *	16 GiB, or 256 MiB in a 32-bit program. Only what is used is taken.
 * @address: Where the heap is to be in every process, if it matters.
 * @flags: RALLOC_PERSISTENT, for a named heap. Without it, a heap and its name
 *	end when the last process closes it, exits or is killed.
 * @mode: Who may open it by name, as for a file but with no umask. The default is 0600.
 * @init: Fills in a new heap before any other process can find it. Returns zero,
 *	or else sets errno. If another creator wins the name, this heap is dropped.
 * @init_arg: For @init.
 * @reserved: Zero.
 */
struct ralloc_options {
	size_t limit;
	void *address;
	unsigned int flags;
	mode_t mode;
	int (*init)(struct ralloc_heap *heap, void *arg);
	void *init_arg;
	uint64_t reserved[8];
};

/**
 * ralloc_open() - open or create a heap
 * @name: up to 255 bytes with no slash or control character, after an optional
 *	leading slash; or NULL for a new unnamed heap, which is writable
 * @oflags: O_RDONLY or O_RDWR; O_CREAT, which implies O_RDWR; and O_EXCL
 * @options: NULL for the defaults
 *
 * A heap that exists is refused with EEXIST if @options ask for an address or for
 * persistence that it does not have.
 *
 * A process may open or import a heap any number of times, and closes each open
 * once. Handles need not differ. Its writable opens are one member, and its
 * read-only opens another; a read-only handle always refuses changes with EROFS.
 * The memory is writable while the process has a writable open.
 *
 * A heap takes over twice its limit of address space. EADDRNOTAVAIL means that
 * RLIMIT_AS does not allow that.
 *
 * Return: the heap, or NULL.
 */
struct ralloc_heap *ralloc_open(const char *name, int oflags,
				const struct ralloc_options *options);

/**
 * ralloc_created() - tell whether ralloc_open() made the heap or found it
 * @heap: the heap
 *
 * Return: true if it made it.
 */
bool ralloc_created(const struct ralloc_heap *heap);

/**
 * ralloc_is_writable() - tell whether a handle may change its heap
 * @heap: the heap
 *
 * Return: false if it was opened with O_RDONLY, or imported from a read-only descriptor.
 */
bool ralloc_is_writable(const struct ralloc_heap *heap);

/**
 * ralloc_export() - get a descriptor by which another process can open a heap
 * @heap: the heap
 * @oflags: O_RDONLY or O_RDWR, which is all that its holder will be able to do
 *
 * Return: a new close-on-exec descriptor, which keeps the heap alive, or -1.
 */
int ralloc_export(struct ralloc_heap *heap, int oflags);

/**
 * ralloc_import() - open the heap of a descriptor from ralloc_export()
 * @fd: the descriptor, which stays the caller's to close
 *
 * Return: the heap, or NULL.
 */
struct ralloc_heap *ralloc_import(int fd);

/**
 * ralloc_close() - end one open of a heap
 * @heap: the heap, or NULL
 *
 * First close the channels, topics and queues that were opened with it. The process's last
 * writable open frees the objects that it owns, and its last open of all unmaps the heap.
 *
 * Return: zero.
 */
int ralloc_close(struct ralloc_heap *heap);

/**
 * ralloc_base() - get a heap's address, which is the same in every member
 * @heap: the heap
 *
 * Return: the address.
 */
void *ralloc_base(const struct ralloc_heap *heap);

/**
 * ralloc_heap_of() - find this process's handle for the heap that holds an address
 * @ptr: the address
 *
 * The handle is a writable one if the process has any. It is not a new open, and
 * lasts until the last open with the same access is closed. Takes constant time.
 *
 * Return: the heap, or NULL.
 */
struct ralloc_heap *ralloc_heap_of(const void *ptr);

/**
 * ralloc_alloc() - allocate an object that lives until someone frees it
 * @heap: the heap
 * @size: in bytes; zero gets a unique object too
 *
 * Return: the object, aligned to 16 bytes, or NULL.
 */
void *ralloc_alloc(struct ralloc_heap *heap, size_t size);

/**
 * ralloc_alloc_owned() - allocate an object that cannot outlive this process
 * @heap: the heap
 * @size: in bytes
 *
 * The object is freed when the process closes the heap, exits, execs or is
 * killed, unless it has been handed on by then.
 *
 * Return: the object, or NULL.
 */
void *ralloc_alloc_owned(struct ralloc_heap *heap, size_t size);

/**
 * ralloc_calloc() - allocate an array that is filled with zeroes
 * @heap: the heap
 * @count: of elements
 * @size: of each
 *
 * Return: the array, or NULL.
 */
void *ralloc_calloc(struct ralloc_heap *heap, size_t count, size_t size);

/**
 * ralloc_aligned_alloc() - allocate an object at a multiple of an alignment
 * @heap: the heap
 * @align: a power of two
 * @size: in bytes
 *
 * Return: the object, or NULL.
 */
void *ralloc_aligned_alloc(struct ralloc_heap *heap, size_t align, size_t size);

/**
 * ralloc_realloc() - change the size of an object, which may move it
 * @heap: the heap
 * @ptr: the object, or NULL to allocate one
 * @size: in bytes
 *
 * An object that the caller owned stays owned. One that grows in small steps gets
 * up to half as much capacity again, if the heap has room, so the bytes copied are
 * linear in its final size. ralloc_usable_size() gives the capacity.
 *
 * Return: the object, or NULL, in which case @ptr is as it was.
 */
void *ralloc_realloc(struct ralloc_heap *heap, void *ptr, size_t size);

/**
 * ralloc_usable_size() - tell how many bytes of an object may be used
 * @heap: the heap
 * @ptr: the object
 *
 * Return: at least the size that was asked for, or zero if @ptr is no live object.
 */
size_t ralloc_usable_size(struct ralloc_heap *heap, const void *ptr);

/**
 * ralloc_free() - free an object, whichever process allocated it
 * @heap: the heap
 * @ptr: the object, or NULL
 *
 * Return: zero, or -1. A bad pointer is refused and changes nothing.
 */
int ralloc_free(struct ralloc_heap *heap, void *ptr);

/**
 * struct ralloc_stats - a heap's use of memory, in bytes unless it is a count
 * @limit: The most that @held may be.
 * @held: Taken from the system for objects.
 * @live: Of that, in allocated objects, at their usable sizes.
 * @cached: In per-CPU caches.
 * @idle: In free pages that have not gone back yet.
 * @metadata: Bitmaps, page map, tags and stacks, besides @held.
 * @released: Given back to the system, ever.
 * @gc_steps: Steps that the GC has taken for the present members.
 * @members: Processes that use the heap.
 */
struct ralloc_stats {
	uint64_t limit;
	uint64_t held;
	uint64_t live;
	uint64_t cached;
	uint64_t idle;
	uint64_t metadata;
	uint64_t released;
	uint64_t gc_steps;
	uint64_t members;
};

/**
 * ralloc_get_stats() - read a heap's statistics, which are exact while it is quiet
 * @heap: the heap
 * @stats: where to put them
 *
 * Return: zero, or -1.
 */
int ralloc_get_stats(struct ralloc_heap *heap, struct ralloc_stats *stats);

/**
 * ralloc_trim() - give all unused memory back now, rather than in a few seconds
 * @heap: the heap
 *
 * Return: zero, or -1.
 */
int ralloc_trim(struct ralloc_heap *heap);

/**
 * ralloc_check() - run the module's validators over a heap, which may be in use
 * @heap: the heap
 *
 * Return: zero, or -1 with errno EUCLEAN if it is damaged.
 */
int ralloc_check(struct ralloc_heap *heap);

/**
 * struct ralloc_info - a heap as others see it
 * @name: Empty if it has none.
 * @limit: The most that @held may be.
 * @held: Bytes taken from the system for objects.
 * @members: Processes that use it.
 * @uid: Its owner.
 * @gid: Its group.
 * @mode: Its permissions.
 * @flags: RALLOC_PERSISTENT.
 */
struct ralloc_info {
	char name[RALLOC_NAME_SIZE];
	uint64_t limit;
	uint64_t held;
	unsigned int members;
	uid_t uid;
	gid_t gid;
	mode_t mode;
	unsigned int flags;
};

/**
 * ralloc_get_info() - describe an open heap
 * @heap: the heap
 * @info: where to put it
 *
 * Return: zero, or -1.
 */
int ralloc_get_info(struct ralloc_heap *heap, struct ralloc_info *info);

/**
 * ralloc_list() - describe the heaps of this IPC namespace, in the order of their names
 * @visit: called for each, until it returns other than zero
 * @arg: for @visit
 *
 * Return: what @visit last returned, zero if there are no heaps, or -1.
 */
int ralloc_list(int (*visit)(const struct ralloc_info *info, void *arg), void *arg);

/**
 * ralloc_unlink() - remove a heap's name; its members go on using it
 * @name: the name of a heap that the caller owns
 *
 * Return: zero, or -1.
 */
int ralloc_unlink(const char *name);

/**
 * ralloc_set_access() - change who may open a heap by name
 * @heap: a heap that the caller owns
 * @uid: the new owner, which takes CAP_CHOWN, or -1
 * @gid: one of the caller's groups, or -1
 * @mode: read and write bits, or -1
 *
 * Return: zero, or -1.
 */
int ralloc_set_access(struct ralloc_heap *heap, uid_t uid, gid_t gid, mode_t mode);

/**
 * struct ralloc_member_info - one process's part in a heap
 * @id: Tells it from all other members that the heap ever has.
 * @owned: Bytes in the objects that it owns.
 * @cached: Bytes in its caches.
 * @pins: How many it holds.
 * @pid: In the caller's PID namespace, or zero if it is not visible there.
 * @writable: False for a reader.
 */
struct ralloc_member_info {
	uint64_t id;
	uint64_t owned;
	uint64_t cached;
	unsigned int pins;
	pid_t pid;
	bool writable;
};

/**
 * ralloc_members() - describe a heap's members
 * @heap: the heap
 * @visit: called for each, until it returns other than zero
 * @arg: for @visit
 *
 * Return: what @visit last returned, or -1.
 */
int ralloc_members(struct ralloc_heap *heap,
		   int (*visit)(const struct ralloc_member_info *member, void *arg), void *arg);

/**
 * ralloc_member_id() - get the caller's own id in a heap
 * @heap: the heap
 *
 * Return: the id, or zero.
 */
uint64_t ralloc_member_id(struct ralloc_heap *heap);

/**
 * struct ralloc_departure - a member has ended, and all that it held is free
 * @id: As in struct ralloc_member_info.
 * @lost: How many departures after this one were dropped because 1,024 were unread.
 * @pid: As in struct ralloc_member_info.
 * @orderly: It called ralloc_close(), rather than exiting or being killed.
 */
struct ralloc_departure {
	uint64_t id;
	uint64_t lost;
	pid_t pid;
	bool orderly;
};

/**
 * ralloc_watch() - get a descriptor that polls readable when a member has ended
 * @heap: the heap
 *
 * Return: a new close-on-exec descriptor for ralloc_next_departure(), or -1.
 * EUSERS means that the heap has 8,192 of them from readers, or from writers.
 */
int ralloc_watch(struct ralloc_heap *heap);

/**
 * ralloc_next_departure() - wait for a member to end, unless @fd is O_NONBLOCK
 * @fd: from ralloc_watch()
 * @departure: where to put it
 *
 * Return: zero, or -1. Once the heap itself has ended, errno is EPIPE.
 */
int ralloc_next_departure(int fd, struct ralloc_departure *departure);

/**
 * ralloc_strerror() - explain an errno value that this library has set
 * @error: the value
 *
 * Return: a message that must not be changed or freed.
 */
const char *ralloc_strerror(int error);

/* The hottest calls go straight through the GOT. */
#if defined(__GNUC__) && !defined(__clang__)
__typeof__(ralloc_alloc) ralloc_alloc __attribute__((noplt));
__typeof__(ralloc_alloc_owned) ralloc_alloc_owned __attribute__((noplt));
__typeof__(ralloc_free) ralloc_free __attribute__((noplt));
#endif

#ifdef __cplusplus
}
#endif

#include "ralloc_message.h"
#include "ralloc_reference.h"
#include "ralloc_share.h"

#endif
