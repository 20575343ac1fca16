// SPDX-License-Identifier: GPL-2.0-only
/* Allocating and freeing in a shared heap, by ioctl. */
#include <linux/sched/signal.h>

#include "member/alloc.h"
#include "member/inspect.h"
#include "member/reclaim.h"
#include "shared/shared_member.h"

/* The reclaimer may be a task that a real-time one has preempted, so nobody waits long. */
#define RECLAIM_WAIT_MS	20
#define MAX_RECLAIM_PASSES	32

static bool alloc_uncached(struct ralloc_member *member, const struct ralloc_alloc_spec *spec,
			   unsigned long *addr, bool *zeroed)
{
	*addr = ralloc_member_alloc_uncached(member, spec, zeroed);
	return *addr;
}

static bool exceeds_limit(struct ralloc_user_heap *heap, const struct ralloc_alloc_spec *spec)
{
	struct ralloc_ioc_stats stats = {};

	ralloc_user_heap_get_stats(heap, &stats);
	return stats.live + (spec->npages << PAGE_SHIFT) + heap->classes[spec->class].geo.size >
	       ralloc_user_heap_limit(heap);
}

/*
 * While there is a reclaimer, other allocations wait for it and then take one object, never
 * a batch. So what it reclaims does not go back into caches. Calls that were already under
 * way can still take memory, so it repeats until a pass in which nothing else happened.
 */
static bool reclaim_and_alloc(struct ralloc_member *member, const struct ralloc_alloc_spec *spec,
			      unsigned long *addr, bool *zeroed)
{
	struct ralloc_shared_heap *heap = ralloc_shared_heap_of(member->heap);
	struct ralloc_heap *core = &heap->user.span.heap;
	bool allocated = false, retry = true;

	atomic_inc(&heap->user.reclaimer_count);
	for (int pass = 0; pass < MAX_RECLAIM_PASSES && retry; pass++) {
		long given = atomic_long_read(&core->given);
		int sequence = atomic_read(&heap->reclaim_sequence);

		ralloc_user_heap_collect(&heap->user);
		allocated = alloc_uncached(member, spec, addr, zeroed);
		retry = !allocated && !fatal_signal_pending(current) &&
			(!pass || given != atomic_long_read(&core->given) ||
			 sequence != atomic_read(&heap->reclaim_sequence) ||
			 atomic_read(&heap->user.reclaimer_count) > 1) &&
			!exceeds_limit(&heap->user, spec);
	}
	atomic_dec(&heap->user.reclaimer_count);
	atomic_inc(&heap->reclaim_sequence);
	wake_up_all(&heap->reclaim_wait);
	return allocated;
}

static noinline bool alloc_slow(struct ralloc_member *member, const struct ralloc_alloc_spec *spec,
				unsigned long *addr, bool *zeroed)
{
	struct ralloc_shared_heap *heap = ralloc_shared_heap_of(member->heap);
	int sequence = atomic_read(&heap->reclaim_sequence);

	wait_event_killable_timeout(heap->reclaim_wait,
				    !atomic_read(&heap->user.reclaimer_count) ||
				    atomic_read(&heap->reclaim_sequence) != sequence,
				    msecs_to_jiffies(RECLAIM_WAIT_MS));
	return alloc_uncached(member, spec, addr, zeroed) ||
	       reclaim_and_alloc(member, spec, addr, zeroed);
}

/* The heap's account pays for the run descriptors and the page map that this allocates. */
bool ralloc_shared_alloc(struct ralloc_member *member, const struct ralloc_alloc_spec *spec,
			 unsigned long *addr, bool *zeroed)
{
	struct ralloc_shared_heap *heap = ralloc_shared_heap_of(member->heap);
	struct mem_cgroup *outer = set_active_memcg(ralloc_account_memcg(heap->user.base.account));
	bool allocated = (likely(!atomic_read(&heap->user.reclaimer_count)) &&
			  ralloc_member_try_alloc(member, spec, addr, zeroed)) ||
			 alloc_slow(member, spec, addr, zeroed);

	set_active_memcg(outer);
	return allocated;
}

static bool is_live_tag(u16 tag)
{
	return tag == RALLOC_TAG_HEAP || (tag & ~RALLOC_TAG_MEMBER) == RALLOC_TAG_OWNED;
}

/* The object's lock excludes the reaper of the member that owns it. */
int ralloc_shared_free(struct ralloc_member *member, unsigned long addr, bool check_only)
{
	struct ralloc_object obj;
	unsigned int class;
	int error = ralloc_object_lock(member->heap, addr, &obj);
	u16 tag;

	if (error)
		return error;
	class = ralloc_object_class(member->heap, &obj);
	tag = READ_ONCE(*ralloc_object_tag(&obj));
	if (!is_live_tag(tag)) {
		error = -EALREADY;
	} else if (!check_only) {
		u16 new_tag = class == RALLOC_LARGE ? RALLOC_TAG_FREE : member->holder.tag;

		ralloc_member_mark(member, obj.locked.run->addr);
		if (ralloc_object_retag(&obj, tag, new_tag) != tag)
			error = -EALREADY;
	}
	ralloc_object_unlock(&obj);

	if (!error && !check_only && class != RALLOC_LARGE)
		ralloc_member_push(member, class, addr);
	return error;
}
