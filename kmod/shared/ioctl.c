// SPDX-License-Identifier: GPL-2.0-only
/* The ioctls of shared heaps. */
#include <linux/file.h>
#include <linux/uaccess.h>

#include "shared/file.h"
#include "shared/hashmap.h"
#include "shared/large_cache.h"
#include "shared/open.h"
#include "shared/registry.h"
#include "shared/retired.h"
#include "shared/shared_member.h"
#include "shared/stream.h"

#define HEAP	(RALLOC_CALL_HEAP | RALLOC_CALL_SHARED)
#define MEMBER	(RALLOC_CALL_MEMBER | RALLOC_CALL_SHARED)
#define WRITER	RALLOC_CALL_WRITE
#define OUT	RALLOC_CALL_OUT

static struct ralloc_shared_heap *heap_of(struct ralloc_call *call)
{
	return ralloc_shared_heap_of(call->heap);
}

/* Transfer the caller's open count of @heap, which may be an error pointer, to @filp. */
static int bind_file(struct file *filp, struct ralloc_shared_heap *heap, bool writable)
{
	if (IS_ERR(heap))
		return PTR_ERR(heap);
	if (!cmpxchg(&filp->private_data, NULL,
		     (void *)heap + (writable ? RALLOC_FILE_WRITABLE : 0)))
		return 0;
	ralloc_shared_heap_close(heap);
	return -EBADFD;
}

int ralloc_file_release(struct inode *inode, struct file *filp)
{
	bool writable;
	struct ralloc_shared_heap *heap = ralloc_file_get_heap(filp, &writable);

	if (heap)
		ralloc_shared_heap_close(heap);
	return 0;
}

int ralloc_shared_ioctl_create(struct ralloc_call *call)
{
	struct ralloc_ioc_create *arg = call->arg;

	return bind_file(call->filp, ralloc_shared_heap_create(arg->base, arg->limit), true);
}

int ralloc_shared_ioctl_describe(struct ralloc_call *call)
{
	struct ralloc_ioc_describe *arg = call->arg;
	struct ralloc_user_heap *heap = call->heap;

	*arg = (struct ralloc_ioc_describe) {
		.head = call->head,
		.base = ralloc_user_heap_start(heap),
		.limit = ralloc_user_heap_size(heap),
		.map_size = ralloc_user_heap_map_size(heap),
		.tags_size = ralloc_tags_size(&ralloc_shared_heap_of(heap)->tags),
		.member_size = call->heap->member_size,
		.max_cached = ralloc_user_heap_max_cached(heap),
		.writable = call->writable,
	};
	return 0;
}

static int ioctl_open(struct ralloc_call *call)
{
	bool write = call->head.flags & RALLOC_OPEN_WRITE;
	struct ralloc_ioc_name *arg = call->arg;
	struct ralloc_name name;

	return ralloc_name_from_user(&name, arg->name) ?:
	       bind_file(call->filp, ralloc_shared_heap_open(name.text, write), write);
}

/* A member's mapping may have gone during its ioctl, and the last descriptor with it. */
static bool hold_open(struct ralloc_shared_heap *heap)
{
	return refcount_inc_not_zero(&heap->opens);
}

static int ioctl_link(struct ralloc_call *call)
{
	struct ralloc_ioc_name *arg = call->arg;
	struct ralloc_name name;
	int error = ralloc_name_from_user(&name, arg->name);

	if (error)
		return error;
	if (!hold_open(heap_of(call)))
		return -ENOTCONN;
	error = ralloc_shared_heap_link(heap_of(call), name.text,
					call->head.flags & RALLOC_LINK_PERSISTENT);
	ralloc_shared_heap_close(heap_of(call));
	return error;
}

static int ioctl_unlink(struct ralloc_call *call)
{
	struct ralloc_ioc_name *arg = call->arg;
	struct ralloc_name name;

	return ralloc_name_from_user(&name, arg->name) ?: ralloc_shared_heap_unlink(name.text);
}

/* Having a descriptor is the right to the heap, so the device's mode is not asked. */
static int ioctl_reopen(struct ralloc_call *call)
{
	bool write = call->head.flags & RALLOC_OPEN_WRITE;
	struct file *filp;
	int fd;

	if (write && !call->writable)
		return -EROFS;
	filp = dentry_open(&call->filp->f_path, O_RDWR | O_LARGEFILE, current_cred());
	if (IS_ERR(filp))
		return PTR_ERR(filp);

	fd = hold_open(heap_of(call)) ? bind_file(filp, heap_of(call), write) : -ENOTCONN;
	if (!fd)
		fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		fput(filp);
	else
		fd_install(fd, filp);
	return fd;
}

