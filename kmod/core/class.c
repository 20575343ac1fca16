// SPDX-License-Identifier: GPL-2.0-only
/* A size class across all arenas: where to allocate, and where a free belongs. */
#include <linux/bitmap.h>
#include <linux/sched.h>

#include "core/class.h"

/* Parked runs to look at for one of the right length. */
#define REUSE_SEARCH	8
/* A lengthened run is at most one part in this many of its bin. */
#define RUNS_BEFORE_LONGER	16

#define for_each_bin(bin, class)					\
	for (struct ralloc_bin *bin = (class)->bins;			\
	     bin < (class)->bins + (class)->heap->nr_arenas; bin++)

/* One allocation in progress. */
struct order {
	const struct ralloc_request *req;
	unsigned long *objs;
	unsigned int requested_count;
	unsigned int got;
	unsigned long npages;	/* of the one object, in a class without a size */
	unsigned long align;	/* in pages */
	bool zeroed;
};

/* A @size of zero makes a class for ralloc_class_alloc_pages(). */
void ralloc_class_init(struct ralloc_class *class, struct ralloc_heap *heap, u32 size,
		       struct ralloc_bin *bins)
{
	*class = (struct ralloc_class) { .heap = heap, .bins = bins, .key = class, .align = 1 };
	ralloc_geometry_init(&class->geo, size);
	for (unsigned int i = 0; i < heap->nr_arenas; i++)
		ralloc_bin_init(&bins[i], class, &heap->arenas[i]);
}

/*
 * Trade speed of growth for memory, in a class that has no run yet. Its runs are shorter,
 * its refills grow more slowly, and a request that has some regions takes no new run.
 */
void ralloc_class_make_compact(struct ralloc_class *class)
{
	class->compact = true;
	ralloc_geometry_shorten_runs(&class->geo);
}

static bool retire_in_use(struct ralloc_bin *bin)
{
	struct ralloc_run *run;

	spin_lock_irq(&bin->arena->lock);
	run = ralloc_bin_evict(bin);
	spin_unlock_irq(&bin->arena->lock);
	if (run)
		ralloc_arena_retire(bin, run);
	return run;
}

/* Turn the class's parked runs into free pages, and perhaps the others too. */
void ralloc_class_retire(struct ralloc_class *class, bool in_use_too)
{
	for_each_bin(bin, class) {
		if (!data_race(bin->npages))
			continue;
		while (ralloc_arena_retire_parked(bin->arena, bin) ||
		       (in_use_too && retire_in_use(bin)))
			cond_resched();
	}
}

/* Wait until a retired class can be freed while the rest of its heap lives on. */
void ralloc_class_quiesce(struct ralloc_class *class)
{
	synchronize_rcu_expedited();
	if (class->typesafe)
		rcu_barrier();
}

static void take_parked_pages(struct ralloc_bin *bin, struct order *order)
{
	unsigned int tries = REUSE_SEARCH;
	struct ralloc_run *run;

	list_for_each_entry(run, &bin->parked, link) {
		if (run->npages == order->npages &&
		    IS_ALIGNED(run->addr, order->align << PAGE_SHIFT)) {
			ralloc_bin_reuse(bin, run);
			order->got = ralloc_bin_take_from(bin, run, order->objs, 1,
							  order->req->holder);
			return;
		}
		if (!--tries)
			return;
	}
}

static void take_existing(struct ralloc_bin *bin, struct order *order)
{
	unsigned long flags;
	bool more = false;

	do {
		spin_lock_irqsave(&bin->arena->lock, flags);
		if (order->npages) {
			take_parked_pages(bin, order);
		} else {
			order->got += ralloc_bin_take(bin, order->objs + order->got,
						      order->requested_count - order->got,
						      order->req->holder);
			more = order->got < order->requested_count && ralloc_bin_has_room(bin);
		}
		spin_unlock_irqrestore(&bin->arena->lock, flags);
	} while (more);
}

