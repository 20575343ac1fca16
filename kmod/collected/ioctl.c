// SPDX-License-Identifier: GPL-2.0-only
/* The file of a collected heap, and its commands. */
#include <linux/file.h>
#include <linux/module.h>
#include <linux/sched/mm.h>

#include "collected/copy.h"
#include "collected/cycle.h"

/* What a thread's command needs, besides the RALLOC_CALL_ flags. */
#define INSIDE		(RALLOC_CALL_MEMBER | BIT(RALLOC_CALL_FIRST_FREE_BIT))
#define OUTSIDE		(RALLOC_CALL_MEMBER | BIT(RALLOC_CALL_FIRST_FREE_BIT + 1))
#define PAUSE		BIT(RALLOC_CALL_FIRST_FREE_BIT + 2)	/* to be counted as one */
#define OUT		RALLOC_CALL_OUT

#define STEP_WORK	SZ_64K

static int ioctl_describe(struct ralloc_call *call)
{
	struct ralloc_collected_heap *heap = call->filp->private_data;
	struct ralloc_ioc_gc_describe *arg = call->arg;

	arg->base = heap->base;
	arg->data_size = ralloc_collected_heap_size(heap);
	arg->view_size = heap->view_size;
	arg->thread_size = heap->thread_size;
	return 0;
}

static int ioctl_stats(struct ralloc_call *call)
{
	struct ralloc_ioc_gc_stats *arg = call->arg;

	ralloc_collected_heap_get_stats(call->filp->private_data, &arg->stats);
	return 0;
}

static int ioctl_enter(struct ralloc_call *call)
{
	int error;

	ralloc_mutator_enter(call->mutator);
	error = ralloc_mutator_poll(call->mutator);
	if (error)
		ralloc_mutator_leave(call->mutator);
	return error;
}

static int ioctl_leave(struct ralloc_call *call)
{
	ralloc_mutator_leave(call->mutator);
	return 0;
}

static int ioctl_poll(struct ralloc_call *call)
{
	return ralloc_mutator_poll(call->mutator);
}

static int ioctl_alloc(struct ralloc_call *call)
{
	return ralloc_collected_heap_alloc(call->mutator, call->arg);
}

static int ioctl_collect(struct ralloc_call *call)
{
	if (call->head.flags & RALLOC_GC_COLLECT_START)
		return ralloc_cycle_start(call->mutator);
	return ralloc_cycle_collect(call->mutator) ?: ralloc_cycle_trim(call->mutator->heap);
}

static int ioctl_step(struct ralloc_call *call)
{
	struct ralloc_collected_heap *heap = call->mutator->heap;

	if (call->head.flags & RALLOC_GC_STEP_FOREVER)
		return call->mutator->inside ? -EPERM : ralloc_cycle_serve(call->mutator);
	return ralloc_cycle_work(heap, STEP_WORK) ?: heap->phase != RALLOC_GC_IDLE;
}

static int ioctl_weak(struct ralloc_call *call)
{
	struct ralloc_ioc_gc_weak *arg = call->arg;

	return ralloc_weak_read(call->mutator->heap, &arg->object);
}

static int ioctl_set_root(struct ralloc_call *call)
{
	struct ralloc_ioc_gc_root *arg = call->arg;

	return ralloc_named_root_set(call->mutator->heap, arg->name, arg->value,
				     arg->head.flags & RALLOC_GC_ROOT_EXCL);
}

static int ioctl_get_root(struct ralloc_call *call)
{
	struct ralloc_ioc_gc_root *arg = call->arg;

	return ralloc_named_root_get(call->mutator->heap, arg->name, &arg->value);
}

static const struct ralloc_command heap_commands[RALLOC_IOC_GROUP] = {
	RALLOC_COMMAND(RALLOC_IOC_GC_DESCRIBE, ioctl_describe, struct ralloc_ioc_gc_describe, OUT,
		       0),
	RALLOC_COMMAND(RALLOC_IOC_GC_STATS, ioctl_stats, struct ralloc_ioc_gc_stats, OUT, 0),
	RALLOC_COMMAND(RALLOC_IOC_GC_ENTER, ioctl_enter, struct ralloc_ioc, OUTSIDE | PAUSE, 0),
	RALLOC_COMMAND(RALLOC_IOC_GC_LEAVE, ioctl_leave, struct ralloc_ioc, INSIDE, 0),
	RALLOC_COMMAND(RALLOC_IOC_GC_POLL, ioctl_poll, struct ralloc_ioc, INSIDE | PAUSE, 0),
	RALLOC_COMMAND(RALLOC_IOC_GC_ALLOC, ioctl_alloc, struct ralloc_ioc_gc_alloc,
		       INSIDE | PAUSE | OUT, RALLOC_GC_ALLOC_PINNED),
	RALLOC_COMMAND(RALLOC_IOC_GC_COLLECT, ioctl_collect, struct ralloc_ioc, INSIDE,
		       RALLOC_GC_COLLECT_START),
	RALLOC_COMMAND(RALLOC_IOC_GC_STEP, ioctl_step, struct ralloc_ioc, RALLOC_CALL_MEMBER,
		       RALLOC_GC_STEP_FOREVER),
	RALLOC_COMMAND(RALLOC_IOC_GC_WEAK, ioctl_weak, struct ralloc_ioc_gc_weak, INSIDE | OUT, 0),
	RALLOC_COMMAND(RALLOC_IOC_GC_SET_ROOT, ioctl_set_root, struct ralloc_ioc_gc_root, INSIDE,
		       RALLOC_GC_ROOT_EXCL),
	RALLOC_COMMAND(RALLOC_IOC_GC_GET_ROOT, ioctl_get_root, struct ralloc_ioc_gc_root,
		       INSIDE | OUT, 0),
};

