/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * Collected heaps: their objects, mappings and ioctls.
 *
 * RALLOC_IOC_GC_CREATE, on /dev/ralloc, returns a descriptor for a new heap. The
 * other commands and the mappings are that descriptor's. A thread attaches by
 * mapping RALLOC_GC_MMAP_THREAD, and passes the @id that it finds there as
 * struct ralloc_ioc's @member. It detaches when that mapping ends.
 *
 * A signal, a stop or a freezer interrupts a wait for a flip. The call is then
 * restarted, with what was left of its timeout, and never fails with EINTR.
 *
 * Errors are those of <ralloc/ioctl.h>, and:
 *
 *   EUCLEAN     the heap is poisoned, for good; its statistics say why
 *   ETIMEDOUT   a thread in the heap did not stop for a flip
 *   EPERM       the thread is outside the heap, or is inside and tried to enter
 *   EBUSY       the thread is in another call
 *   EUSERS      from mmap(): the heap has RALLOC_GC_MAX_THREADS threads
 *   ENOENT      no root has that name
 *   EEXIST      a root has that name
 */
#ifndef _UAPI_RALLOC_COLLECTED_H
#define _UAPI_RALLOC_COLLECTED_H

#include <ralloc/ioctl.h>

#define RALLOC_GC_MIN_LIMIT	(1ULL << 20)
#define RALLOC_GC_MAX_LIMIT	(1ULL << 38)
#define RALLOC_GC_MAX_THREADS	4096
#define RALLOC_GC_MAX_ROOTS	(1U << 24)
#define RALLOC_GC_MAX_NAMES	1024
#define RALLOC_GC_NAME_SIZE	64

/*
 * An object is a header word, pointer slots and raw words, in that order. A
 * pointer to it is the address just past the header. A slot holds zero, such a
 * pointer, or anything with a bit of RALLOC_GC_TAG_MASK set.
 *
 *   63          32 31  24 23   16 15    8 7    0
 *   | the user's  | zero | slots | words | kind |
 *
 * "words" counts slots and raw words. A large or pinned object has whole pages
 * to itself and starts RALLOC_GC_LARGE_OFFSET bytes into them. The module keeps
 * its size elsewhere, and neither reads nor writes those bytes.
 */
#define RALLOC_GC_TAG_MASK	7
#define RALLOC_GC_WORDS_SHIFT	8
#define RALLOC_GC_SLOTS_SHIFT	16
#define RALLOC_GC_TYPE_SHIFT	32
#define RALLOC_GC_MAX_WORDS	255
#define RALLOC_GC_LARGE_OFFSET	32

#define RALLOC_GC_KIND_SMALL	0xa5
#define RALLOC_GC_KIND_WEAK	0xb5	/* two raw words: the target, and one for the module */
#define RALLOC_GC_KIND_LARGE	0xc5

/* Offsets for mmap(), which must be MAP_SHARED and whole. */
#define RALLOC_GC_MMAP_DATA	0ULL		/* at the heap's base */
#define RALLOC_GC_MMAP_THREAD	(1ULL << 44)

/**
 * struct ralloc_gc_mutator - the start of a thread's mapping
 * @cursor: The next free address in the thread's allocation buffer.
 * @limit: The buffer's end. The module may zero it at any time.
 * @top: The address past the last root. They start at RALLOC_GC_ROOTS_OFFSET.
 * @view: Where movable objects' addresses start, until the next flip.
 * @stop: Not zero if the thread should call RALLOC_IOC_GC_POLL.
 * @id: The thread's number.
 *
 * The bytes from here to the roots are userland's. A guard page ends the mapping.
 */
struct ralloc_gc_mutator {
	__aligned_u64 cursor;
	__aligned_u64 limit;
	__aligned_u64 top;
	__aligned_u64 view;
	__u32 stop;
	__u32 id;
};

#define RALLOC_GC_ROOTS_OFFSET	256

