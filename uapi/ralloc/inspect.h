/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * Looking at heaps of every kind from outside, by number. @head.member is zero.
 *
 * A caller sees the heaps that were made in its PID namespace or below and that
 * it owns or may open. With CAP_SYS_ADMIN it sees all of those, and the kernel's.
 * Any other number gets ENOENT, and a question that a kind of heap has no answer
 * to gets EMEDIUMTYPE. No reply has an address in it.
 */
#ifndef _UAPI_RALLOC_INSPECT_H
#define _UAPI_RALLOC_INSPECT_H

#include <ralloc/ioctl.h>

enum {
	RALLOC_KIND_KERNEL,
	RALLOC_KIND_SHARED,
	RALLOC_KIND_PRIVATE,
	RALLOC_KIND_COLLECTED,
};

/**
 * struct ralloc_heap_row - a heap
 * @id: Its number, from 1.
 * @kind: One of the kinds above.
 * @uid: Its owner.
 * @pid: Its creator, or for a private heap its process.
 * @limit: The most that it may hold, or zero for no limit.
 * @held: This and the next seven are as in struct ralloc_ioc_stats.
 * @live: Bytes.
 * @cached: Bytes.
 * @idle: Bytes.
 * @metadata: Bytes.
 * @released: Bytes.
 * @gc_steps: For a collected heap, its cycles.
 * @members: A count.
 * @name: A string, which is empty unless it has a name in the caller's IPC namespace.
 */
struct ralloc_heap_row {
	__u32 id;
	__u32 kind;
	__u32 uid;
	__s32 pid;
	__aligned_u64 limit;
	__aligned_u64 held;
	__aligned_u64 live;
	__aligned_u64 cached;
	__aligned_u64 idle;
	__aligned_u64 metadata;
	__aligned_u64 released;
	__aligned_u64 gc_steps;
	__aligned_u64 members;
	char name[256];
};

/**
 * struct ralloc_class_row - a size class, or a cache of the kernel heap
 * @size: Of an object. Zero for those that are page runs of any length.
 * @runs: How many it has, with the empty ones.
 * @held: Bytes in the runs that are not empty.
 * @live: Of those, in allocated objects.
 * @cached: In per-CPU caches.
 * @name: A string, for a kernel cache.
 */
struct ralloc_class_row {
	__aligned_u64 size;
	__aligned_u64 runs;
	__aligned_u64 held;
	__aligned_u64 live;
	__aligned_u64 cached;
	char name[56];
};

/**
 * struct ralloc_member_row - a member
 * @id: Its number in the heap.
 * @pid: Of the process that joined, or zero if the caller's namespace hides it.
 * @owned: Bytes in the objects that it owns.
 * @cached: Bytes in its caches.
 * @gc_steps: Taken for it.
 */
struct ralloc_member_row {
	__u32 id;
	__s32 pid;
	__aligned_u64 owned;
	__aligned_u64 cached;
	__aligned_u64 gc_steps;
};

/**
 * struct ralloc_run_row - a run of pages that the heap holds
 * @page: Its first page, counted from the heap's start.
 * @npages: Its length.
 * @size: Of its objects, as in struct ralloc_class_row.
 * @regions: How many objects it has room for. Zero if it is a free run.
 * @used: How many of them are live or cached.
 */
struct ralloc_run_row {
	__u32 page;
	__u32 npages;
	__u32 size;
	__u16 regions;
	__u16 used;
};

/**
 * struct ralloc_ioc_rows - the commands that list
 * @head: No flags.
 * @rows: An array of the command's kind of row.
 * @cursor: Zero to start. Out: where to go on from. For heaps, the least number to list.
 * @id: The heap whose parts to list. Zero for RALLOC_IOC_LIST_HEAPS.
 * @count: In: the room in @rows, at most RALLOC_MAX_COUNT. Out: how many were
 *	stored, which is less only at the end.
 *
 * Rows are read without stopping the heap, so they are exact only while it is quiet.
 */
struct ralloc_ioc_rows {
	struct ralloc_ioc head;
	__aligned_u64 rows;
	__aligned_u64 cursor;
	__u32 id;
	__u32 count;
};

/**
 * struct ralloc_ioc_tend - RALLOC_IOC_GC_BY_ID and RALLOC_IOC_CHECK_BY_ID
 * @head: No flags.
 * @id: The heap. A GC takes the right to write to it, or fails with EROFS.
 * @reserved: Zero.
 */
struct ralloc_ioc_tend {
	struct ralloc_ioc head;
	__u32 id;
	__u32 reserved;
};

#define RALLOC_IOC_LIST_HEAPS	RALLOC_IOC_INSPECT(0)
#define RALLOC_IOC_LIST_CLASSES	RALLOC_IOC_INSPECT(1)
#define RALLOC_IOC_LIST_MEMBERS	RALLOC_IOC_INSPECT(2)
#define RALLOC_IOC_LIST_RUNS	RALLOC_IOC_INSPECT(3)
#define RALLOC_IOC_GC_BY_ID	RALLOC_IOC_INSPECT(4)
#define RALLOC_IOC_CHECK_BY_ID	RALLOC_IOC_INSPECT(5)

#endif