/* Run @command as the thread that @call names, under the heap's lock. */
static int run_as_mutator(struct ralloc_call *call, const struct ralloc_command *command)
{
	struct ralloc_collected_heap *heap = call->filp->private_data;
	u64 start = command->needs & PAUSE ? ktime_get_ns() : 0;
	struct mem_cgroup *outer;
	int result;

	guard(mutex)(&heap->lock);
	call->mutator = ralloc_mutator_begin(heap, call->head.member);
	if (IS_ERR(call->mutator))
		return PTR_ERR(call->mutator);

	outer = set_active_memcg(ralloc_account_memcg(heap->common.account));
	if (command->needs & (call->mutator->inside ? OUTSIDE : INSIDE) & ~RALLOC_CALL_MEMBER)
		result = -EPERM;
	else
		result = ralloc_collected_heap_error(heap) ?: command->run(call);
	set_active_memcg(outer);
	ralloc_mutator_end(call->mutator);
	if (command->needs & PAUSE)
		ralloc_collected_heap_record_pause(heap, start);
	return result;
}

static long heap_ioctl(struct file *filp, unsigned int cmd, unsigned long arg)
{
	const struct ralloc_command *command = &heap_commands[cmd % RALLOC_IOC_GROUP];
	struct ralloc_call call __uninitialized;
	int result;

	if (cmd - RALLOC_IOC_COLLECTED(0) >= RALLOC_IOC_GROUP)
		return -ENOTTY;
	result = ralloc_call_copy_in(&call, command, filp, arg);
	if (result)
		return result;
	if (command->needs & RALLOC_CALL_MEMBER)
		result = run_as_mutator(&call, command);
	else
		result = command->run(&call);
	return ralloc_call_copy_out(&call, command, arg, result);
}

static int heap_release(struct inode *inode, struct file *filp)
{
	struct ralloc_collected_heap *heap = filp->private_data;

	filp->f_mapping = inode->i_mapping;
	ralloc_heap_base_close(&heap->common);
	return 0;
}

static const struct file_operations heap_fops = {
	.owner = THIS_MODULE,
	.release = heap_release,
	.unlocked_ioctl = heap_ioctl,
	.mmap = ralloc_collected_mmap,
};

/*
 * The file is another open of @device, and not an anonymous inode. Tools that scan a
 * process's memory, such as valgrind's leak check, skip the mappings of devices.
 */
static struct file *create_heap_file(struct file *device, const struct ralloc_ioc_gc_create *arg)
{
	struct ralloc_collected_heap *heap = ralloc_collected_heap_create(arg);
	struct file *filp;

	if (IS_ERR(heap))
		return ERR_CAST(heap);
	filp = dentry_open(&device->f_path, O_RDWR | O_LARGEFILE, current_cred());
	if (IS_ERR(filp)) {
		ralloc_heap_base_close(&heap->common);
		return filp;
	}
	__module_get(THIS_MODULE);
	replace_fops(filp, &heap_fops);
	filp->private_data = heap;

	/* The inode is shared, but unmapping must find this heap's mappings and no others. */
	heap->mapping.host = file_inode(filp);
	filp->f_mapping = &heap->mapping;
	return filp;
}

static int ioctl_create(struct ralloc_call *call)
{
	int fd = get_unused_fd_flags(O_CLOEXEC);
	struct file *filp;

	if (fd < 0)
		return fd;
	filp = create_heap_file(call->filp, call->arg);
	if (IS_ERR(filp)) {
		put_unused_fd(fd);
		return PTR_ERR(filp);
	}
	fd_install(fd, filp);
	return fd;
}

const struct ralloc_command ralloc_collected_commands[RALLOC_IOC_GROUP] = {
	RALLOC_COMMAND(RALLOC_IOC_GC_CREATE, ioctl_create, struct ralloc_ioc_gc_create, 0,
		       RALLOC_GC_CREATE_STRESS),
};