#define RALLOC_GC_CREATE_STRESS	1U	/* collect at every allocation, poll and entry */

/**
 * struct ralloc_ioc_gc_create - RALLOC_IOC_GC_CREATE
 * @head: Takes RALLOC_GC_CREATE_STRESS. For the rest, zero picks a default.
 * @limit: The most memory that the heap may hold, with its copy reserve.
 * @floor: It may hold this much however little is alive.
 * @growth: Flip at this percentage of what survived, from 110 to 10000.
 * @timeout_ms: How long a flip waits for threads, at most an hour.
 * @roots: How many each thread has room for.
 * @reserved: Zero.
 *
 * Returns a close-on-exec descriptor. The caller's cgroup and user pay.
 */
struct ralloc_ioc_gc_create {
	struct ralloc_ioc head;
	__aligned_u64 limit;
	__aligned_u64 floor;
	__u32 growth;
	__u32 timeout_ms;
	__u32 roots;
	__u32 reserved;
};

/**
 * struct ralloc_ioc_gc_describe - RALLOC_IOC_GC_DESCRIBE
 * @head: @member is zero. The rest is output.
 * @base: The address for RALLOC_GC_MMAP_DATA.
 * @data_size: Its length.
 * @view_size: The length of the range that starts at a thread's @view.
 * @thread_size: The length for RALLOC_GC_MMAP_THREAD.
 */
struct ralloc_ioc_gc_describe {
	struct ralloc_ioc head;
	__aligned_u64 base;
	__aligned_u64 data_size;
	__aligned_u64 view_size;
	__aligned_u64 thread_size;
};

#define RALLOC_GC_ALLOC_PINNED	1U	/* never moves, and has no slots */

/**
 * struct ralloc_ioc_gc_alloc - RALLOC_IOC_GC_ALLOC
 * @head: Takes RALLOC_GC_ALLOC_PINNED.
 * @words: Of the object, without its header.
 * @slots: How many of them are pointer slots.
 * @object: Out: a pointer to it. The caller writes its header.
 *
 * A large or pinned object is zeroed. Any other is not, and is the first in a
 * new allocation buffer.
 */
struct ralloc_ioc_gc_alloc {
	struct ralloc_ioc head;
	__aligned_u64 words;
	__aligned_u64 slots;
	__aligned_u64 object;
};

/*
 * These take a bare struct ralloc_ioc. A thread starts outside the heap. Inside,
 * it may hold pointers, and a flip waits until it leaves or is in ALLOC, POLL or
 * COLLECT. COLLECT ends any cycle, runs a new one and gives free memory back.
 * STEP does a little of a cycle, inside or outside, and returns 1 if more is left.
 */
#define RALLOC_GC_COLLECT_START	1U	/* return after the flip */
#define RALLOC_GC_STEP_FOREVER	1U	/* from outside: do every cycle, until detached */

/**
 * struct ralloc_ioc_gc_weak - RALLOC_IOC_GC_WEAK: read a weak reference
 * @head: No flags.
 * @object: In: the reference. Out: its target, which now survives the cycle, or zero.
 */
struct ralloc_ioc_gc_weak {
	struct ralloc_ioc head;
	__aligned_u64 object;
};

#define RALLOC_GC_ROOT_EXCL	1U	/* fail if the name exists */

/**
 * struct ralloc_ioc_gc_root - RALLOC_IOC_GC_SET_ROOT and RALLOC_IOC_GC_GET_ROOT
 * @head: Setting takes RALLOC_GC_ROOT_EXCL.
 * @value: As in a slot. Setting zero removes the name.
 * @name: Not empty, and terminated.
 */
struct ralloc_ioc_gc_root {
	struct ralloc_ioc head;
	__aligned_u64 value;
	char name[RALLOC_GC_NAME_SIZE];
};

