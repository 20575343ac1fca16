// SPDX-License-Identifier: GPL-2.0-only
/* The state of per-CPU caches: their slots, their budget and their mapped copies. */
#include "core/tcache.h"
#include "core/trace.h"

/* A search looks at no more than this with interrupts off. */
#define SLOTS_PER_HOLD	1024

void ralloc_tcache_init(struct ralloc_tcache *tcache, const struct ralloc_tcache_ops *ops,
			const struct ralloc_holder *holder, unsigned int cpu, size_t budget)
{
	*tcache = (struct ralloc_tcache) {
		.ops = ops,
		.holder = holder,
		.cpu = cpu,
		.budget = budget,
		.max_slots = RALLOC_TBIN_MAX_SLOTS,
		.max_streak = 4,
		.fill_bytes = U32_MAX,
	};
	raw_spin_lock_init(&tcache->lock);
	INIT_LIST_HEAD(&tcache->tbins);
}

/* The next tbin with any capacity, round robin. RCU keeps it in existence. */
struct ralloc_tbin *ralloc_tcache_next(struct ralloc_tcache *tcache)
{
	struct ralloc_tbin *tbin;
	unsigned long flags;

	raw_spin_lock_irqsave(&tcache->lock, flags);
	tbin = list_first_entry_or_null(&tcache->tbins, struct ralloc_tbin, link);
	if (tbin)
		list_move_tail(&tbin->link, &tcache->tbins);
	raw_spin_unlock_irqrestore(&tcache->lock, flags);
	return tbin;
}

/* Drain the tcache first: the budget does not fall below the capacity that it has. */
void ralloc_tcache_set_budget(struct ralloc_tcache *tcache, size_t budget)
{
	raw_spin_lock_irq(&tcache->lock);
	WRITE_ONCE(tcache->budget, max(budget, tcache->bytes));
	raw_spin_unlock_irq(&tcache->lock);
}

bool ralloc_tcache_valid(struct ralloc_tcache *tcache)
{
	struct ralloc_tbin *tbin;
	unsigned int count = 0;
	size_t bytes = 0;
	bool valid = true;

	raw_spin_lock_irq(&tcache->lock);
	list_for_each_entry(tbin, &tcache->tbins, link) {
		unsigned int capacity = ralloc_stack_capacity(&tbin->stack);

		valid &= is_power_of_2(capacity) && capacity <= tcache->max_slots &&
			 ralloc_stack_read_depth(&tbin->stack) <= capacity;
		bytes += capacity * ralloc_tbin_weight(tbin);
		count++;
	}
	valid &= count == tcache->nr_tbins && bytes <= tcache->bytes &&
		 tcache->bytes <= tcache->budget;
	raw_spin_unlock_irq(&tcache->lock);
	return valid;
}

void ralloc_tbin_init(struct ralloc_tbin *tbin, struct ralloc_tcache *tcache,
		      struct ralloc_class *class, struct ralloc_mapped_stack *mapped)
{
	*tbin = (struct ralloc_tbin) {
		.stack = RALLOC_STACK_INIT,
		.tcache = tcache,
		.class = class,
		.mapped = mapped,
	};
	INIT_LIST_HEAD(&tbin->link);
}

/* Adopt userland's top and low. A stack that makes no sense is forgotten. */
void ralloc_tbin_load(struct ralloc_tbin *tbin)
{
	struct ralloc_stack *stack = &tbin->stack;
	unsigned int capacity = ralloc_stack_capacity(stack);
	unsigned int depth = READ_ONCE(tbin->mapped->top) - tbin->first;
	unsigned int untouched = READ_ONCE(tbin->mapped->low) - tbin->first;

	if (unlikely(depth > capacity || untouched > depth ||
		     READ_ONCE(ralloc_tbin_bounds(tbin)->base) != tbin->first ||
		     READ_ONCE(ralloc_tbin_bounds(tbin)->end) != tbin->first + capacity)) {
		tbin->tcache->ops->report(tbin->tcache, tbin->class,
					  (struct ralloc_fault) { .error = -EUCLEAN });
		depth = 0;
		untouched = 0;
	}
	stack->top = stack->base + depth;
	stack->low = stack->base + untouched;
}

