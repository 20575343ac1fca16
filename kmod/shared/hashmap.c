// SPDX-License-Identifier: GPL-2.0-only
/*
 * The two steps of a hash map that userland cannot make atomic against a kill: naming its
 * header, and exchanging a slot together with the map's byte count.
 */
#include <linux/highmem.h>

#include "member/alloc.h"
#include "shared/hashmap.h"
#include "shared/retired.h"

static int add_hashmap(struct ralloc_member *member, const char *name, unsigned long header)
{
	struct ralloc_shared_heap *heap = ralloc_shared_heap_of(member->heap);
	u16 owned_tag = member->owned_tag;
	int error;

	if (ralloc_user_heap_retag(&heap->user, header, owned_tag, RALLOC_TAG_MODULE) != owned_tag)
		return ralloc_member_free(member, header, true) ?: -EPERM;
	error = ralloc_root_add(heap, &heap->hashmaps, name, header);
	if (error)
		ralloc_user_heap_retag(&heap->user, header, RALLOC_TAG_MODULE, owned_tag);
	return error;
}

int ralloc_hashmap_ioctl_open(struct ralloc_call *call)
{
	struct ralloc_shared_heap *heap = ralloc_shared_heap_of(call->heap);
	struct ralloc_ioc_hashmap *arg = call->arg;
	struct ralloc_name name;
	int error = ralloc_name_from_user(&name, arg->name);

	if (error)
		return error;
	if (!arg->header)
		return ralloc_root_find(heap, &heap->hashmaps, name.text, &arg->header);
	return call->writable ? add_hashmap(call->member, name.text, arg->header) : -EROFS;
}

static void update_counters(struct page *page, const struct ralloc_ioc_counted_exchange *arg)
{
	struct ralloc_exchange_counters *counters =
		kmap_local_page(page) + offset_in_page(arg->counters);

	/* A reader that sees the new count also sees the new contents of the slot. */
	smp_mb__before_atomic();
	atomic64_add(arg->bytes, (atomic64_t *)&counters->bytes);
	atomic64_inc((atomic64_t *)&counters->count);
	/* The count changes before the caller can unpin the old object. */
	smp_mb__after_atomic();
	kunmap_local(counters);
}

int ralloc_hashmap_ioctl_exchange(struct ralloc_call *call)
{
	struct ralloc_ioc_counted_exchange *arg = call->arg;
	struct page *page = ralloc_pin_heap_page(call->heap, arg->counters,
						 sizeof(struct ralloc_exchange_counters));
	int error;

	if (IS_ERR(page))
		return PTR_ERR(page);
	error = ralloc_slot_exchange(call->member, &arg->exchange);
	if (!error)
		update_counters(page, arg);
	unpin_user_pages_dirty_lock(&page, 1, true);
	return error;
}
