/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A heap in one process's anonymous memory. It reserves nothing ahead, which
 * would count against RLIMIT_AS, but sits where nothing else is likely to be
 * mapped, and each part grows in place:
 *
 *   | member VMA | more slots -->     | page map -->     | heap -->
 *
 * Outside the arenas, the heap's addresses move through these sets:
 *
 *   unmapped --grow--> unused --take--> (arenas) --give--> pending --> deferred, retained
 *      ^                 | ^                                  |
 *      +-----unmap-------+ +--------------purge---------------+
 *
 * Lock order: @grow_lock, the mmap lock, @purge_lock, the span's lock.
 */
#ifndef RALLOC_PRIVATE_PRIVATE_HEAP_H
#define RALLOC_PRIVATE_PRIVATE_HEAP_H

#include <linux/mman.h>

#include "member/member.h"
#include "process/command.h"

/* Without strict overcommit, replacing part of such a mapping cannot fail for accounting. */
#define RALLOC_PRIVATE_MAP_FLAGS	(MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
/* The budget of a CPU's caches, unless the process has a low limit. */
#define RALLOC_PRIVATE_CACHE_BUDGET	SZ_32M

enum ralloc_density {
	RALLOC_DENSITY_UNKNOWN,
	RALLOC_DENSITY_SPARSE,
	RALLOC_DENSITY_DENSE,
};

/* How the process has used its last range of some kind predicts how it will use the next. */
struct ralloc_density_sample {
	unsigned long start, size;	/* of that range, until it has been sampled */
	enum ralloc_density density;
};

/* See huge_pages.c. Without a lock, these are hints. */
struct ralloc_huge_page_state {
	struct ralloc_density_sample samples[2];	/* for small objects, and for large */
	unsigned long peak_bytes;	/* of objects that are smaller than a huge page */
	unsigned long split_cursor;	/* an address, while huge pages are being split */
	unsigned int request_count;
	bool in_use;			/* some mapping has allowed huge pages */
};

struct ralloc_private_heap {
	struct ralloc_user_heap user;
	struct mm_struct *mm;		/* grabbed, once there is a member */
	const struct cred *cred;	/* what the purger maps with; likewise */
	unsigned long member_vma_start;

	struct mutex grow_lock;		/* writes to the next three */
	unsigned long map_bytes;	/* of the page map that are mapped */
	bool accounted;			/* its mappings count against a strict commit limit */
	u64 memcg_serial;		/* of the cgroup whose pressure it gets */
	unsigned long taken_at_check;	/* pages ever taken, at the last check of the margin */
	struct ralloc_huge_page_state huge_pages;

	struct ralloc_runset unmapped;	/* under the span's lock, like the next */
	struct ralloc_runset foreign;	/* where the process has mapped something else */

	struct mutex purge_lock;	/* the rest */
	struct ralloc_runset pending;	/* runs for the process or @purger, whichever is first */
	struct ralloc_runset deferred;	/* runs that only the process can purge */
	struct ralloc_runset retained;	/* runs that are locked, pinned or under @retain_pages */
	unsigned long retain_pages;
	struct ralloc_run *borrowed;	/* the one that the process is purging now */
	struct delayed_work purger;
	struct delayed_work retry;	/* makes @retained pending again; has no reference */
	struct list_head active_link;	/* among the running purgers; under their lock */
	wait_queue_head_t purged;
	bool purging;			/* @purger is queued or running, and has a reference */
};

static inline struct ralloc_private_heap *ralloc_private_heap_of(struct ralloc_user_heap *heap)
{
	return container_of(heap, struct ralloc_private_heap, user);
}

/* Zero if the calling thread is not under seccomp. Each new filter raises it. */
static inline unsigned long ralloc_seccomp_depth(void)
{
#ifdef CONFIG_SECCOMP
	return READ_ONCE(current->seccomp.mode) + atomic_read(&current->seccomp.filter_count);
#else
	return 0;
#endif
}

/* A private heap maps more slots when its stacks need them. */
static inline unsigned long ralloc_private_member_size(void)
{
	return ralloc_member_size(SZ_64K);
}

/* The end of the addresses for those, from the member VMA's start. */
static inline unsigned long ralloc_private_slots_limit(void)
{
	return ralloc_member_size(min(nr_cpu_ids, 256U) * (unsigned long)SZ_4M + SZ_4M);
}

/* The gaps that rounding leaves are the guard pages. */
static inline unsigned long ralloc_private_heap_map_address(unsigned long member_vma_start)
{
	return ALIGN(member_vma_start + ralloc_private_slots_limit() + PAGE_SIZE, SZ_2M);
}

static inline unsigned long ralloc_private_heap_limit(void)
{
	return min_t(unsigned long, roundup_pow_of_two(STACK_TOP) / 16, RALLOC_MAX_LIMIT);
}

extern const struct ralloc_inspect_ops ralloc_private_heap_inspect_ops;
extern const struct ralloc_command ralloc_private_commands[RALLOC_IOC_GROUP];

struct ralloc_private_heap *ralloc_private_heap_create(unsigned long member_vma_start,
						       unsigned long limit);

/* alloc.c */
bool ralloc_private_alloc(struct ralloc_member *member, const struct ralloc_alloc_spec *spec,
			  unsigned long *addr, bool *zeroed);
int ralloc_private_free(struct ralloc_member *member, unsigned long addr, bool check_only);
int ralloc_private_lock_run(struct ralloc_user_heap *heap, unsigned long addr,
			    struct ralloc_locked_run *locked);
unsigned long ralloc_private_round_pages(struct ralloc_user_heap *heap, unsigned long npages);
void ralloc_private_set_length(struct ralloc_locked_run *locked, unsigned long npages);

/* extent.c */
int ralloc_private_heap_grow(struct ralloc_private_heap *heap, struct file *filp, u64 bytes,
			     bool sparse);
int ralloc_private_heap_grow_at(struct ralloc_private_heap *heap, struct file *filp,
				unsigned long addr, unsigned long npages);

/* fork.c */
void ralloc_private_heap_fork(struct ralloc_member *parent, struct vm_area_struct *vma);

/* ioctl.c */
u16 ralloc_private_heap_end_request(struct ralloc_member *member, struct file *filp);

/* limits.c */
void ralloc_private_heap_release_all(struct ralloc_private_heap *heap);
void ralloc_private_heap_apply_limits(struct ralloc_member *member);

/* mmap.c */
long ralloc_private_heap_map(struct file *filp);
int ralloc_private_heap_mmap(struct vm_area_struct *vma);
int ralloc_private_heap_map_entries(struct ralloc_private_heap *heap, struct file *filp,
				    unsigned long npages);
void ralloc_private_heap_map_slots(struct ralloc_member *member, struct file *filp);

/* resize.c */
int ralloc_private_resize(struct ralloc_private_heap *heap, struct file *filp, unsigned long addr,
			  u64 bytes);
int ralloc_private_zero(struct ralloc_private_heap *heap, unsigned long addr);

#endif