static void unlink_locked(struct ralloc_tbin *tbin)
{
	if (!list_empty(&tbin->link)) {
		list_del_init(&tbin->link);
		tbin->tcache->nr_tbins--;
	}
}

/* Move to *@slots if the objects and the budget allow, and hand back the old ones. */
static bool swap_slots(struct ralloc_tbin *tbin, struct ralloc_slots *slots,
		       unsigned int *capacity)
{
	struct ralloc_slots old = { tbin->stack.base, tbin->first };
	unsigned int old_capacity = ralloc_stack_capacity(&tbin->stack);
	struct ralloc_tcache *tcache = tbin->tcache;
	unsigned long flags;
	size_t bytes;
	bool fits;

	raw_spin_lock_irqsave(&tcache->lock, flags);
	bytes = tcache->bytes + ((long)*capacity - old_capacity) * ralloc_tbin_weight(tbin);
	fits = ralloc_stack_depth(&tbin->stack) <= *capacity && bytes <= tcache->budget;
	if (fits) {
		tcache->bytes = bytes;
		ralloc_stack_move(&tbin->stack, slots->slots, *capacity);
		tbin->first = slots->first;
		/* ralloc_tbin_holds() must not pair the new slots with the old top. */
		if (tbin->mapped)
			WRITE_ONCE(tbin->mapped->top, tbin->first + ralloc_stack_depth(&tbin->stack));
		tbin->fill = clamp_t(unsigned int, tbin->fill, 1, max(*capacity / 2, 1U));
		if (!*capacity) {
			unlink_locked(tbin);
		} else if (!old_capacity) {
			list_add_tail(&tbin->link, &tcache->tbins);
			tcache->nr_tbins++;
		}
		*slots = old;
		*capacity = old_capacity;
	}
	raw_spin_unlock_irqrestore(&tcache->lock, flags);
	return fits;
}

/* Set the capacity to zero or a power of two. Whoever raises it from zero starts the GC. */
bool ralloc_tbin_resize(struct ralloc_tbin *tbin, unsigned int capacity, gfp_t gfp)
{
	struct ralloc_tcache *tcache = tbin->tcache;
	struct ralloc_slots slots = {};
	bool done = false;

	if (capacity) {
		slots = tcache->ops->alloc_slots(tcache, capacity, gfp);
		if (!slots.slots)
			return false;
	}
	if (ralloc_tbin_enter(tbin)) {
		done = swap_slots(tbin, &slots, &capacity);
		ralloc_tbin_leave(tbin);
	}
	if (capacity)
		tcache->ops->free_slots(tcache, slots, capacity);
	return done;
}

/* Hide a tbin that has no more users from the GC. A grace period later, destroy it. */
void ralloc_tbin_unlink(struct ralloc_tbin *tbin)
{
	raw_spin_lock_irq(&tbin->tcache->lock);
	unlink_locked(tbin);
	raw_spin_unlock_irq(&tbin->tcache->lock);
}

static void detach_claimed(struct ralloc_tbin *tbin, struct ralloc_detached_stack *detached)
{
	struct ralloc_stack *stack = &tbin->stack;

	*detached = (struct ralloc_detached_stack) { tbin, .depth = ralloc_stack_depth(stack) };
	stack->top = stack->base;
	stack->low = stack->base;
	swap_slots(tbin, &detached->slots, &detached->capacity);
}

/* Move the tbin's slots and objects to @detached, unless the tbin cannot be entered. */
bool ralloc_tbin_detach(struct ralloc_tbin *tbin, struct ralloc_detached_stack *detached)
{
	if (!ralloc_tbin_enter(tbin))
		return false;
	detach_claimed(tbin, detached);
	ralloc_tbin_leave(tbin);
	return true;
}

