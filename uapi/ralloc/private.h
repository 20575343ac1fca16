/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * Private heaps: a process's own anonymous memory, managed by the module.
 *
 * The heap belongs to the address space, so any descriptor for /dev/ralloc
 * reaches it, and a forked child has a copy at the same address. The commands
 * of <ralloc/ioctl.h> work on it, with these differences:
 *
 * - There are no tags. RALLOC_IOC_FREE searches the caches for a double free.
 * - ENOMEM from an allocation asks for RALLOC_IOC_GROW.
 * - A refill or flush returns 1 while RALLOC_IOC_PURGE has work, and
 *   RALLOC_IOC_GC leaves it that work.
 *
 * The same commands can be issued with no descriptor and no system call; see
 * struct ralloc_request_slot.
 */
#ifndef _UAPI_RALLOC_PRIVATE_H
#define _UAPI_RALLOC_PRIVATE_H

#include <ralloc/ioctl.h>

/* For RALLOC_IOC_ALLOC: a run of its own whatever the size, so that @zeroed can be known. */
#define RALLOC_ALLOC_RUN	2U

/**
 * struct ralloc_ioc_private - RALLOC_IOC_CREATE_PRIVATE: make a heap, and map it
 * @head: @member is zero, and comes back as the heap's member mapping.
 * @base: Out: the heap's first address. It has none to use until it grows.
 * @map: Out: the address of the page map.
 * @max_cached: Out: the largest size class.
 * @secret: Out: random bits, for the library to recognise free objects by.
 *
 * Fails with EADDRINUSE if the address space has no room.
 */
struct ralloc_ioc_private {
	struct ralloc_ioc head;
	__aligned_u64 base;
	__aligned_u64 map;
	__aligned_u64 max_cached;
	__aligned_u64 secret;
};

#define RALLOC_GROW_SPARSE	1U	/* most of the new memory will stay untouched */

/**
 * struct ralloc_ioc_grow - RALLOC_IOC_GROW: map more memory for the heap
 * @head: Takes RALLOC_GROW_SPARSE.
 * @bytes: The least to add. Zero only asks for @extent.
 * @extent: Out: the bytes from the base that the page map covers. Free parts of that
 *	range may be unmapped.
 */
struct ralloc_ioc_grow {
	struct ralloc_ioc head;
	__aligned_u64 bytes;
	__aligned_u64 extent;
};

#define RALLOC_PURGE_ZEROED	1U	/* the range that is handed back now reads as zero */
#define RALLOC_PURGE_LAST	2U	/* lend no other */

/**
 * struct ralloc_ioc_purge - RALLOC_IOC_PURGE: borrow free pages to MADV_DONTNEED
 * @head: Takes RALLOC_PURGE_ZEROED and RALLOC_PURGE_LAST.
 * @start: In: the range that was borrowed last, or zero. Out: the next, or zero.
 * @length: Out: its length.
 *
 * The module purges those that nobody borrows, where it safely can.
 */
struct ralloc_ioc_purge {
	struct ralloc_ioc head;
	__aligned_u64 start;
	__aligned_u64 length;
};

/**
 * struct ralloc_ioc_run - RALLOC_IOC_RESIZE and RALLOC_IOC_ZERO
 * @head: No flags.
 * @object: A live object that has a run to itself, as any above 32 KiB does. Otherwise
 *	the error is EMLINK.
 * @bytes: For RALLOC_IOC_RESIZE, the new size, which is not zero. Otherwise zero.
 *
 * RALLOC_IOC_RESIZE never moves the object. It fails with ENOMEM if the pages after
 * the object are in use.
 *
 * RALLOC_IOC_ZERO replaces the object's pages with fresh ones if most of them are
 * unused. It fails with EBUSY if the caller is to write zeroes instead. After ENOMEM
 * the object is free.
 */
struct ralloc_ioc_run {
	struct ralloc_ioc head;
	__aligned_u64 object;
	__aligned_u64 bytes;
};

/**
 * struct ralloc_ioc_mapping - RALLOC_IOC_NOTE_MAPPING: count a block outside the heap
 * @head: No flags.
 * @start: The block, which is a mapping of its own. ENXIO if nothing is mapped there.
 * @old_size: Its size so far, or zero if it is new.
 * @new_size: Its size from now on, or zero if it is about to be unmapped.
 * @dense: Out: 1 if the last large block that the module sampled was mostly written to.
 * @reserved: Zero.
 */
struct ralloc_ioc_mapping {
	struct ralloc_ioc head;
	__aligned_u64 start;
	__aligned_u64 old_size;
	__aligned_u64 new_size;
	__u32 dense;
	__u32 reserved;
};

/**
 * struct ralloc_ioc_value - RALLOC_IOC_RETAIN and RALLOC_IOC_NEXT_HUGE_PAGE
 * @head: No flags.
 * @value: For RALLOC_IOC_RETAIN, the bytes of free pages that are never to be purged.
 *	Out of RALLOC_IOC_NEXT_HUGE_PAGE, the address of a huge page that the caller
 *	should split, or zero when there are no more.
 */
struct ralloc_ioc_value {
	struct ralloc_ioc head;
	__aligned_u64 value;
};

#define RALLOC_IOC_CREATE_PRIVATE	RALLOC_IOC_PRIVATE(0)
#define RALLOC_IOC_GROW			RALLOC_IOC_PRIVATE(1)
#define RALLOC_IOC_PURGE		RALLOC_IOC_PRIVATE(2)
#define RALLOC_IOC_RESIZE		RALLOC_IOC_PRIVATE(3)
#define RALLOC_IOC_ZERO			RALLOC_IOC_PRIVATE(4)
#define RALLOC_IOC_NOTE_MAPPING		RALLOC_IOC_PRIVATE(5)
#define RALLOC_IOC_RETAIN		RALLOC_IOC_PRIVATE(6)
#define RALLOC_IOC_NEXT_HUGE_PAGE	RALLOC_IOC_PRIVATE(7)

#define RALLOC_MMAP_REQUEST	(1ULL << 60)
#define RALLOC_REQUEST_SLOTS	4096

#define RALLOC_STATUS_PURGE		1U	/* RALLOC_IOC_PURGE has work */
#define RALLOC_STATUS_SPLIT		2U	/* RALLOC_IOC_NEXT_HUGE_PAGE has work */
#define RALLOC_STATUS_HUGE_PAGES	4U	/* the heap may have huge pages */
#define RALLOC_STATUS_SECCOMP		8U	/* the calling thread is under seccomp */
#define RALLOC_STATUS_RSEQ		16U	/* the calling thread has registered rseq */

/**
 * struct ralloc_request_slot - a command that is issued by a page fault
 * @arg: The address of the command's argument.
 * @command: An ioctl number. The module sets it to zero when the command is done.
 * @status: Out: the status bits above.
 * @result: Out: what the ioctl would return, or minus its error.
 *
 * A process has a page-aligned table of RALLOC_REQUEST_SLOTS slots. It maps two or more
 * pages of the device, shared and read-only, at the offset RALLOC_MMAP_REQUEST plus the
 * table's address, and may then close the device. To issue the command in slot n, it
 * reads byte n of successive pages of that mapping until @command is zero. A page that
 * has been read stays mapped until the module unmaps its half of the mapping.
 *
 * A request reaches only the caller's private heaps. Any other command fails with
 * ENOTTY or EMEDIUMTYPE. RALLOC_IOC_CREATE_PRIVATE fails with EPERM if a seccomp filter
 * has been installed since the mmap().
 */
struct ralloc_request_slot {
	__aligned_u64 arg;
	__u16 command;
	__u16 status;
	__s32 result;
};

#endif
