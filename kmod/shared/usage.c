// SPDX-License-Identifier: GPL-2.0-only
/* The bytes that each member holds, counted for all members in one walk of the heap. */
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "shared/shared_member.h"

/* The run's lock implies RCU, which keeps the members in existence. */
static void count_run(struct ralloc_locked_run *locked, void *arg)
{
	struct ralloc_run *run = locked->run;
	unsigned long size = ralloc_locked_object_size(locked);
	struct ralloc_user_heap *heap = arg;
	u16 last_tag = RALLOC_TAG_FREE;
	u64 *counter = NULL;

	for (unsigned int i = 0; i < run->nregs; i++) {
		u16 tag = READ_ONCE(run->tags[i]);

		if (tag <= RALLOC_TAG_MEMBER)
			continue;
		if (tag != last_tag) {
			struct ralloc_member *member = xa_load(&heap->members,
							       tag & RALLOC_TAG_MEMBER);
			/* Pairs with the release in ralloc_shared_member_join(). */
			struct ralloc_shared_member *shared = member ? smp_load_acquire(
									       &member->priv) :
								       NULL;

			if (!shared)
				continue;
			last_tag = tag;
			counter = tag == member->owned_tag ? &shared->pending_usage.owned :
							     &shared->pending_usage.cached;
		}
		*counter += size;
	}
}

/* The caller holds the heap's @usage_lock. */
static int count_all_members(struct ralloc_shared_heap *heap)
{
	unsigned long *marks __free(kfree) = kzalloc(RALLOC_MARKS, GFP_KERNEL);
	struct ralloc_shared_member *shared;

	if (!marks)
		return -ENOMEM;
	scoped_guard(mutex, &heap->lock) {
		list_for_each_entry(shared, &heap->members, link) {
			shared->pending_usage = (struct ralloc_member_usage) {};
			if (shared->member->writable)
				bitmap_or(marks, marks, (void *)shared->control->marks,
					  RALLOC_MARKS * BITS_PER_BYTE);
			cond_resched();
		}
	}
	ralloc_walk_marked(&heap->user, (u8 *)marks, count_run, &heap->user);
	if (fatal_signal_pending(current))
		return -EINTR;

	guard(mutex)(&heap->lock);
	list_for_each_entry(shared, &heap->members, link)
		shared->usage = shared->pending_usage;
	return 0;
}

/* Describe the first member whose number is @usage->id or more. */
int ralloc_shared_member_usage(struct ralloc_shared_heap *heap, struct ralloc_ioc_usage *usage)
{
	struct ralloc_shared_member *shared;
	struct ralloc_member *member;
	unsigned long id = usage->id;
	int error = mutex_lock_killable(&heap->usage_lock);

	if (error)
		return error;
	if (!id || !(usage->head.flags & RALLOC_USAGE_SNAPSHOT))
		error = count_all_members(heap);
	member = error ? NULL : ralloc_member_next(&heap->user, &id);
	if (member) {
		shared = ralloc_shared_member_of(member);
		*usage = (struct ralloc_ioc_usage) {
			.head = usage->head,
			.id = id,
			.pid = pid_vnr(shared->pid),
			.serial = shared->serial,
			.owned = shared->usage.owned,
			.cached = shared->usage.cached,
			.writable = member->writable,
		};
		for (unsigned int i = ralloc_shared_member_nr_pins(member); i--;)
			usage->pins += !!READ_ONCE(shared->control->pins[i]);
		ralloc_member_put(member);
	}
	mutex_unlock(&heap->usage_lock);
	return member ? 0 : error ?: -ENOENT;
}