static bool take_new_run(struct ralloc_bin *bin, struct order *order, unsigned long npages,
			 gfp_t gfp, bool grow)
{
	struct ralloc_class *class = bin->class;
	struct ralloc_heap *heap = class->heap;
	struct ralloc_arena *arena = bin->arena;
	struct ralloc_run *run = ralloc_arena_get(&arena, npages, order->align, gfp, grow);
	unsigned long flags;

	if (!run)
		return false;

	run->nregs = ralloc_geometry_regions(&class->geo, npages);
	run->nfree = run->nregs;
	bitmap_zero(run->free, RALLOC_RUN_REGIONS);
	bitmap_set(run->free, 0, run->nregs);
	if (heap->backing->bind && heap->backing->bind(class, run, gfp)) {
		ralloc_arena_put(arena, run);
		return false;
	}
	ralloc_pagemap_set(heap->map, run->addr, ralloc_mapped_pages(run), run, class->key);
	order->zeroed = run->zeroed;

	bin = &class->bins[arena - heap->arenas];
	spin_lock_irqsave(&arena->lock, flags);
	ralloc_bin_add(bin, run);
	order->got += ralloc_bin_take_from(bin, run, order->objs + order->got,
					   order->requested_count - order->got, order->req->holder);
	if (bin->watched)
		ralloc_bin_mark_dirty(bin);
	spin_unlock_irqrestore(&arena->lock, flags);
	return true;
}

static unsigned long run_length(struct ralloc_bin *bin, struct order *order)
{
	const struct ralloc_geometry *geo = &bin->class->geo;
	unsigned long held = data_race(bin->npages), length = geo->pages[RALLOC_RUN_LONG];

	if (order->npages)
		return order->npages;
	if (held < length)
		return geo->pages[RALLOC_RUN_SHORT];
	while (2 * length <= min_t(unsigned long, bin->class->heap->backing->longest,
				   held / RUNS_BEFORE_LONGER) &&
	       ralloc_geometry_regions(geo, 2 * length) < geo->max_regions)
		length *= 2;
	return length;
}

/* The preferred arena has nothing, and no pages come easily. One object will do. */
static noinline void fill_order_hard(struct ralloc_bin *home, struct order *order, gfp_t easy)
{
	struct ralloc_class *class = home->class;
	unsigned long least = order->npages ?: class->geo.pages[RALLOC_RUN_LEAST];
	gfp_t gfp = order->req->gfp;

	if (!order->npages && take_new_run(home, order, least, easy, true))
		return;

	for_each_bin(bin, class) {
		if ((gfp & __GFP_THISNODE) && bin->arena->node != home->arena->node)
			continue;
		take_existing(bin, order);
		if (order->got || take_new_run(bin, order, least, easy, false))
			return;
	}
	take_new_run(home, order, least, gfp, true);
}

static __always_inline void fill_order(struct ralloc_class *class, struct order *order)
{
	struct ralloc_bin *bin = &class->bins[order->req->arena];
	gfp_t easy = ralloc_easy_gfp(order->req->gfp);

	take_existing(bin, order);
	while (order->got < order->requested_count && !(order->got && class->compact) &&
	       take_new_run(bin, order, run_length(bin, order), easy, true))
		;
	if (unlikely(!order->got))
		fill_order_hard(bin, order, easy);
}

/* Allocate from 1 to @requested_count regions, or none if memory has run out. */
unsigned int ralloc_class_alloc(struct ralloc_class *class, unsigned long *objs,
				unsigned int requested_count, const struct ralloc_request *req)
{
	struct order order = {
		.req = req,
		.objs = objs,
		.requested_count = min(requested_count, RALLOC_BATCH),
		.align = class->align,
	};

	fill_order(class, &order);
	return order.got;
}

/* Allocate a run as one object. Returns its address, or zero. */
unsigned long ralloc_class_alloc_pages(struct ralloc_class *class, unsigned long npages,
				       unsigned long align, const struct ralloc_request *req,
				       bool *zeroed)
{
	unsigned long addr = 0;
	struct order order = {
		.req = req,
		.objs = &addr,
		.requested_count = 1,
		.npages = npages,
		.align = align,
	};

	fill_order(class, &order);
	*zeroed = order.zeroed;
	return addr;
}

