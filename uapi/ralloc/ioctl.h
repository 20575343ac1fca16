/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The ioctls of /dev/ralloc.
 *
 * An open descriptor is bound to one heap, by RALLOC_IOC_CREATE. A process
 * becomes a member of that heap by mapping RALLOC_MMAP_MEMBER, and names its
 * membership by that mapping's address.
 *
 * Every argument starts with struct ralloc_ioc. Structures may grow at the end:
 * the module accepts a longer one if the part that it does not know is zero.
 * Reserved fields must be zero.
 *
 * Errors mean the same everywhere:
 *
 *   ENOTTY      unknown command
 *   EMSGSIZE    the structure is too short
 *   E2BIG       the structure is too long, or not zero past the known part
 *   EOPNOTSUPP  unknown flag, or a reserved field is not zero
 *   EFAULT      a structure or an array cannot be read or written
 *   EBADFD      the descriptor has no heap, or already has one
 *   ENOTCONN    @member is not a membership of the calling process
 *   EMEDIUMTYPE the command is for another kind of heap
 *   EROFS       the member or descriptor is read-only
 *   EDOM        an alignment, size class, limit or address is not a valid one
 *   ERANGE      a count is past its limit
 *   EOVERFLOW   a size is too large for any heap
 *   ENOMEM      the heap, its cgroup or the system is out of memory
 *   ENXIO       the pointer is outside the heap
 *   EINVAL      the pointer is inside an object, not at its start
 *   EALREADY    the object is already free or, in a shared heap, published or sent
 *   EUCLEAN     a mapped cache was overwritten; it has been reset, and what it
 *               held comes back when the member leaves
 *
 * No command fails with EINTR.
 */
#ifndef _UAPI_RALLOC_IOCTL_H
#define _UAPI_RALLOC_IOCTL_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define RALLOC_DEVICE		"/dev/ralloc"
/* Changes only if programs built for an earlier value would break. */
#define RALLOC_ABI_VERSION	2

#define RALLOC_MIN_LIMIT	(1ULL << 16)
#define RALLOC_MAX_LIMIT	(1ULL << 40)
#define RALLOC_MAX_COUNT	65536

/* Offsets for mmap(), which must be MAP_SHARED. See <ralloc/layout.h>. */
#define RALLOC_MMAP_SHIFT	40
#define RALLOC_MMAP_DATA	(0ULL << RALLOC_MMAP_SHIFT)	/* at the heap's base */
#define RALLOC_MMAP_MAP		(1ULL << RALLOC_MMAP_SHIFT)	/* read-only */
#define RALLOC_MMAP_TAGS	(2ULL << RALLOC_MMAP_SHIFT)
#define RALLOC_MMAP_MEMBER	(3ULL << RALLOC_MMAP_SHIFT)	/* whole */
#define RALLOC_MMAP_PRIVATE	(4ULL << RALLOC_MMAP_SHIFT)	/* from here, for the module's use */

/**
 * struct ralloc_ioc - the start of every argument
 * @size: Of the whole structure.
 * @flags: The command's own.
 * @member: The address of the caller's member mapping. Commands that concern a
 *	whole heap also take zero, for the descriptor's heap.
 */
struct ralloc_ioc {
	__u32 size;
	__u32 flags;
	__aligned_u64 member;
};

/**
 * struct ralloc_ioc_version - RALLOC_IOC_VERSION
 * @head: @member is zero.
 * @abi: Out: the module's RALLOC_ABI_VERSION.
 * @page_size: Out: the unit of the page map, and of large objects.
 */
struct ralloc_ioc_version {
	struct ralloc_ioc head;
	__u32 abi;
	__u32 page_size;
};

/**
 * struct ralloc_ioc_create - RALLOC_IOC_CREATE: make a heap for this descriptor
 * @head: @member is zero.
 * @limit: The most memory that it may hold, in bytes. Zero for the default.
 * @base: Its address in every member, page-aligned. Zero lets the module choose.
 *
 * The heap's memory and metadata are charged to the caller's cgroup.
 */
struct ralloc_ioc_create {
	struct ralloc_ioc head;
	__aligned_u64 limit;
	__aligned_u64 base;
};

/**
 * struct ralloc_ioc_describe - RALLOC_IOC_DESCRIBE: how to map the heap
 * @head: Selects the heap. The rest is output.
 * @base: The address for RALLOC_MMAP_DATA.
 * @limit: The length for RALLOC_MMAP_DATA. It can exceed the limit on memory, which
 *	RALLOC_IOC_INFO gives.
 * @map_size: The length for RALLOC_MMAP_MAP.
 * @tags_size: The length for RALLOC_MMAP_TAGS.
 * @member_size: The length for RALLOC_MMAP_MEMBER.
 * @max_cached: The largest size class. Anything larger is a run of whole pages.
 * @writable: 1 if the caller may change the heap, else 0.
 */
struct ralloc_ioc_describe {
	struct ralloc_ioc head;
	__aligned_u64 base;
	__aligned_u64 limit;
	__aligned_u64 map_size;
	__aligned_u64 tags_size;
	__aligned_u64 member_size;
	__u32 max_cached;
	__u32 writable;
};

