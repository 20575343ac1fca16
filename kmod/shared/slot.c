// SPDX-License-Identifier: GPL-2.0-only
/*
 * Publishing, replacing and taking: a slot and the tags of many objects change
 * together. Whatever can fail or fault comes first. Then the objects are seized
 * by giving them the module's tag, which also finds any that is listed twice.
 * A signal cannot split the rest, and the caller's reaper waits for its ioctl.
 */
#include <linux/highmem.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "member/alloc.h"
#include "shared/retired.h"
#include "shared/shared_member.h"

struct exchange {
	struct ralloc_shared_heap *heap;
	struct ralloc_member *member;
	struct ralloc_ioc_exchange *arg;
	struct ralloc_group *added, *removed;
	u64 *slot;
};

static void add_part(struct ralloc_group *group, u64 addr)
{
	if (addr)
		group->parts[group->count++] = (struct ralloc_part) { .addr = addr };
}

static int count_parts(u64 __user *parts, u32 count)
{
	int part_count = 0;
	u64 addr;

	if (count > RALLOC_MAX_COUNT)
		return -ERANGE;
	for (u32 i = 0; i < count; i++) {
		if (get_user(addr, parts + i))
			return -EFAULT;
		part_count += !!addr;
	}
	return part_count;
}

/*
 * Make *@group from the user's array, with space for one more object. Null entries get no
 * space, so a retired group's size is bounded by its objects. See ralloc_group_alloc() for @force.
 */
static int read_group(struct exchange *x, struct ralloc_group **group, u64 uaddr, u32 count,
		      bool force)
{
	u64 __user *parts = u64_to_user_ptr(uaddr);
	int part_count = count_parts(parts, count);

	if (part_count < 0)
		return part_count;
	*group = ralloc_group_alloc(x->heap, part_count + 1, force);
	if (!*group)
		return -ENOMEM;

	for (u32 i = 0; i < count && (*group)->count < part_count; i++) {
		u64 addr;

		if (get_user(addr, parts + i))
			return -EFAULT;
		add_part(*group, addr);
	}
	return 0;
}

/* Whether an object with @tag may be at @addr in @group. */
static bool is_claimable(struct exchange *x, struct ralloc_group *group, u64 addr, u16 tag)
{
	/* Parts may be in slots inside the group. */
	if (ralloc_tag_is_published(tag))
		return group == x->removed || addr != x->arg->object;
	return tag == RALLOC_TAG_HEAP || (tag == x->member->owned_tag && group == x->added);
}

/* Give the objects of @group the module's tag. Most are expected to have @expected_tag. */
static int claim_objects(struct exchange *x, struct ralloc_group *group, u16 expected_tag)
{
	struct ralloc_user_heap *heap = &x->heap->user;

	ralloc_for_each_part(part, group) {
		u16 tag = ralloc_user_heap_retag(heap, part->addr, expected_tag, RALLOC_TAG_MODULE);

		if (tag != expected_tag &&
		    (!is_claimable(x, group, part->addr, tag) ||
		     ralloc_user_heap_retag(heap, part->addr, tag, RALLOC_TAG_MODULE) != tag))
			return ralloc_member_free(x->member, part->addr, true) ?: -EPERM;
		part->old_tag = tag;
	}
	return 0;
}

/* Give the objects that were seized @tag, or if that is zero the tags that they had. */
static void release_objects(struct exchange *x, struct ralloc_group *group, u16 tag)
{
	ralloc_for_each_part(part, group) {
		if (!part->old_tag)
			break;
		if (tag == x->member->owned_tag)
			ralloc_member_mark(x->member, part->addr);
		ralloc_user_heap_retag(&x->heap->user, part->addr, RALLOC_TAG_MODULE,
				       tag ?: part->old_tag);
	}
}

/* Nothing records which parts an object has, so they become plain: anyone can free them. */
static void publish_objects(struct exchange *x)
{
	ralloc_for_each_part(part, x->added) {
		bool in_slot = part->addr == x->arg->object ||
			       ralloc_tag_is_published(part->old_tag);

		ralloc_user_heap_retag(&x->heap->user, part->addr, RALLOC_TAG_MODULE,
				       in_slot ? RALLOC_TAG_PUBLISHED : RALLOC_TAG_HEAP);
	}
}

