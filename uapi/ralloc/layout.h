/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * What the module maps into a process, besides the heap's own memory. A program
 * that keeps to the ioctls needs only the member mapping's address.
 */
#ifndef _UAPI_RALLOC_LAYOUT_H
#define _UAPI_RALLOC_LAYOUT_H

#include <linux/types.h>

/*
 * The member mapping holds, in this order: struct ralloc_control, one struct
 * ralloc_cpu_stacks for each CPU, and the slots of all stacks. The rseq CPU numbers
 * -1 and -2, which mean "no rseq", land on zeroes: stacks that are both empty and full.
 */
#define RALLOC_CPU0_OFFSET	32768
#define RALLOC_CPU_SHIFT	12
#define RALLOC_MAX_CLASSES	256

/*
 * A stack's fields are indices of 64-bit slots, which count from the start of its
 * struct ralloc_cpu_stacks. Slots @base up to @top hold the addresses of cached
 * objects, and there is room up to @end. Userland changes a stack only in a
 * restartable sequence on its CPU, and commits by storing @top. It must not pop below
 * @low without first lowering @low, which tells the GC how deep the stack has been used.
 */
struct ralloc_mapped_stack {
	__u32 top;
	__u32 low;
};

struct ralloc_mapped_bounds {
	__u32 base;
	__u32 end;
};

/* By size class. These are two arrays so that an index needs no scale above 8. */
struct ralloc_cpu_stacks {
	struct ralloc_mapped_stack stacks[RALLOC_MAX_CLASSES];
	struct ralloc_mapped_bounds bounds[RALLOC_MAX_CLASSES];
};

/*
 * Every object of a shared heap has a tag that says who holds it. Freeing sets
 * the tag before it pushes, and allocating sets it after it pops, so a member's
 * tags name all that it holds whenever it dies. Only an object with the heap's tag
 * or an owned tag may be freed, sent or published.
 */
#define RALLOC_TAG_FREE		0	/* in the module's bitmaps */
#define RALLOC_TAG_HEAP		1	/* live, until someone frees it */
#define RALLOC_TAG_MODULE	2	/* the module's to free: a root, or replaced but pinned */
#define RALLOC_TAG_PUBLISHED	3	/* in a slot */
#define RALLOC_TAG_UNMARKED	4	/* published; RALLOC_IOC_FREE_ORPHANS has not reached it */
#define RALLOC_TAG_UNSCANNED	5	/* published; that has reached it, but not read it */
#define RALLOC_TAG_QUEUED	15	/* a message or a job whose sender has detached */
#define RALLOC_TAG_SENDER	16	/* and up to RALLOC_TAG_MEMBER: see struct ralloc_ring */
#define RALLOC_TAG_OWNED	0x4000	/* plus a member's number: live while it is */
#define RALLOC_TAG_CACHED	0x8000	/* plus a member's number: in its caches */
#define RALLOC_TAG_SPARE	0xc000	/* plus the number of the member that freed it */
#define RALLOC_TAG_MEMBER	0x3fff

#define RALLOC_MARKS		16384
#define RALLOC_PINS		512

/**
 * struct ralloc_control - the start of the member mapping
 * @id: The member's number, from 1.
 * @mark_shift: Log2 of the bytes of heap that one of @marks covers.
 * @serial: Tells this member from all others that the heap ever has. Not zero.
 * @leaving: Set it before unmapping, to tell watchers that this was no accident.
 * @nr_pins: Raise it to cover a pin before using that one.
 * @pins: Addresses of objects that must not be freed though replaced, or zero.
 * @marks: Set a byte before giving the member's tag to an object that starts in
 *	that part of the heap. Only marked parts are swept when the member ends.
 * @clock_offset_ns: The CLOCK_MONOTONIC offset of the time namespace that it joined in.
 */
struct ralloc_control {
	__u32 id;
	__u32 mark_shift;
	__aligned_u64 serial;
	__u32 leaving;
	__u32 nr_pins;
	__aligned_u64 pins[RALLOC_PINS];
	__u8 marks[RALLOC_MARKS];
	__s64 clock_offset_ns;
};

/**
 * struct ralloc_map_entry - one page of the heap, in the read-only page map
 * @start: The low 32 bits of the address of the run that holds the page.
 * @magic: For an address p in the page, let x be the 64-bit product of @magic
 *	and (__u32)(p - @start). An object starts at p exactly if (__u32)x is
 *	below @bound, and x >> 32 is then its index in the run.
 * @bound: Its low byte is the size class. Zero if the page is the first of a
 *	large object, when @magic is its length in pages, and in an empty entry.
 * @tags: The index of the run's first tag.
 *
 * The entry of a page in which no object can start is all zeroes.
 */
struct ralloc_map_entry {
	__u32 start;
	__u32 magic;
	__u32 bound;
	__u32 tags;
};

#endif
