// SPDX-License-Identifier: GPL-2.0-only
/* The ioctls of streams. */
#include <linux/nospec.h>

#include "member/reclaim.h"
#include "process/command.h"
#include "shared/shared_member.h"
#include "shared/stream.h"

static struct ralloc_shared_heap *get_heap(struct ralloc_call *call)
{
	return ralloc_shared_heap_of(call->heap);
}

int ralloc_stream_ioctl_attach(struct ralloc_call *call)
{
	struct ralloc_ioc_attach *arg = call->arg;
	struct ralloc_name name;

	return ralloc_name_from_user(&name, arg->name) ?:
	       ralloc_stream_attach(call->member, name.text, arg);
}

int ralloc_stream_ioctl_discard(struct ralloc_call *call)
{
	struct ralloc_ioc_discard *arg = call->arg;
	struct ralloc_name name;

	if (arg->reserved)
		return -EOPNOTSUPP;
	if (!arg->name)
		return ralloc_stream_discard(get_heap(call), NULL, arg->kind);
	return ralloc_name_from_user(&name, arg->name) ?:
	       ralloc_stream_discard(get_heap(call), name.text, arg->kind);
}

/* The caller holds the heap's lock. */
static struct ralloc_endpoint *find_endpoint(struct ralloc_call *call, u32 id)
{
	return xa_load(&ralloc_shared_member_of(call->member)->endpoints, id);
}

int ralloc_stream_ioctl_detach(struct ralloc_call *call)
{
	struct ralloc_ioc_endpoint *arg = call->arg;
	struct ralloc_endpoint *endpoint;

	if (arg->value)
		return -EOPNOTSUPP;
	guard(mutex)(&get_heap(call)->lock);
	endpoint = find_endpoint(call, arg->id);
	if (!endpoint)
		return -EBADF;
	ralloc_endpoint_detach(endpoint);
	return 0;
}

/* Call @run, with both locks, for the endpoint and the value of a struct ralloc_ioc_endpoint. */
static int run_locked(struct ralloc_call *call, int (*run)(struct ralloc_endpoint *, u32))
{
	struct ralloc_ioc_endpoint *arg = call->arg;
	struct ralloc_endpoint *endpoint;

	guard(mutex)(&get_heap(call)->lock);
	endpoint = find_endpoint(call, arg->id);
	if (!endpoint)
		return -EBADF;
	guard(mutex)(&endpoint->stream->lock);
	return run(endpoint, arg->value);
}

static int shut_down_stream(struct ralloc_endpoint *endpoint, u32 value)
{
	if (value)
		return -EOPNOTSUPP;
	if (endpoint->receives)
		return -EBADF;
	ralloc_stream_shut_down(endpoint->stream);
	return 0;
}

int ralloc_stream_ioctl_shutdown(struct ralloc_call *call)
{
	return run_locked(call, shut_down_stream);
}

static int grow_ring(struct ralloc_endpoint *endpoint, u32 order)
{
	struct ralloc_stream *stream = endpoint->stream;
	int error;

	if (endpoint->receives)
		return -EBADF;
	if (stream->shut_down || order != stream->order || BIT_ULL(order) >= stream->capacity)
		return 0;
	error = ralloc_ring_grow(endpoint->ring);
	ralloc_stream_update_size(stream);
	return error;
}

int ralloc_stream_ioctl_grow_ring(struct ralloc_call *call)
{
	int error = run_locked(call, grow_ring);

	if (error != -ENOMEM)
		return error;
	ralloc_user_heap_collect(call->heap);
	return run_locked(call, grow_ring);
}

static int collect_topic(struct ralloc_endpoint *endpoint, u32 value)
{
	if (value)
		return -EOPNOTSUPP;
	if (endpoint->receives || endpoint->stream->kind != RALLOC_STREAM_TOPIC)
		return -EBADF;
	return ralloc_topic_collect(endpoint->stream);
}

int ralloc_stream_ioctl_collect(struct ralloc_call *call)
{
	return run_locked(call, collect_topic);
}

static int check_hold_index(struct ralloc_endpoint *endpoint, u32 index)
{
	if (!endpoint->receives || endpoint->stream->kind != RALLOC_STREAM_QUEUE)
		return -EBADF;
	return index < RALLOC_MAX_HOLDS ? 0 : -ERANGE;
}

static int claim_job(struct ralloc_endpoint *endpoint, u32 index)
{
	return check_hold_index(endpoint, index) ?:
	       ralloc_queue_claim(endpoint, array_index_nospec(index, RALLOC_MAX_HOLDS));
}

int ralloc_stream_ioctl_claim(struct ralloc_call *call)
{
	return run_locked(call, claim_job);
}

static int reject_job(struct ralloc_endpoint *endpoint, u32 index)
{
	return check_hold_index(endpoint, index) ?:
	       ralloc_queue_reject(endpoint, array_index_nospec(index, RALLOC_MAX_HOLDS));
}

int ralloc_stream_ioctl_reject(struct ralloc_call *call)
{
	return run_locked(call, reject_job);
}

int ralloc_stream_ioctl_stats(struct ralloc_call *call)
{
	struct ralloc_ioc_stream_stats *stats = call->arg;
	struct ralloc_endpoint *endpoint;
	struct ralloc_stream *stream;

	guard(mutex)(&get_heap(call)->lock);
	endpoint = find_endpoint(call, stats->id);
	if (!endpoint)
		return -EBADF;
	stream = endpoint->stream;
	*stats = (struct ralloc_ioc_stream_stats) {
		.head = stats->head,
		.id = stats->id,
		.shut_down = stream->shut_down,
		.sender_count = stream->sender_count,
		.receiver_count = stream->receiver_count,
	};
	if (stream->ops->get_stats)
		stream->ops->get_stats(endpoint, stats);
	return 0;
}