/*
 * Keep new readers away from what is about to be taken, if it has none. A reader
 * that meets the flag leaves its pin in place while it waits, so the first scan
 * keeps it from meeting the flag again.
 */
static int exclude_readers(struct exchange *x)
{
	const u64 *own = x->arg->own_pin ?
				 &ralloc_member_control(x->member)->pins[x->arg->own_pin - 1] :
				 NULL;

	if (!x->removed->count)
		return 0;
	if (ralloc_group_pinned(x->heap, x->removed, own))
		return -EBUSY;
	WRITE_ONCE(*x->slot, x->arg->old | RALLOC_SLOT_TAKING);
	if (!ralloc_group_pinned(x->heap, x->removed, own))
		return 0;
	WRITE_ONCE(*x->slot, x->arg->old);
	return -EBUSY;
}

static int commit_exchange(struct exchange *x)
{
	struct ralloc_ioc_exchange *arg = x->arg;
	bool take = arg->head.flags & RALLOC_EXCHANGE_TAKE;
	u16 owned_tag = x->member->owned_tag;
	u64 expected = arg->old;
	int error;

	guard(mutex)(&x->heap->lock);
	arg->old = READ_ONCE(*x->slot);
	if (arg->old != expected && !(arg->head.flags & RALLOC_EXCHANGE_ANY))
		return -ESTALE;
	add_part(x->added, arg->object);
	add_part(x->removed, arg->old);

	error = claim_objects(x, x->added, owned_tag) ?:
		claim_objects(x, x->removed, RALLOC_TAG_PUBLISHED) ?:
		take ? exclude_readers(x) : 0;
	if (error) {
		release_objects(x, x->added, 0);
		release_objects(x, x->removed, 0);
		return error;
	}

	publish_objects(x);
	/* A reader that finds the object sees what the caller wrote into it. */
	smp_wmb();
	WRITE_ONCE(*x->slot, arg->object);
	if (take) {
		release_objects(x, x->removed, owned_tag);
	} else if (x->removed->count) {
		ralloc_group_retire(x->heap, x->removed);
		x->removed = NULL;
	}
	return 0;
}

/* Pin the caller's page of @heap that has @addr, a multiple of @align, for writing. */
struct page *ralloc_pin_heap_page(struct ralloc_user_heap *heap, u64 addr, size_t align)
{
	struct page *page;
	int result;

	if (addr - ralloc_user_heap_start(heap) >= READ_ONCE(heap->span.extent) << PAGE_SHIFT)
		return ERR_PTR(-ENXIO);
	if (!IS_ALIGNED(addr, align))
		return ERR_PTR(-EDOM);
	result = pin_user_pages_fast(addr & PAGE_MASK, 1, FOLL_WRITE, &page);
	return result == 1 ? page : ERR_PTR(result == -ENOMEM ? -ENOMEM : -EFAULT);
}

static int with_slot_pinned(struct exchange *x)
{
	struct page *page = ralloc_pin_heap_page(&x->heap->user, x->arg->slot, sizeof(u64));
	int error;

	if (IS_ERR(page))
		return PTR_ERR(page);
	x->slot = kmap_local_page(page) + offset_in_page(x->arg->slot);
	error = down_read_killable(&x->heap->publish_lock);
	if (!error) {
		error = commit_exchange(x);
		up_read(&x->heap->publish_lock);
	}
	kunmap_local(x->slot);
	unpin_user_pages_dirty_lock(&page, 1, true);
	return error;
}

int ralloc_slot_exchange(struct ralloc_member *member, struct ralloc_ioc_exchange *arg)
{
	struct exchange x = { ralloc_shared_heap_of(member->heap), member, arg };
	int error;

	if (arg->reserved || (arg->nr_removed && (arg->head.flags & RALLOC_EXCHANGE_ANY)))
		return -EOPNOTSUPP;
	if (arg->own_pin > RALLOC_PINS)
		return -ERANGE;

	error = read_group(&x, &x.added, arg->added, arg->nr_added, !arg->nr_added) ?:
		read_group(&x, &x.removed, arg->removed, arg->nr_removed, true) ?:
		with_slot_pinned(&x);
	ralloc_group_free(x.heap, x.added);
	ralloc_group_free(x.heap, x.removed);
	return error;
}
