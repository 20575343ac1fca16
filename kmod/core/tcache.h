/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Per-CPU caches, after jemalloc's thread caches. A tcache is one CPU's share of
 * the kernel heap or of a member, and a tbin is its stack for one class.
 *
 * A tbin changes only between ralloc_tbin_enter() and ralloc_tbin_leave(): on
 * its CPU, with preemption off. Arenas are locked and memory is allocated
 * outside, by way of a batch on the C stack. Entering fails in an interrupt
 * that finds the tbin entered and in a task that has changed CPU. Both then go
 * straight to the arenas.
 *
 * A mapped tbin is also changed by restartable sequences in userland. A task may
 * enter it, since the switch to that task has restarted any sequence in progress.
 * An interrupt may do so only if the tcache's @in_sequence returns false.
 */
#ifndef RALLOC_CORE_TCACHE_H
#define RALLOC_CORE_TCACHE_H

#include <ralloc/layout.h>

#include "core/class.h"
#include "core/stack.h"

/* The default of a tcache's @max_slots. */
#define RALLOC_TBIN_MAX_SLOTS	4096U
#define RALLOC_TBIN_MAX_FILL	256U
/* A mapped tbin pays for a system call with each batch. */
#define RALLOC_MAPPED_MAX_FILL	1024U
/* A slot counts as this many bytes at least, which bounds a tcache's slots too. */
#define RALLOC_SLOT_WEIGHT	128U

struct ralloc_tbin;
struct ralloc_tcache;

struct ralloc_slots {
	unsigned long *slots;
	unsigned int first;	/* the index of slot zero, as userland sees it */
};

/**
 * struct ralloc_tcache_ops - what a tcache needs of its owner
 * @alloc_slots: Find room for a stack, whose @capacity is a power of two.
 * @free_slots: Give it back. Does not sleep.
 * @report: A flush met a bad address, or a mapped stack made no sense (-EUCLEAN).
 * @in_sequence: Whether this interrupt has stopped a restartable sequence that may be
 *	using a mapped stack. Optional.
 * @deposit: Keep a batch from a tbin that only overflows, or refuse it. Optional.
 * @withdraw: Give up to @requested_count such objects to a refill, and return how many. Optional.
 * @sweep: Return what was deposited to its bins, after a sweep of the GC. Optional.
 */
struct ralloc_tcache_ops {
	struct ralloc_slots (*alloc_slots)(struct ralloc_tcache *tcache, unsigned int capacity,
					   gfp_t gfp);
	void (*free_slots)(struct ralloc_tcache *tcache, struct ralloc_slots slots,
			   unsigned int capacity);
	void (*report)(struct ralloc_tcache *tcache, struct ralloc_class *class,
		       struct ralloc_fault fault);
	bool (*in_sequence)(struct ralloc_tcache *tcache);
	bool (*deposit)(struct ralloc_tbin *tbin, const unsigned long *objs, unsigned int count);
	unsigned int (*withdraw)(struct ralloc_tbin *tbin, unsigned long *objs,
				 unsigned int requested_count);
	void (*sweep)(struct ralloc_tcache *tcache);
};

struct ralloc_tcache {
	const struct ralloc_tcache_ops *ops;
	const struct ralloc_holder *holder;
	unsigned int cpu;
	size_t budget;			/* for @bytes */
	u32 max_slots;			/* of one stack; a power of two */
	u32 max_streak;			/* batches in a row before their size doubles */
	u32 fill_bytes;			/* the most in a mapped tbin's batch */

	raw_spinlock_t lock;		/* the next three, and where stacks' slots are */
	struct list_head tbins;		/* those with any capacity, in the GC's order */
	unsigned int nr_tbins;
	size_t bytes;			/* what they would hold if full */

	/* Hints, which may lose an update. */
	unsigned int traffic;		/* on slow paths, ever; wraps */
	bool spread;			/* has met another CPU in the node's first arena */

	struct delayed_work gc;		/* pending while any tbin has capacity */
	unsigned long drain;		/* bit 0 asks @gc to empty every tbin */
	struct task_struct *visitor;	/* @gc, while it serves an offline CPU */
	bool sweeping;			/* @gc is running */
	unsigned long gc_steps;
};

/* Fields change only while the tbin is entered, unless they say otherwise. */
struct ralloc_tbin {
	struct ralloc_stack stack;
	struct ralloc_tcache *tcache;
	struct ralloc_class *class;
	struct ralloc_mapped_stack *mapped;	/* the truth about top and low, if set */
	struct list_head link;			/* under the tcache's lock */
	unsigned int seen_at;	/* a hint: the traffic at its last refill or flush */
	u32 first;		/* see struct ralloc_slots */
	u32 spilled;		/* flushed for lack of room since the last refill */
	u16 fill;		/* objects per refill or flush */
	u8 streak;		/* refills and flushes since @fill last grew */
	bool ran_empty;		/* since the GC's last visit */
	bool ran_full;		/* likewise */
};