static int ioctl_access(struct ralloc_call *call)
{
	struct ralloc_ioc_access *arg = call->arg;

	if (arg->reserved)
		return -EOPNOTSUPP;
	guard(mutex)(&ralloc_registry_lock);
	return ralloc_access_set(heap_of(call), arg);
}

static int name_to_user(u64 uaddr, const struct ralloc_name *name)
{
	return copy_to_user(u64_to_user_ptr(uaddr), name->text, strlen(name->text) + 1) ? -EFAULT :
											  0;
}

static int ioctl_lookup(struct ralloc_call *call)
{
	bool next = call->head.flags & RALLOC_LOOKUP_NEXT;
	struct ralloc_ioc_info *arg = call->arg;
	struct ralloc_name name;
	int error = arg->reserved ? -EOPNOTSUPP : ralloc_name_from_user(&name, arg->name);

	/* Any string has a place in the order. */
	if (error && !(next && error == -EILSEQ))
		return error;
	return ralloc_shared_heap_lookup(&name, next, arg) ?: name_to_user(arg->name, &name);
}

static int ioctl_info(struct ralloc_call *call)
{
	struct ralloc_ioc_info *arg = call->arg;
	struct ralloc_name name;

	if (arg->reserved)
		return -EOPNOTSUPP;
	ralloc_shared_heap_info(heap_of(call), &name, arg);
	return name_to_user(arg->name, &name);
}

static int ioctl_identify(struct ralloc_call *call)
{
	return call->heap->base.entry.id;
}

static int ioctl_usage(struct ralloc_call *call)
{
	return ralloc_shared_member_usage(heap_of(call), call->arg);
}

static int ioctl_watch(struct ralloc_call *call)
{
	return ralloc_watch_open(heap_of(call), call->writable);
}

static int ioctl_root(struct ralloc_call *call)
{
	struct ralloc_ioc_root *arg = call->arg;
	struct ralloc_name name;
	int error = ralloc_name_from_user(&name, arg->name) ?:
		    ralloc_root_find(heap_of(call), &heap_of(call)->roots, name.text, &arg->slot);

	if (error != -ENOENT || !(call->head.flags & RALLOC_ROOT_CREATE))
		return error;
	return call->writable ? ralloc_root_create(call->member, name.text, &arg->slot) : -EROFS;
}

static int ioctl_exchange(struct ralloc_call *call)
{
	return ralloc_slot_exchange(call->member, call->arg);
}

static int ioctl_reclaim(struct ralloc_call *call)
{
	ralloc_shared_heap_reclaim(call->heap);
	return 0;
}

static int ioctl_spared(struct ralloc_call *call)
{
	ralloc_large_cache_schedule_flush(heap_of(call));
	return 0;
}

/* This is not part of mmap(), which would have to wait with the mmap lock held. */
static int ioctl_pace(struct ralloc_call *call)
{
	if (call->head.flags & RALLOC_PACE_ALL)
		return ralloc_reap_queue_wait(&call->heap->reap_queue);
	return ralloc_reap_queue_throttle(&call->heap->reap_queue);
}

static int ioctl_free_orphans(struct ralloc_call *call)
{
	return ralloc_orphans_free(heap_of(call));
}

