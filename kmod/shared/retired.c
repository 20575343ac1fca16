// SPDX-License-Identifier: GPL-2.0-only
/*
 * Replaced objects wait here until no member pins them. Pins are hazard pointers
 * in each member's control page, so a reader needs no right to write the heap,
 * and its pins end when it does. The messages that a subscriber holds are pinned too.
 */
#include <linux/slab.h>

#include "core/tcache_gc.h"
#include "shared/retired.h"
#include "shared/shared_member.h"
#include "shared/stream.h"

/* A scan is put off until an object has been retired for every so many steps of the last. */
#define STEPS_PER_PART	32
#define MEMBER_STEPS	2

/*
 * An empty group for up to @max_count objects, or NULL. With @force, no cgroup or quota
 * refuses it. A group outlasts its ioctl only while it lists objects that are charged.
 */
struct ralloc_group *ralloc_group_alloc(struct ralloc_shared_heap *heap, unsigned int max_count,
					bool force)
{
	struct ralloc_account *account = heap->user.base.account;
	struct ralloc_group *group;
	size_t size = struct_size(group, parts, max_count);

	group = force ? ralloc_account_force_zalloc(account, size) :
			ralloc_account_zalloc(account, size);
	if (group) {
		group->size = size;
		atomic_long_add(size, &heap->object_bytes);
	}
	return group;
}

/* @group may be NULL. */
void ralloc_group_free(struct ralloc_shared_heap *heap, struct ralloc_group *group)
{
	if (group) {
		atomic_long_sub(group->size, &heap->object_bytes);
		ralloc_account_free(heap->user.base.account, group, group->size);
	}
}

static struct ralloc_part *part_of(const struct rb_node *node)
{
	return rb_entry(node, struct ralloc_part, node);
}

static bool part_below(struct rb_node *a, const struct rb_node *b)
{
	return part_of(a)->addr < part_of(b)->addr;
}

static int compare_addr(const void *addr, const struct rb_node *node)
{
	return ((unsigned long)addr > part_of(node)->addr) -
	       ((unsigned long)addr < part_of(node)->addr);
}

static void index_group(struct ralloc_retired *retired, struct ralloc_group *group)
{
	ralloc_for_each_part(part, group) {
		part->group = group;
		rb_add(&part->node, &retired->objects, part_below);
	}
}

static void unindex_group(struct ralloc_retired *retired, struct ralloc_group *group)
{
	ralloc_for_each_part(part, group)
		rb_erase(&part->node, &retired->objects);
}

/* Stamp the indexed group, if any, that has the object at @addr, which @member pins. */
static void stamp_group(struct ralloc_retired *retired, struct ralloc_member *member,
			unsigned long addr)
{
	struct rb_node *node = rb_find((void *)addr, &retired->objects, compare_addr);

	if (node && ralloc_member_check_alive(member))
		part_of(node)->group->pinned_at = retired->scans;
}

/* Returns the steps taken. */
static unsigned long scan_holds(struct ralloc_retired *retired, struct ralloc_shared_member *shared)
{
	struct ralloc_endpoint *subscriber;
	unsigned long id, steps = 0;

	xa_for_each_marked(&shared->endpoints, id, subscriber, RALLOC_SUBSCRIBER_MARK) {
		unsigned int end = ralloc_holds_get_end(subscriber->holds);

		for (unsigned int i = 0; i < end; i++) {
			u64 entry = READ_ONCE(subscriber->holds->entries[i]);

			if (entry)
				stamp_group(retired, shared->member,
					    ralloc_stream_get_addr(subscriber->stream, entry));
		}
		steps += MEMBER_STEPS + end;
		cond_resched();
	}
	return steps;
}

/* Stamp each indexed group that a pin other than *@ignore holds. Returns the steps taken. */
static unsigned long scan_pins(struct ralloc_shared_heap *heap, const u64 *ignore)
{
	struct ralloc_retired *retired = &heap->retired;
	unsigned long steps = 0;
	struct ralloc_shared_member *shared_member;

	retired->scans++;
	/* Either a reader sees that its slot has changed, or this sees its pin. */
	smp_mb();
	list_for_each_entry(shared_member, &heap->members, link) {
		struct ralloc_member *member = shared_member->member;
		/* Pins end with the membership, which may be well before the reaper comes. */
		unsigned int count = atomic_read(&member->left) ?
					     0 :
					     ralloc_shared_member_nr_pins(member);
		const u64 *pins = ralloc_member_control(member)->pins;

		for (const u64 *pin = pins; pin < pins + count; pin++) {
			unsigned long addr = READ_ONCE(*pin);

			if (addr && pin != ignore)
				stamp_group(retired, member, addr);
		}
		steps += MEMBER_STEPS + count + scan_holds(retired, shared_member);
		cond_resched();
	}
	return steps;
}

bool ralloc_group_pinned(struct ralloc_shared_heap *heap, struct ralloc_group *group,
			 const u64 *ignore)
{
	index_group(&heap->retired, group);
	scan_pins(heap, ignore);
	unindex_group(&heap->retired, group);
	return group->pinned_at == heap->retired.scans;
}

/* Free the groups that are not pinned. */
void ralloc_retired_reclaim_locked(struct ralloc_shared_heap *heap)
{
	struct ralloc_retired *retired = &heap->retired;
	struct ralloc_group *group, *next;

	if (list_empty(&retired->groups))
		return;

	retired->credit = scan_pins(heap, NULL) / STEPS_PER_PART;
	list_for_each_entry_safe(group, next, &retired->groups, link) {
		if (group->pinned_at == retired->scans)
			continue;
		unindex_group(retired, group);
		ralloc_for_each_part(part, group)
			ralloc_user_heap_retag(&heap->user, part->addr, RALLOC_TAG_MODULE,
					       RALLOC_TAG_FREE);
		list_del(&group->link);
		ralloc_group_free(heap, group);
	}
}

void ralloc_retired_reclaim(struct ralloc_shared_heap *heap)
{
	guard(mutex)(&heap->lock);
	ralloc_retired_reclaim_locked(heap);
}

/* Unpinning makes no system call, so a timer has to notice it. */
static void check_later(struct ralloc_retired *retired)
{
	if (!list_empty(&retired->groups))
		ralloc_queue_delayed_work(ralloc_wq, &retired->work, RALLOC_TCACHE_GC_PERIOD);
}

static void reclaim_work(struct work_struct *work)
{
	struct ralloc_shared_heap *heap = container_of(work, struct ralloc_shared_heap,
						       retired.work.work);

	guard(mutex)(&heap->lock);
	ralloc_retired_reclaim_locked(heap);
	check_later(&heap->retired);
}

/* Take over @group, whose objects have the module's tag and are in no slot. */
void ralloc_group_retire(struct ralloc_shared_heap *heap, struct ralloc_group *group)
{
	struct ralloc_retired *retired = &heap->retired;

	index_group(retired, group);
	list_add_tail(&group->link, &retired->groups);
	retired->credit -= group->count;
	if (retired->credit < 0)
		ralloc_retired_reclaim_locked(heap);
	check_later(retired);
}

void ralloc_retired_init(struct ralloc_shared_heap *heap)
{
	INIT_LIST_HEAD(&heap->retired.groups);
	INIT_DELAYED_WORK(&heap->retired.work, reclaim_work);
}

void ralloc_retired_destroy(struct ralloc_shared_heap *heap)
{
	struct ralloc_group *group, *next;

	cancel_delayed_work_sync(&heap->retired.work);
	list_for_each_entry_safe(group, next, &heap->retired.groups, link)
		ralloc_group_free(heap, group);
}