/* What a tbin had, after ralloc_tbin_detach(). */
struct ralloc_detached_stack {
	struct ralloc_tbin *tbin;
	struct ralloc_slots slots;
	unsigned int capacity, depth;
};

enum ralloc_flush {
	RALLOC_FLUSH_NEWEST,
	RALLOC_FLUSH_OLDEST,	/* of the untouched ones */
	RALLOC_FLUSH_SURPLUS,	/* the newest, which another CPU is likely to want */
};

void ralloc_tbin_load(struct ralloc_tbin *tbin);

/* @tbin->mapped points into a struct ralloc_cpu_stacks. */
static inline struct ralloc_mapped_bounds *ralloc_tbin_bounds(const struct ralloc_tbin *tbin)
{
	return (void *)tbin->mapped + offsetof(struct ralloc_cpu_stacks, bounds);
}

static __always_inline bool ralloc_tbin_enter(struct ralloc_tbin *tbin)
{
	struct ralloc_tcache *tcache = tbin->tcache;

	preempt_disable();
	if (unlikely((tcache->cpu != smp_processor_id() &&
		      !(in_task() && READ_ONCE(tcache->visitor) == current)) ||
		     !ralloc_stack_claim(&tbin->stack))) {
		preempt_enable();
		return false;
	}
	if (tbin->mapped)
		ralloc_tbin_load(tbin);
	return true;
}

static __always_inline void ralloc_tbin_leave(struct ralloc_tbin *tbin)
{
	struct ralloc_stack *stack = &tbin->stack;

	if (tbin->mapped) {
		*tbin->mapped = (struct ralloc_mapped_stack) {
			.top = tbin->first + ralloc_stack_depth(stack),
			.low = tbin->first + ralloc_stack_untouched(stack),
		};
		*ralloc_tbin_bounds(tbin) = (struct ralloc_mapped_bounds) {
			.base = tbin->first,
			.end = tbin->first + ralloc_stack_capacity(stack),
		};
	}
	ralloc_stack_release(stack);
	preempt_enable();
}

static inline unsigned int ralloc_tbin_max_fill(const struct ralloc_tbin *tbin)
{
	if (!tbin->mapped)
		return RALLOC_TBIN_MAX_FILL;
	return clamp(tbin->tcache->fill_bytes / tbin->class->geo.size, 1U, RALLOC_MAPPED_MAX_FILL);
}

static inline size_t ralloc_tbin_weight(const struct ralloc_tbin *tbin)
{
	return max(tbin->class->geo.size, RALLOC_SLOT_WEIGHT);
}

void ralloc_tcache_init(struct ralloc_tcache *tcache, const struct ralloc_tcache_ops *ops,
			const struct ralloc_holder *holder, unsigned int cpu, size_t budget);
struct ralloc_tbin *ralloc_tcache_next(struct ralloc_tcache *tcache);
void ralloc_tcache_set_budget(struct ralloc_tcache *tcache, size_t budget);
bool ralloc_tcache_valid(struct ralloc_tcache *tcache);

void ralloc_tbin_init(struct ralloc_tbin *tbin, struct ralloc_tcache *tcache,
		      struct ralloc_class *class, struct ralloc_mapped_stack *mapped);
bool ralloc_tbin_resize(struct ralloc_tbin *tbin, unsigned int capacity, gfp_t gfp);
void ralloc_tbin_unlink(struct ralloc_tbin *tbin);
bool ralloc_tbin_detach(struct ralloc_tbin *tbin, struct ralloc_detached_stack *detached);
void ralloc_detached_stack_release(struct ralloc_detached_stack *detached);
void ralloc_tbin_destroy(struct ralloc_tbin *tbin);
void ralloc_tbin_return(struct ralloc_tbin *tbin, unsigned long *objs, unsigned int count);
void ralloc_tbin_flush(struct ralloc_tbin *tbin, unsigned int count, enum ralloc_flush which);
unsigned int ralloc_tbin_depth(struct ralloc_tbin *tbin);
bool ralloc_tbin_holds(struct ralloc_tbin *tbin, unsigned long addr);

/* refill.c */
unsigned int ralloc_tcache_arena(struct ralloc_tcache *tcache, struct ralloc_heap *heap);
unsigned int ralloc_tbin_alloc(struct ralloc_tbin *tbin, unsigned long *objs,
			       unsigned int requested_count, gfp_t gfp);
void ralloc_tbin_free(struct ralloc_tbin *tbin, unsigned long *objs, unsigned int count,
		      gfp_t gfp);

#endif