const struct ralloc_command ralloc_shared_commands[RALLOC_IOC_GROUP] = {
	RALLOC_COMMAND(RALLOC_IOC_OPEN, ioctl_open, struct ralloc_ioc_name, 0, RALLOC_OPEN_WRITE),
	RALLOC_COMMAND(RALLOC_IOC_LINK, ioctl_link, struct ralloc_ioc_name, HEAP | WRITER,
		       RALLOC_LINK_PERSISTENT),
	RALLOC_COMMAND(RALLOC_IOC_UNLINK, ioctl_unlink, struct ralloc_ioc_name, 0, 0),
	RALLOC_COMMAND(RALLOC_IOC_REOPEN, ioctl_reopen, struct ralloc_ioc, HEAP, RALLOC_OPEN_WRITE),
	RALLOC_COMMAND(RALLOC_IOC_ACCESS, ioctl_access, struct ralloc_ioc_access, HEAP | WRITER, 0),
	RALLOC_COMMAND(RALLOC_IOC_LOOKUP, ioctl_lookup, struct ralloc_ioc_info, OUT,
		       RALLOC_LOOKUP_NEXT),
	RALLOC_COMMAND(RALLOC_IOC_INFO, ioctl_info, struct ralloc_ioc_info, HEAP | OUT, 0),
	RALLOC_COMMAND(RALLOC_IOC_IDENTIFY, ioctl_identify, struct ralloc_ioc, HEAP, 0),
	RALLOC_COMMAND(RALLOC_IOC_USAGE, ioctl_usage, struct ralloc_ioc_usage, HEAP | OUT,
		       RALLOC_USAGE_SNAPSHOT),
	RALLOC_COMMAND(RALLOC_IOC_WATCH, ioctl_watch, struct ralloc_ioc, HEAP, 0),
	RALLOC_COMMAND(RALLOC_IOC_ROOT, ioctl_root, struct ralloc_ioc_root, MEMBER | OUT,
		       RALLOC_ROOT_CREATE),
	RALLOC_COMMAND(RALLOC_IOC_EXCHANGE, ioctl_exchange, struct ralloc_ioc_exchange,
		       MEMBER | WRITER | OUT, RALLOC_EXCHANGE_ANY | RALLOC_EXCHANGE_TAKE),
	RALLOC_COMMAND(RALLOC_IOC_HASHMAP, ralloc_hashmap_ioctl_open, struct ralloc_ioc_hashmap,
		       MEMBER | OUT, 0),
	RALLOC_COMMAND(RALLOC_IOC_COUNTED_EXCHANGE, ralloc_hashmap_ioctl_exchange,
		       struct ralloc_ioc_counted_exchange, MEMBER | WRITER, 0),
	RALLOC_COMMAND(RALLOC_IOC_RECLAIM, ioctl_reclaim, struct ralloc_ioc, HEAP, 0),
	RALLOC_COMMAND(RALLOC_IOC_ATTACH, ralloc_stream_ioctl_attach, struct ralloc_ioc_attach,
		       MEMBER | OUT, RALLOC_ATTACH_RECEIVE | RALLOC_ATTACH_EXCLUSIVE |
		       RALLOC_ATTACH_DROP_OLDEST | RALLOC_ATTACH_DEAD_LETTERS),
	RALLOC_COMMAND(RALLOC_IOC_DETACH, ralloc_stream_ioctl_detach, struct ralloc_ioc_endpoint,
		       MEMBER, 0),
	RALLOC_COMMAND(RALLOC_IOC_DISCARD, ralloc_stream_ioctl_discard, struct ralloc_ioc_discard,
		       HEAP | WRITER, 0),
	RALLOC_COMMAND(RALLOC_IOC_SHUTDOWN, ralloc_stream_ioctl_shutdown,
		       struct ralloc_ioc_endpoint, MEMBER | WRITER, 0),
	RALLOC_COMMAND(RALLOC_IOC_GROW_RING, ralloc_stream_ioctl_grow_ring,
		       struct ralloc_ioc_endpoint, MEMBER | WRITER, 0),
	RALLOC_COMMAND(RALLOC_IOC_COLLECT, ralloc_stream_ioctl_collect,
		       struct ralloc_ioc_endpoint, MEMBER | WRITER, 0),
	RALLOC_COMMAND(RALLOC_IOC_CLAIM, ralloc_stream_ioctl_claim,
		       struct ralloc_ioc_endpoint, MEMBER | WRITER, 0),
	RALLOC_COMMAND(RALLOC_IOC_REJECT, ralloc_stream_ioctl_reject,
		       struct ralloc_ioc_endpoint, MEMBER | WRITER, 0),
	RALLOC_COMMAND(RALLOC_IOC_STREAM_STATS, ralloc_stream_ioctl_stats,
		       struct ralloc_ioc_stream_stats, MEMBER | OUT, 0),
	RALLOC_COMMAND(RALLOC_IOC_SPARED, ioctl_spared, struct ralloc_ioc, HEAP | WRITER, 0),
	RALLOC_COMMAND(RALLOC_IOC_PACE, ioctl_pace, struct ralloc_ioc, HEAP, RALLOC_PACE_ALL),
	RALLOC_COMMAND(RALLOC_IOC_FREE_ORPHANS, ioctl_free_orphans, struct ralloc_ioc,
		       HEAP | WRITER, 0),
};
