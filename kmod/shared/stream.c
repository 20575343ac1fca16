// SPDX-License-Identifier: GPL-2.0-only
/* The lifetimes of streams, and their timer. */
#include "core/tcache_gc.h"
#include "shared/stream.h"

#define DEFAULT_MAX_ATTEMPTS	5

static size_t get_struct_size(const char *name)
{
	return sizeof(struct ralloc_stream) + strlen(name) + 1;
}

static void free_stream(struct kref *ref)
{
	struct ralloc_stream *stream = container_of(ref, struct ralloc_stream, ref);
	struct ralloc_account *account = stream->buffer.account;
	struct ralloc_stream_ring *ring;
	unsigned long index;

	xa_for_each(&stream->rings, index, ring)
		ralloc_account_free(account, ring, sizeof(*ring));
	xa_destroy(&stream->rings);
	xa_destroy(&stream->senders);
	xa_destroy(&stream->receivers);
	if (stream->zero_page)
		put_page(stream->zero_page);
	ralloc_shared_buffer_destroy(&stream->buffer);
	ralloc_account_free(account, stream, get_struct_size(stream->name));
	ralloc_account_put(account);
}

void ralloc_stream_put(struct ralloc_stream *stream)
{
	kref_put(&stream->ref, free_stream);
}

/* Bring the heap's statistics up to date with the memory of @stream. */
void ralloc_stream_update_size(struct ralloc_stream *stream)
{
	size_t bytes = get_struct_size(stream->name) + atomic_long_read(&stream->buffer.bytes) +
		       stream->ring_count * sizeof(struct ralloc_stream_ring);

	atomic_long_add(bytes - stream->counted_bytes, &stream->heap->object_bytes);
	stream->counted_bytes = bytes;
}

static void init_stream(struct ralloc_stream *stream, struct ralloc_shared_heap *heap,
			const struct ralloc_ioc_attach *arg)
{
	kref_init(&stream->ref);
	mutex_init(&stream->lock);
	xa_init_flags(&stream->rings, XA_FLAGS_ACCOUNT);
	xa_init_flags(&stream->senders, XA_FLAGS_ACCOUNT);
	xa_init_flags(&stream->receivers, XA_FLAGS_ACCOUNT);
	init_waitqueue_head(&stream->wait);
	INIT_LIST_HEAD(&stream->retries.jobs);
	INIT_LIST_HEAD(&stream->dead_letters.jobs);
	address_space_init_once(&stream->mapping);
	ralloc_shared_buffer_init(&stream->buffer, ralloc_account_get(heap->user.base.account));
	stream->buffer.mapping = &stream->mapping;
	stream->heap = heap;
	stream->kind = arg->kind;
	stream->capacity = arg->capacity ?: max(stream->ops->default_capacity, arg->history);
	stream->history = arg->history;
	stream->drop_oldest = arg->head.flags & RALLOC_ATTACH_DROP_OLDEST;
	if (arg->kind == RALLOC_STREAM_QUEUE)
		stream->max_attempts = arg->max_attempts ?: DEFAULT_MAX_ATTEMPTS;
}

struct ralloc_stream *ralloc_stream_create(struct ralloc_shared_heap *heap, const char *name,
					   const struct ralloc_stream_ops *ops,
					   const struct ralloc_ioc_attach *arg)
{
	struct ralloc_stream *stream;
	char *copy;
	int error;

	if (heap->streams.count >= RALLOC_MAX_STREAMS)
		return ERR_PTR(-EDQUOT);
	stream = ralloc_account_zalloc(heap->user.base.account, get_struct_size(name));
	if (!stream)
		return ERR_PTR(-ENOMEM);
	copy = memcpy(stream->name, name, strlen(name));
	stream->ops = ops;
	init_stream(stream, heap, arg);
	stream->header = ralloc_shared_buffer_get(&stream->buffer, 0, RALLOC_USER_GFP);
	error = (stream->header ? stream->ops->init(stream) : -ENOMEM) ?:
		ralloc_dict_adopt(&heap->streams, &stream->dict_entry, &copy);
	if (error) {
		ralloc_stream_put(stream);
		return ERR_PTR(error);
	}
	stream->header->order = stream->order;
	list_add(&stream->link, &heap->stream_list);
	return stream;
}