#define RALLOC_ALLOC_OWNED	1U	/* freed when the member ends */

/**
 * struct ralloc_ioc_alloc - RALLOC_IOC_ALLOC: allocate objects of one size
 * @head: Takes RALLOC_ALLOC_OWNED.
 * @bytes: Of each object.
 * @align: Zero or a power of two. Objects are always aligned to 16 bytes.
 * @objects: An array of @count __u64, for their addresses.
 * @count: At most RALLOC_MAX_COUNT.
 * @done: Out: how many were allocated. The call fails if that is not all.
 * @zeroed: Out: 1 if they are known to hold only zeroes.
 * @reserved: Zero.
 */
struct ralloc_ioc_alloc {
	struct ralloc_ioc head;
	__aligned_u64 bytes;
	__aligned_u64 align;
	__aligned_u64 objects;
	__u32 count;
	__u32 done;
	__u32 zeroed;
	__u32 reserved;
};

#define RALLOC_FREE_CHECK	1U	/* only tell whether they could be freed */

/**
 * struct ralloc_ioc_free - RALLOC_IOC_FREE: free objects of any sizes, in order
 * @head: Takes RALLOC_FREE_CHECK.
 * @objects: An array of @count __u64 addresses.
 * @count: At most RALLOC_MAX_COUNT.
 * @done: Out: how many were freed. The call stops at the first bad address.
 */
struct ralloc_ioc_free {
	struct ralloc_ioc head;
	__aligned_u64 objects;
	__u32 count;
	__u32 done;
};

/**
 * struct ralloc_ioc_cache - RALLOC_IOC_REFILL and RALLOC_IOC_FLUSH
 * @head: No flags.
 * @object: Out of a refill, or in to a flush. It has the member's cached tag.
 * @size_class: The stack to use.
 * @reserved: Zero.
 *
 * These pop from and push to the calling CPU's stack, as a restartable sequence
 * would, but refill an empty stack and flush a full one.
 */
struct ralloc_ioc_cache {
	struct ralloc_ioc head;
	__aligned_u64 object;
	__u32 size_class;
	__u32 reserved;
};

/*
 * RALLOC_IOC_GC takes a bare struct ralloc_ioc. It waits for dead members to be
 * swept, empties every cache and gives all free pages back to the system.
 */
#define RALLOC_GC_STEP		1U	/* only one step, on this member and CPU */

/* RALLOC_IOC_CHECK takes one too. It fails with EUCLEAN if the validators do. */

/**
 * struct ralloc_ioc_stats - RALLOC_IOC_STATS
 * @head: Selects the heap. The rest is output, exact while the heap is quiet.
 * @held: Bytes of memory that the heap has from the system.
 * @live: Of those, in allocated objects.
 * @cached: In per-CPU caches.
 * @idle: In free pages that have not gone back yet.
 * @metadata: Bytes of bitmaps, page map, tags and stacks, besides @held.
 * @released: Bytes given back to the system, ever.
 * @gc_steps: Taken for the present members.
 * @members: How many there are.
 */
struct ralloc_ioc_stats {
	struct ralloc_ioc head;
	__aligned_u64 held;
	__aligned_u64 live;
	__aligned_u64 cached;
	__aligned_u64 idle;
	__aligned_u64 metadata;
	__aligned_u64 released;
	__aligned_u64 gc_steps;
	__aligned_u64 members;
};

/* Commands are numbered in groups of 32. This file's are the first. */
#define RALLOC_IOC_TYPE		0xd7
#define RALLOC_IOC_GROUP	32
#define RALLOC_IOC_SHARED(n)	_IO(RALLOC_IOC_TYPE, 1 * RALLOC_IOC_GROUP + (n))
#define RALLOC_IOC_PRIVATE(n)	_IO(RALLOC_IOC_TYPE, 2 * RALLOC_IOC_GROUP + (n))
#define RALLOC_IOC_COLLECTED(n)	_IO(RALLOC_IOC_TYPE, 3 * RALLOC_IOC_GROUP + (n))
#define RALLOC_IOC_INSPECT(n)	_IO(RALLOC_IOC_TYPE, 4 * RALLOC_IOC_GROUP + (n))

#define RALLOC_IOC_VERSION	_IO(RALLOC_IOC_TYPE, 0)
#define RALLOC_IOC_CREATE	_IO(RALLOC_IOC_TYPE, 1)
#define RALLOC_IOC_DESCRIBE	_IO(RALLOC_IOC_TYPE, 2)
#define RALLOC_IOC_ALLOC	_IO(RALLOC_IOC_TYPE, 3)
#define RALLOC_IOC_FREE		_IO(RALLOC_IOC_TYPE, 4)
#define RALLOC_IOC_REFILL	_IO(RALLOC_IOC_TYPE, 5)
#define RALLOC_IOC_FLUSH	_IO(RALLOC_IOC_TYPE, 6)
#define RALLOC_IOC_GC		_IO(RALLOC_IOC_TYPE, 7)
#define RALLOC_IOC_CHECK	_IO(RALLOC_IOC_TYPE, 8)
#define RALLOC_IOC_STATS	_IO(RALLOC_IOC_TYPE, 9)

#endif
