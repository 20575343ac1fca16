// SPDX-License-Identifier: GPL-2.0-only
/* Attaching to streams, and removing them, by name. */
#include "member/reclaim.h"
#include "shared/shared_member.h"
#include "shared/stream.h"

static const struct ralloc_stream_ops *const ops_by_kind[] = {
	[RALLOC_STREAM_CHANNEL] = &ralloc_channel_ops,
	[RALLOC_STREAM_TOPIC] = &ralloc_topic_ops,
	[RALLOC_STREAM_QUEUE] = &ralloc_queue_ops,
};

/* Returns -ENOENT if nothing has @name. */
static struct ralloc_stream *find_stream(struct ralloc_shared_heap *heap, const char *name, u32 kind)
{
	struct ralloc_dict_entry *dict_entry = ralloc_dict_find(&heap->streams, name);
	struct ralloc_stream *stream;

	if (!dict_entry)
		return ERR_PTR(ralloc_dict_find(&heap->hashmaps, name) ? -EPROTOTYPE : -ENOENT);
	stream = container_of(dict_entry, struct ralloc_stream, dict_entry);
	return stream->kind == kind ? stream : ERR_PTR(-EPROTOTYPE);
}

static bool has_options(struct ralloc_stream *stream, const struct ralloc_ioc_attach *arg)
{
	return (!arg->capacity || arg->capacity == stream->capacity) &&
	       (!arg->history || arg->history == stream->history) &&
	       (!arg->max_attempts || arg->max_attempts == stream->max_attempts) &&
	       (!(arg->head.flags & RALLOC_ATTACH_DROP_OLDEST) || stream->drop_oldest);
}

static int try_attach(struct ralloc_member *member, const char *name, struct ralloc_ioc_attach *arg)
{
	struct ralloc_shared_heap *heap = ralloc_shared_heap_of(member->heap);
	struct ralloc_stream *stream;
	int fd;

	guard(mutex)(&heap->lock);
	stream = find_stream(heap, name, arg->kind);
	if (stream == ERR_PTR(-ENOENT) && member->writable)
		stream = ralloc_stream_create(heap, name, ops_by_kind[arg->kind], arg);
	else if (!IS_ERR(stream) &&
		 ((arg->head.flags & RALLOC_ATTACH_EXCLUSIVE) || !has_options(stream, arg)))
		return -EEXIST;
	if (IS_ERR(stream))
		return PTR_ERR(stream);

	fd = ralloc_endpoint_create(stream, member, arg);
	if (fd < 0) {
		ralloc_stream_end_if_unused(stream);
		return fd;
	}
	arg->head.flags |= stream->drop_oldest ? RALLOC_ATTACH_DROP_OLDEST : 0;
	arg->capacity = stream->capacity;
	arg->history = stream->history;
	arg->max_attempts = stream->max_attempts;
	arg->stride = stream->stride;
	return fd;
}

static int check_options(struct ralloc_member *member, const struct ralloc_ioc_attach *arg)
{
	bool topic = arg->kind == RALLOC_STREAM_TOPIC, queue = arg->kind == RALLOC_STREAM_QUEUE;
	bool receives = arg->head.flags & RALLOC_ATTACH_RECEIVE;
	u32 max_capacity;

	if (arg->kind >= ARRAY_SIZE(ops_by_kind) ||
	    (!topic && (arg->history || (arg->head.flags & RALLOC_ATTACH_DROP_OLDEST))) ||
	    (!queue && arg->max_attempts) ||
	    (!(queue && receives) && (arg->head.flags & RALLOC_ATTACH_DEAD_LETTERS)))
		return -EOPNOTSUPP;
	if (!member->writable && (!topic || !receives || (arg->head.flags & RALLOC_ATTACH_EXCLUSIVE)))
		return -EROFS;
	max_capacity = ops_by_kind[arg->kind]->max_capacity;
	if (arg->capacity > max_capacity || arg->history > (arg->capacity ?: max_capacity) ||
	    (arg->max_attempts > RALLOC_MAX_ATTEMPTS && arg->max_attempts != U32_MAX))
		return -ERANGE;
	return 0;
}

/* The dead keep their endpoints, and so their streams, until they are reaped. */
static int reap_dead_members(struct ralloc_shared_heap *heap)
{
	ralloc_shared_heap_remove_exited(heap, false);
	return ralloc_reap_queue_wait(&heap->user.reap_queue);
}

/* Returns a descriptor for the endpoint. */
int ralloc_stream_attach(struct ralloc_member *member, const char *name,
			 struct ralloc_ioc_attach *arg)
{
	int fd = check_options(member, arg);

	if (fd)
		return fd;
	fd = try_attach(member, name, arg);
	if (fd == -ENOMEM)
		ralloc_user_heap_collect(member->heap);
	if (fd < 0 && fd != -EBUSY && fd != -EAGAIN &&
	    !reap_dead_members(ralloc_shared_heap_of(member->heap)))
		fd = try_attach(member, name, arg);
	while (fd == -EAGAIN) {
		if (fatal_signal_pending(current))
			return -EBUSY;
		/* The dead receiver may be the caller's member, whose reaper waits for this call. */
		if (atomic_read(&member->left))
			return -ENOTCONN;
		schedule_timeout_killable(1);
		fd = try_attach(member, name, arg);
	}
	return fd;
}

/* Remove the stream @name or, if that is NULL, all channels that have no endpoint. */
int ralloc_stream_discard(struct ralloc_shared_heap *heap, const char *name, u32 kind)
{
	struct ralloc_stream *stream, *next;
	u64 count = 0;
	int error;

	if (kind >= ARRAY_SIZE(ops_by_kind) || (!name && kind != RALLOC_STREAM_CHANNEL))
		return -EOPNOTSUPP;
	error = reap_dead_members(heap);
	if (error)
		return error;
	guard(mutex)(&heap->lock);
	if (name) {
		stream = find_stream(heap, name, kind);
		if (IS_ERR(stream))
			return PTR_ERR(stream);
		if (kind == RALLOC_STREAM_CHANNEL && ralloc_stream_has_endpoints(stream))
			return -EBUSY;
		count = ralloc_stream_remove(stream);
	} else {
		list_for_each_entry_safe(stream, next, &heap->stream_list, link)
			if (stream->kind == kind && !ralloc_stream_has_endpoints(stream))
				count += ralloc_stream_remove(stream);
	}
	return min_t(u64, count, INT_MAX);
}
