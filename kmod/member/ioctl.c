// SPDX-License-Identifier: GPL-2.0-only
/* The ioctls that shared and private heaps have in common. */
#include <linux/nospec.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "core/tcache_gc.h"
#include "member/alloc.h"
#include "member/inspect.h"
#include "member/ioctl.h"
#include "member/reclaim.h"

/* Between the objects of a batch. Only a caller that is being killed gets the error. */
static int yield_between_objects(unsigned int done)
{
	if (!done)
		return 0;
	cond_resched();
	return fatal_signal_pending(current) ? -EINTR : 0;
}

int ralloc_member_ioctl_alloc(struct ralloc_call *call)
{
	struct ralloc_ioc_alloc *arg = call->arg;
	u64 __user *objects = u64_to_user_ptr(arg->objects);
	struct ralloc_alloc_spec spec;
	int error;

	arg->done = 0;
	arg->zeroed = true;
	if (arg->reserved)
		return -EOPNOTSUPP;
	if (arg->count > RALLOC_MAX_COUNT)
		return -ERANGE;
	error = ralloc_alloc_spec_init(call->member, arg->bytes, arg->align, arg->head.flags,
				       &spec);

	while (!error && arg->done < arg->count) {
		unsigned long addr;
		bool zeroed;

		error = yield_between_objects(arg->done) ?:
				ralloc_member_alloc(call->member, &spec, &addr, &zeroed);
		if (error)
			break;
		if (put_user(addr, objects + arg->done)) {
			ralloc_member_free(call->member, addr, false);
			return -EFAULT;
		}
		arg->zeroed &= zeroed;
		arg->done++;
	}
	return error;
}

int ralloc_member_ioctl_free(struct ralloc_call *call)
{
	struct ralloc_ioc_free *arg = call->arg;
	u64 __user *objects = u64_to_user_ptr(arg->objects);

	arg->done = 0;
	if (arg->count > RALLOC_MAX_COUNT)
		return -ERANGE;

	for (; arg->done < arg->count; arg->done++) {
		u64 addr;
		int error;

		error = yield_between_objects(arg->done) ?: get_user(addr, objects + arg->done) ?:
			ralloc_member_free(call->member, addr, arg->head.flags & RALLOC_FREE_CHECK);
		if (error)
			return error;
	}
	return ralloc_member_take_error(call->member);
}

/* The size class that a refill or flush names, or an error. */
static int cached_class(struct ralloc_call *call)
{
	struct ralloc_ioc_cache *arg = call->arg;
	u32 class = arg->size_class;

	if (arg->reserved)
		return -EOPNOTSUPP;
	if (class == RALLOC_LARGE || class >= call->heap->nr_classes)
		return -EDOM;
	return array_index_nospec(class, call->heap->nr_classes);
}

int ralloc_member_ioctl_refill(struct ralloc_call *call)
{
	struct ralloc_ioc_cache *arg = call->arg;
	int class = cached_class(call), error;
	unsigned long addr;

	if (class < 0)
		return class;
	error = ralloc_member_pop(call->member, class, &addr);
	arg->object = error ? 0 : addr;
	return error ?: READ_ONCE(call->heap->purge_pending);
}

int ralloc_member_ioctl_flush(struct ralloc_call *call)
{
	struct ralloc_ioc_cache *arg = call->arg;
	int class = cached_class(call);

	if (class < 0)
		return class;
	ralloc_member_push(call->member, class, arg->object);
	return ralloc_member_take_error(call->member) ?: READ_ONCE(call->heap->purge_pending);
}

int ralloc_member_ioctl_gc(struct ralloc_call *call)
{
	struct ralloc_member_cpu *member_cpu;

	if (!(call->head.flags & RALLOC_GC_STEP)) {
		ralloc_user_heap_collect(call->heap);
		return 0;
	}

	if (!call->member)
		return -ENOTCONN;
	member_cpu = ralloc_member_cpu(call->member);
	if (!member_cpu)
		return -ENOMEM;
	ralloc_tcache_gc_step(&member_cpu->tcache);
	return 0;
}

int ralloc_member_ioctl_check(struct ralloc_call *call)
{
	return ralloc_user_heap_validate(call->heap) ? 0 : -EUCLEAN;
}

int ralloc_member_ioctl_stats(struct ralloc_call *call)
{
	ralloc_user_heap_get_stats(call->heap, call->arg);
	return 0;
}