/*
 * Lock the run that the page map has for @addr, if it belongs to one of
 * @nr_classes classes from @class on. Their bins must be one array.
 */
bool ralloc_class_lock_run(struct ralloc_class *class, unsigned int nr_classes,
			   unsigned long addr, struct ralloc_locked_run *locked)
{
	struct ralloc_heap *heap = class->heap;
	struct ralloc_run *run, *stale_run = NULL;

	rcu_read_lock();
	/* A split can move @addr to another run between the lookup and the lock. */
	while (likely((run = ralloc_pagemap_get(heap->map, addr, class->key)) != stale_run) &&
	       run) {
		struct ralloc_bin *bin = READ_ONCE(run->owner);

		if (likely(bin >= class->bins &&
			   bin < class->bins + nr_classes * heap->nr_arenas)) {
			spin_lock_irqsave(&bin->arena->lock, locked->flags);
			if (likely(READ_ONCE(run->owner) == bin &&
				   addr - ralloc_run_start(run) < ralloc_run_bytes(run))) {
				locked->bin = bin;
				locked->run = run;
				/* Sparse cannot follow locks that are held only on success. */
				__release(&bin->arena->lock);
				__release(RCU);
				return true;
			}
			spin_unlock_irqrestore(&bin->arena->lock, locked->flags);
		}
		stale_run = run;
		/* Orders the next lookup after the loads from @run. */
		smp_rmb();
	}
	rcu_read_unlock();
	return false;
}

void ralloc_class_unlock_run(struct ralloc_locked_run *locked)
{
	__acquire(RCU);
	__acquire(&locked->bin->arena->lock);
	spin_unlock_irqrestore(&locked->bin->arena->lock, locked->flags);
	rcu_read_unlock();
}

/*
 * Free up to RALLOC_BATCH regions, and clobber @objs. Each pass locks the first
 * one's arena, frees all that belong there and defers the rest. Bad addresses
 * are skipped: -ENXIO is in no run of this class, -EINVAL is not a region's
 * start, and -EALREADY is free or not the holder's.
 */
struct ralloc_fault ralloc_class_free(struct ralloc_class *class, unsigned long *objs,
				      unsigned int count, const struct ralloc_holder *holder)
{
	struct ralloc_fault fault = {};
	struct ralloc_locked_run locked;

	while (count) {
		if (likely(ralloc_class_lock_run(class, 1, objs[0], &locked))) {
			count = ralloc_bin_put(locked.bin, objs, count, holder ? holder->tag : 0,
					       &fault);
			ralloc_class_unlock_run(&locked);
		} else {
			ralloc_fault_note(&fault, *objs++, -ENXIO);
			count--;
		}
	}
	return fault;
}

/* Zero if @addr is a region that is out of its bin, else what freeing it would meet. */
int ralloc_class_probe(struct ralloc_class *class, unsigned long addr)
{
	struct ralloc_locked_run locked;
	long index;
	int error;

	if (!ralloc_class_lock_run(class, 1, addr, &locked))
		return -ENXIO;
	index = ralloc_geometry_index(&class->geo, addr - locked.run->addr, locked.run->nregs);
	if (index < 0)
		error = -EINVAL;
	else
		error = test_bit(index, locked.run->free) ? -EALREADY : 0;
	ralloc_class_unlock_run(&locked);
	return error;
}

/* Takes no lock, so it is exact only while the class is quiet. */
struct ralloc_class_usage ralloc_class_usage(const struct ralloc_class *class)
{
	struct ralloc_class_usage usage = {};

	for_each_bin(bin, class) {
		usage.npages += max(data_race((long)(bin->npages - bin->parked_pages)), 0L);
		usage.used += data_race(bin->used);
		usage.nr_runs += data_race(bin->nr_runs);
	}
	return usage;
}

bool ralloc_class_valid(struct ralloc_class *class)
{
	bool valid = true;

	for_each_bin(bin, class) {
		rcu_read_lock();
		spin_lock_irq(&bin->arena->lock);
		valid &= ralloc_bin_valid(bin);
		spin_unlock_irq(&bin->arena->lock);
		rcu_read_unlock();
		cond_resched();
	}
	return valid;
}
