// SPDX-License-Identifier: GPL-2.0-only
/* The ioctls of private heaps. */
#include <linux/random.h>
#include <ralloc/private.h>

#include "private/huge_pages.h"
#include "private/purge.h"

#define PRIVATE		(RALLOC_CALL_MEMBER | RALLOC_CALL_PRIVATE)
#define PRIVATE_OUT	(PRIVATE | RALLOC_CALL_OUT)

static int ioctl_create(struct ralloc_call *call)
{
	struct ralloc_ioc_private *arg = call->arg;
	long member_vma_start = ralloc_private_heap_map(call->filp);

	if (IS_ERR_VALUE(member_vma_start))
		return member_vma_start;
	/* Another thread may have unmapped it already. The dispatcher drops the reference. */
	call->member = ralloc_member_find(current->mm, member_vma_start);
	if (!call->member)
		return -ENOTCONN;

	arg->head.member = member_vma_start;
	arg->base = ralloc_user_heap_start(call->member->heap);
	arg->map = ralloc_private_heap_map_address(member_vma_start);
	arg->max_cached = ralloc_user_heap_max_cached(call->member->heap);
	arg->secret = get_random_u64();
	return 0;
}

static int ioctl_grow(struct ralloc_call *call)
{
	struct ralloc_ioc_grow *arg = call->arg;
	int error = 0;

	if (arg->bytes)
		error = ralloc_private_heap_grow(ralloc_private_heap_of(call->heap), call->filp,
						 arg->bytes, arg->head.flags & RALLOC_GROW_SPARSE);
	arg->extent = READ_ONCE(call->heap->span.extent) << PAGE_SHIFT;
	return error;
}

static int ioctl_purge(struct ralloc_call *call)
{
	struct ralloc_ioc_purge *arg = call->arg;

	return ralloc_purge_exchange(ralloc_private_heap_of(call->heap), &arg->start, &arg->length,
				     arg->head.flags);
}

static int ioctl_resize(struct ralloc_call *call)
{
	struct ralloc_ioc_run *arg = call->arg;

	return ralloc_private_resize(ralloc_private_heap_of(call->heap), call->filp, arg->object,
				     arg->bytes);
}

static int ioctl_zero(struct ralloc_call *call)
{
	struct ralloc_ioc_run *arg = call->arg;

	if (arg->bytes)
		return -EOPNOTSUPP;
	return ralloc_private_zero(ralloc_private_heap_of(call->heap), arg->object);
}

static bool is_mapped(unsigned long addr)
{
	bool mapped;

	mmap_read_lock(current->mm);
	mapped = vma_lookup(current->mm, addr);
	mmap_read_unlock(current->mm);
	return mapped;
}

/* The sizes are the process's own word, and affect only its statistics and its page sizes. */
static int ioctl_note_mapping(struct ralloc_call *call)
{
	struct ralloc_private_heap *heap = ralloc_private_heap_of(call->heap);
	struct ralloc_ioc_mapping *arg = call->arg;

	if (arg->reserved)
		return -EOPNOTSUPP;
	if (arg->old_size > TASK_SIZE || arg->new_size > TASK_SIZE)
		return -EOVERFLOW;
	if (arg->start >= TASK_SIZE || !is_mapped(arg->start))
		return -ENXIO;

	atomic_long_add(arg->new_size - arg->old_size, &call->heap->external_bytes);
	if (arg->old_size && !arg->new_size)
		ralloc_huge_pages_note_new(heap, true, arg->start, arg->old_size);
	arg->dense = (!arg->old_size != !arg->new_size) &&
		     ralloc_huge_pages_select(heap, true) == RALLOC_PAGES_HUGE;
	if (arg->new_size && !arg->old_size)
		ralloc_huge_pages_note_new(heap, true, arg->start, arg->new_size);
	return 0;
}

static int ioctl_retain(struct ralloc_call *call)
{
	struct ralloc_ioc_value *arg = call->arg;

	ralloc_purge_set_retained(ralloc_private_heap_of(call->heap),
				  min(arg->value, RALLOC_MAX_LIMIT) >> PAGE_SHIFT);
	return 0;
}

static int ioctl_next_huge_page(struct ralloc_call *call)
{
	struct ralloc_ioc_value *arg = call->arg;

	arg->value = ralloc_huge_pages_next_to_split(ralloc_private_heap_of(call->heap));
	return 0;
}

/* Do what follows every request of @member through @filp. Returns RALLOC_STATUS_ bits. */
u16 ralloc_private_heap_end_request(struct ralloc_member *member, struct file *filp)
{
	struct ralloc_private_heap *heap = ralloc_private_heap_of(member->heap);
	u16 status = ralloc_huge_pages_get_status(heap);

	ralloc_private_heap_map_slots(member, filp);
	ralloc_private_heap_apply_limits(member);
	if (likely(!READ_ONCE(heap->user.purge_pending)))
		return status;
	if (!ralloc_seccomp_depth())
		return status | RALLOC_STATUS_PURGE;
	/* The filter may forbid madvise(). */
	ralloc_purge_pending(heap);
	return status;
}

const struct ralloc_command ralloc_private_commands[RALLOC_IOC_GROUP] = {
	RALLOC_COMMAND(RALLOC_IOC_CREATE_PRIVATE, ioctl_create, struct ralloc_ioc_private,
		       RALLOC_CALL_OUT, 0),
	RALLOC_COMMAND(RALLOC_IOC_GROW, ioctl_grow, struct ralloc_ioc_grow, PRIVATE_OUT,
		       RALLOC_GROW_SPARSE),
	RALLOC_COMMAND(RALLOC_IOC_PURGE, ioctl_purge, struct ralloc_ioc_purge, PRIVATE_OUT,
		       RALLOC_PURGE_ZEROED | RALLOC_PURGE_LAST),
	RALLOC_COMMAND(RALLOC_IOC_RESIZE, ioctl_resize, struct ralloc_ioc_run, PRIVATE, 0),
	RALLOC_COMMAND(RALLOC_IOC_ZERO, ioctl_zero, struct ralloc_ioc_run, PRIVATE, 0),
	RALLOC_COMMAND(RALLOC_IOC_NOTE_MAPPING, ioctl_note_mapping, struct ralloc_ioc_mapping,
		       PRIVATE_OUT, 0),
	RALLOC_COMMAND(RALLOC_IOC_RETAIN, ioctl_retain, struct ralloc_ioc_value, PRIVATE, 0),
	RALLOC_COMMAND(RALLOC_IOC_NEXT_HUGE_PAGE, ioctl_next_huge_page, struct ralloc_ioc_value,
		       PRIVATE_OUT, 0),
};