enum ralloc_gc_phase {
	RALLOC_GC_IDLE,
	RALLOC_GC_SCAN,		/* copying what is reachable */
	RALLOC_GC_WEAK,		/* updating and clearing weak references */
	RALLOC_GC_UNMAP,	/* taking from-space out of page tables */
	RALLOC_GC_SWEEP,	/* freeing it, and dead large objects */
	RALLOC_GC_TRIM,		/* shrinking to fit what survived */
};

enum ralloc_gc_poison {
	RALLOC_GC_HEALTHY,
	RALLOC_GC_BAD_POINTER,	/* a slot or root does not point to an object */
	RALLOC_GC_BAD_HEADER,
	RALLOC_GC_BAD_ROOTS,	/* a thread's @top is outside its roots */
	RALLOC_GC_OVERLAP,	/* there was more to copy than had been allocated */
};

#define RALLOC_GC_PAUSE_BUCKETS	16

/**
 * struct ralloc_gc_stats - the state of a collected heap
 * @limit: As it was created.
 * @held: Bytes of memory that it has from the system.
 * @used: Bytes of objects and allocation buffers, dead or alive.
 * @live: What @used was when the last cycle ended.
 * @flips: Cycles started.
 * @traps: Faults that had to scan a page.
 * @copied: Bytes, in all finished cycles.
 * @pause_ns: The sum of all pauses. A pause is a fault, or a call that allocates,
 *	polls or enters, with any waiting.
 * @max_pause_ns: The longest.
 * @pauses: Element i counts those under 2048 << i nanoseconds that no earlier
 *	one does. The last has no bound.
 * @culprit: The value or address that poisoned the heap.
 * @poison: An enum ralloc_gc_poison.
 * @phase: An enum ralloc_gc_phase.
 * @threads: How many are attached.
 * @names: How many named roots there are.
 */
struct ralloc_gc_stats {
	__aligned_u64 limit;
	__aligned_u64 held;
	__aligned_u64 used;
	__aligned_u64 live;
	__aligned_u64 flips;
	__aligned_u64 traps;
	__aligned_u64 copied;
	__aligned_u64 pause_ns;
	__aligned_u64 max_pause_ns;
	__aligned_u64 pauses[RALLOC_GC_PAUSE_BUCKETS];
	__aligned_u64 culprit;
	__u32 poison;
	__u32 phase;
	__u32 threads;
	__u32 names;
};

/**
 * struct ralloc_ioc_gc_stats - RALLOC_IOC_GC_STATS
 * @head: @member is zero.
 * @stats: Out.
 */
struct ralloc_ioc_gc_stats {
	struct ralloc_ioc head;
	struct ralloc_gc_stats stats;
};

#define RALLOC_IOC_GC_CREATE	RALLOC_IOC_COLLECTED(0)
#define RALLOC_IOC_GC_DESCRIBE	RALLOC_IOC_COLLECTED(1)
#define RALLOC_IOC_GC_STATS	RALLOC_IOC_COLLECTED(2)
#define RALLOC_IOC_GC_ENTER	RALLOC_IOC_COLLECTED(3)
#define RALLOC_IOC_GC_LEAVE	RALLOC_IOC_COLLECTED(4)
#define RALLOC_IOC_GC_POLL	RALLOC_IOC_COLLECTED(5)
#define RALLOC_IOC_GC_ALLOC	RALLOC_IOC_COLLECTED(6)
#define RALLOC_IOC_GC_COLLECT	RALLOC_IOC_COLLECTED(7)
#define RALLOC_IOC_GC_STEP	RALLOC_IOC_COLLECTED(8)
#define RALLOC_IOC_GC_WEAK	RALLOC_IOC_COLLECTED(9)
#define RALLOC_IOC_GC_SET_ROOT	RALLOC_IOC_COLLECTED(10)
#define RALLOC_IOC_GC_GET_ROOT	RALLOC_IOC_COLLECTED(11)

#endif