static void remove_name(struct ralloc_stream *stream)
{
	if (!stream->removed)
		ralloc_dict_erase(&stream->heap->streams, &stream->dict_entry);
	stream->removed = true;
}

static void end_stream(struct ralloc_stream *stream)
{
	remove_name(stream);
	list_del(&stream->link);
	atomic_long_sub(stream->counted_bytes, &stream->heap->object_bytes);
	ralloc_stream_put(stream);
}

/* One that is shut down keeps its name, so that a late receiver sees its end. */
static bool has_contents(struct ralloc_stream *stream)
{
	struct ralloc_stream_ring *ring;
	unsigned long index;

	xa_for_each(&stream->rings, index, ring)
		if (ralloc_ring_get_count(ring))
			return true;
	return stream->shut_down || stream->retries.count || stream->dead_letters.count;
}

/* The caller holds the heap's lock, but not the stream's. */
void ralloc_stream_end_if_unused(struct ralloc_stream *stream)
{
	if (!ralloc_stream_has_endpoints(stream) && (stream->removed || !has_contents(stream)))
		end_stream(stream);
}

void ralloc_stream_wake_receivers(struct ralloc_stream *stream)
{
	WRITE_ONCE(stream->header->armed, 0);
	wake_up_interruptible(&stream->wait);
}

void ralloc_stream_shut_down(struct ralloc_stream *stream)
{
	struct ralloc_stream_ring *ring;
	unsigned long index;

	if (stream->shut_down)
		return;
	xa_for_each(&stream->rings, index, ring) {
		ralloc_ring_seal(ring);
		/* A sender may be stopped between its push and this. */
		if (stream->kind == RALLOC_STREAM_CHANNEL)
			ralloc_ring_mark_ready(ring);
	}
	stream->shut_down = true;
	/* A receiver that reads the flag sees every message. */
	smp_store_release(&stream->header->shut_down, 1);
	ralloc_stream_wake_receivers(stream);
	xa_for_each(&stream->rings, index, ring)
		ralloc_ring_wake_senders(ring);
	if (stream->ops->run_timer)
		ralloc_streams_schedule_timer(stream->heap);
}

/* Returns the number of messages that this frees. */
unsigned int ralloc_stream_remove(struct ralloc_stream *stream)
{
	unsigned int count;

	scoped_guard(mutex, &stream->lock) {
		if (ralloc_stream_has_endpoints(stream))
			ralloc_stream_shut_down(stream);
		remove_name(stream);
		WRITE_ONCE(stream->header->removed, 1);
		count = stream->ops->discard(stream);
	}
	ralloc_stream_wake_receivers(stream);
	ralloc_stream_end_if_unused(stream);
	return count;
}

void ralloc_streams_schedule_timer(struct ralloc_shared_heap *heap)
{
	ralloc_queue_delayed_work(ralloc_wq, &heap->stream_work, RALLOC_TCACHE_GC_PERIOD);
}

/* Releasing a message and acknowledging a job make no system call, so a timer notices them. */
static void timer_work_fn(struct work_struct *work)
{
	struct ralloc_shared_heap *heap = container_of(work, struct ralloc_shared_heap,
						       stream_work.work);
	struct ralloc_stream *stream;

	guard(mutex)(&heap->lock);
	list_for_each_entry(stream, &heap->stream_list, link) {
		if (stream->ops->run_timer && stream->ops->run_timer(stream))
			ralloc_streams_schedule_timer(heap);
		cond_resched();
	}
}

void ralloc_streams_init(struct ralloc_shared_heap *heap)
{
	INIT_LIST_HEAD(&heap->stream_list);
	INIT_DELAYED_WORK(&heap->stream_work, timer_work_fn);
}

/* The heap has no members, and its objects need not be freed. */
void ralloc_streams_destroy(struct ralloc_shared_heap *heap)
{
	struct ralloc_stream *stream, *next;

	cancel_delayed_work_sync(&heap->stream_work);
	list_for_each_entry_safe(stream, next, &heap->stream_list, link) {
		if (stream->ops->destroy)
			stream->ops->destroy(stream);
		end_stream(stream);
		cond_resched();
	}
}
