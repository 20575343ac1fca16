// SPDX-License-Identifier: GPL-2.0-only
/* Finding, locking and retagging the objects of a heap by address. */
#include <linux/sched/signal.h>

#include "member/object.h"

/*
 * Visit each run that has an object starting in [@start, @end), one lock hold
 * apiece. A caller that is being killed stops short. Returns where to resume.
 */
unsigned long ralloc_user_heap_walk(struct ralloc_user_heap *heap, unsigned long start,
				    unsigned long end,
				    void (*visit)(struct ralloc_locked_run *locked, void *arg),
				    void *arg)
{
	struct ralloc_locked_run locked;

	end = min(end, ralloc_user_heap_start(heap) + (READ_ONCE(heap->span.extent) << PAGE_SHIFT));
	while (start < end && !fatal_signal_pending(current)) {
		if (ralloc_user_heap_lock_run(heap, start, &locked)) {
			start = ralloc_run_end(locked.run);
			visit(&locked, arg);
			ralloc_class_unlock_run(&locked);
		} else {
			start += PAGE_SIZE;
		}
		cond_resched();
	}
	return start;
}

/* Why there is no object at @addr, whose page has no entry. */
static noinline int classify_unmapped(struct ralloc_user_heap *heap, unsigned long addr)
{
	unsigned long base = ralloc_user_heap_start(heap), page = addr & PAGE_MASK;
	struct ralloc_locked_run locked;
	bool inside;

	if (addr - base >= READ_ONCE(heap->span.extent) << PAGE_SHIFT)
		return -ENXIO;

	/* Only the first page of a run with one object has an entry. */
	for (unsigned long n = READ_ONCE(heap->longest); n && page > base; n--) {
		if (fatal_signal_pending(current))
			break;
		page -= PAGE_SIZE;
		if (ralloc_user_heap_lock_run(heap, page, &locked)) {
			inside = addr < ralloc_run_end(locked.run) && !locked.run->nfree;
			ralloc_class_unlock_run(&locked);
			return inside ? -EINVAL : -EALREADY;
		}
		cond_resched();
	}
	return -EALREADY;
}

/* @obj->locked is set. Find the region at @addr, or unlock the run and return an error. */
static __always_inline int find_region(struct ralloc_object *obj, unsigned long addr)
{
	struct ralloc_run *run = obj->locked.run;
	long index = ralloc_geometry_index(&obj->locked.bin->class->geo, addr - run->addr,
					   run->nregs);

	if (likely(index >= 0 && !test_bit(index, run->free))) {
		obj->index = index;
		return 0;
	}
	ralloc_object_unlock(obj);
	return index < 0 ? -EINVAL : -EALREADY;
}

/* Lock the object at @addr, which is out of its bin: live, or in a cache. May sleep. */
int ralloc_object_lock(struct ralloc_user_heap *heap, unsigned long addr, struct ralloc_object *obj)
{
	if (unlikely(!ralloc_user_heap_lock_run(heap, addr, &obj->locked)))
		return classify_unmapped(heap, addr);
	return find_region(obj, addr);
}

/* Return the locked @obj straight to its bin. Its tag, if any, is already free. */
void ralloc_object_release(struct ralloc_object *obj)
{
	__set_bit(obj->index, obj->locked.run->free);
	ralloc_bin_settle(obj->locked.bin, obj->locked.run, 1);
}

/*
 * If the object at @addr has the tag @from, give it @to; RALLOC_TAG_FREE frees it.
 * Returns the old tag, which is RALLOC_TAG_FREE if there is no object. Does not sleep.
 */
u16 ralloc_user_heap_retag(struct ralloc_user_heap *heap, unsigned long addr, u16 from, u16 to)
{
	struct ralloc_object obj;
	u16 old_tag;

	if (!ralloc_user_heap_lock_run(heap, addr, &obj.locked) || find_region(&obj, addr))
		return RALLOC_TAG_FREE;
	old_tag = ralloc_object_retag(&obj, from, to);
	ralloc_object_unlock(&obj);
	return old_tag;
}