/* Return the objects to their bins, and free the slots. Any CPU may do this. */
void ralloc_detached_stack_release(struct ralloc_detached_stack *detached)
{
	struct ralloc_tcache *tcache = detached->tbin->tcache;
	unsigned long batch[RALLOC_BATCH] __uninitialized;

	while (detached->depth) {
		unsigned int count = min(detached->depth, RALLOC_BATCH);

		detached->depth -= count;
		ralloc_slots_copy(batch, detached->slots.slots + detached->depth, count);
		ralloc_tbin_return(detached->tbin, batch, count);
	}
	if (detached->capacity)
		tcache->ops->free_slots(tcache, detached->slots, detached->capacity);
}

/* Flush and free a tbin that nothing else can reach, from any CPU. */
void ralloc_tbin_destroy(struct ralloc_tbin *tbin)
{
	struct ralloc_detached_stack detached;

	ralloc_stack_claim(&tbin->stack);
	if (tbin->mapped)
		ralloc_tbin_load(tbin);
	detach_claimed(tbin, &detached);
	ralloc_stack_release(&tbin->stack);
	ralloc_detached_stack_release(&detached);
}

/* Give up to RALLOC_BATCH of the tbin's objects, which are in no stack, to their bins. */
void ralloc_tbin_return(struct ralloc_tbin *tbin, unsigned long *objs, unsigned int count)
{
	struct ralloc_tcache *tcache = tbin->tcache;
	struct ralloc_fault fault = ralloc_class_free(tbin->class, objs, count, tcache->holder);

	if (unlikely(fault.error))
		tcache->ops->report(tcache, tbin->class, fault);
}

/* Flush up to @count objects. */
void ralloc_tbin_flush(struct ralloc_tbin *tbin, unsigned int count, enum ralloc_flush which)
{
	unsigned long batch[RALLOC_BATCH] __uninitialized;

	if (count)
		trace_ralloc_flush(tbin, count);
	while (count && ralloc_tbin_enter(tbin)) {
		unsigned int n = min(count, RALLOC_BATCH);

		if (which == RALLOC_FLUSH_OLDEST)
			n = ralloc_stack_trim(&tbin->stack, batch, n, count);
		else
			n = ralloc_stack_pop(&tbin->stack, batch, n);
		ralloc_tbin_leave(tbin);
		if (!n)
			break;
		if (which != RALLOC_FLUSH_SURPLUS || !tbin->tcache->ops->deposit(tbin, batch, n))
			ralloc_tbin_return(tbin, batch, n);
		count -= n;
	}
}

/* A glance from any CPU, which is exact only while the tbin is quiet. */
unsigned int ralloc_tbin_depth(struct ralloc_tbin *tbin)
{
	unsigned int depth = ralloc_stack_read_depth(&tbin->stack);

	if (tbin->mapped)
		depth = READ_ONCE(tbin->mapped->top) - data_race(tbin->first);
	return depth <= min(data_race(ralloc_stack_capacity(&tbin->stack)),
			    tbin->tcache->max_slots) ? depth : 0;
}

/* Likewise. It confirms a suspected double free. */
bool ralloc_tbin_holds(struct ralloc_tbin *tbin, unsigned long addr)
{
	unsigned int index = UINT_MAX;
	unsigned long flags;
	bool found = false;

	while (index && !found) {
		raw_spin_lock_irqsave(&tbin->tcache->lock, flags);
		index = min(index, ralloc_tbin_depth(tbin));
		for (unsigned int n = 0; index && !found && n < SLOTS_PER_HOLD; n++)
			found = READ_ONCE(tbin->stack.base[--index]) == addr;
		raw_spin_unlock_irqrestore(&tbin->tcache->lock, flags);
	}
	return found;
}
