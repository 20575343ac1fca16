// SPDX-License-Identifier: GPL-2.0-only
/*
 * Topics. Each subscriber has a cursor in the one ring, and holds what it has received.
 * Subscribers may be unable to write to the heap, so publishers pop and free the messages that
 * all have released. The module pops those that publishers leave, because they are idle or
 * because one is held, and retires them: holds count as pins.
 */
#include "shared/retired.h"
#include "shared/stream.h"

#define MIN_ORDER	9

static struct ralloc_stream_ring *get_ring(struct ralloc_stream *stream)
{
	return xa_load(&stream->rings, 0);
}

/* Half of the ring is for messages that have been received and are not freed yet. */
static int topic_init(struct ralloc_stream *stream)
{
	stream->order = max(order_base_2(stream->capacity) + 1, MIN_ORDER);
	stream->stride = RALLOC_CHUNK_SIZE;
	return ralloc_ring_create(stream) ? 0 : -ENOMEM;
}

/* The position that @subscriber would receive next, if the ring's tail is @tail. */
static u64 get_cursor(struct ralloc_endpoint *subscriber, u64 tail)
{
	/* Its holds are read after this. */
	u64 cursor = min(smp_load_acquire(&subscriber->holds->cursor), tail);
	struct ralloc_stream *stream = subscriber->stream;

	return stream->drop_oldest && tail - cursor > stream->capacity ? tail - stream->capacity :
									 cursor;
}

static u64 get_min_cursor(struct ralloc_stream *stream, u64 tail)
{
	struct ralloc_endpoint *subscriber;
	unsigned long index;
	u64 cursor = tail;

	xa_for_each(&stream->receivers, index, subscriber)
		cursor = min(cursor, get_cursor(subscriber, tail));
	return cursor;
}

/* The position that a new subscriber would receive first. */
static u64 get_history_start(struct ralloc_stream *stream, u64 tail)
{
	return tail - min_t(u64, tail, stream->removed ? 0 : stream->history);
}

/* Retire what no subscriber can still receive. Returns a count of messages, or -ENOMEM. */
static int retire_messages(struct ralloc_stream *stream)
{
	struct ralloc_stream_ring *ring = get_ring(stream);
	u64 head = ralloc_ring_get_head(ring), tail = ralloc_ring_get_tail(ring);
	u64 end = min(get_min_cursor(stream, tail), get_history_start(stream, tail));
	struct ralloc_group *group = NULL;
	int count = 0;

	for (u64 i = 0; head + i < end && i < ralloc_ring_get_size(ring); i++) {
		unsigned long addr;

		/* With no subscriber, nothing is held. */
		if (stream->receiver_count) {
			group = group ?: ralloc_group_alloc(stream->heap, 1, true);
			if (!group)
				return -ENOMEM;
		}
		addr = ralloc_ring_pop(ring, end);
		if (addr && ralloc_message_retag(stream, addr,
						 group ? RALLOC_TAG_MODULE : RALLOC_TAG_FREE)) {
			count++;
			if (group) {
				group->parts[group->count++].addr = addr;
				ralloc_group_retire(stream->heap, group);
				group = NULL;
			}
		}
		cond_resched();
	}
	ralloc_group_free(stream->heap, group);
	return count;
}

static bool has_pending_messages(struct ralloc_stream *stream)
{
	struct ralloc_stream_ring *ring = get_ring(stream);

	return ralloc_ring_get_head(ring) < get_history_start(stream, ralloc_ring_get_tail(ring));
}

/* Retire what can be retired now, and have the timer see to the rest. */
int ralloc_topic_collect(struct ralloc_stream *stream)
{
	int count = retire_messages(stream);

	WRITE_ONCE(stream->header->watched, 1);
	ralloc_streams_schedule_timer(stream->heap);
	return min(count, 0);
}

/* Returns whether the timer is still needed. It is while the topic is busy. */
static bool topic_run_timer(struct ralloc_stream *stream)
{
	u64 old_tail = stream->watched_tail;

	/* A publisher that is stopped before its wake-up can have left a full subscriber asleep. */
	if (READ_ONCE(get_ring(stream)->shared->armed) && has_pending_messages(stream))
		ralloc_stream_wake_receivers(stream);
	if (retire_messages(stream))
		ralloc_retired_reclaim_locked(stream->heap);
	stream->watched_tail = ralloc_ring_get_tail(get_ring(stream));
	if (stream->watched_tail == old_tail && !has_pending_messages(stream)) {
		/* Either a publisher sees this, or the check below sees its message. */
		smp_store_mb(stream->header->watched, 0);
		return has_pending_messages(stream);
	}
	return true;
}

/* The caller goes on to reclaim retired objects. */
void ralloc_topics_collect(struct ralloc_shared_heap *heap)
{
	struct ralloc_stream *stream;

	guard(mutex)(&heap->lock);
	list_for_each_entry(stream, &heap->stream_list, link)
		if (stream->kind == RALLOC_STREAM_TOPIC)
			retire_messages(stream);
}

static void set_first_cursor(struct ralloc_endpoint *subscriber)
{
	u64 start = get_history_start(subscriber->stream, ralloc_ring_get_tail(subscriber->ring));

	WRITE_ONCE(subscriber->holds->cursor, max(start, ralloc_ring_get_head(subscriber->ring)));
}

static void topic_attached(struct ralloc_endpoint *endpoint)
{
	struct ralloc_stream *stream = endpoint->stream;

	if (!endpoint->receives)
		return;
	set_first_cursor(endpoint);
	ralloc_stream_unmap_subscriber(stream, endpoint->index);
	if (READ_ONCE(stream->header->index_end) <= endpoint->index)
		WRITE_ONCE(stream->header->index_end, endpoint->index + 1);
	/* A publisher that has not seen the cursor frees nothing in the history as it is now. */
	smp_mb();
	set_first_cursor(endpoint);
}

static void topic_detached(struct ralloc_endpoint *endpoint)
{
	struct ralloc_stream *stream = endpoint->stream;

	if (endpoint->receives) {
		u32 end = min_t(u32, READ_ONCE(stream->header->index_end), RALLOC_MAX_SUBSCRIBERS);

		ralloc_stream_unmap_subscriber(stream, endpoint->index);
		while (end && !xa_load(&stream->receivers, end - 1))
			end--;
		WRITE_ONCE(stream->header->index_end, end);
	}
	ralloc_topic_collect(stream);
	ralloc_retired_reclaim_locked(stream->heap);
}

static bool topic_can_send(struct ralloc_endpoint *publisher)
{
	struct ralloc_stream *stream = publisher->stream;
	u64 tail = ralloc_ring_get_tail(publisher->ring);

	if (stream->drop_oldest || tail - get_min_cursor(stream, tail) < stream->capacity)
		return true;
	/* The heap exists, since the publisher is attached. */
	ralloc_streams_schedule_timer(stream->heap);
	return false;
}

static bool topic_can_receive(struct ralloc_endpoint *subscriber)
{
	return subscriber->stream->shut_down ||
	       READ_ONCE(subscriber->holds->cursor) < ralloc_ring_get_tail(subscriber->ring);
}

static unsigned int topic_discard(struct ralloc_stream *stream)
{
	int count = retire_messages(stream);

	ralloc_retired_reclaim_locked(stream->heap);
	ralloc_streams_schedule_timer(stream->heap);
	return max(count, 0);
}

static void topic_get_stats(struct ralloc_endpoint *endpoint, struct ralloc_ioc_stream_stats *stats)
{
	u64 tail = ralloc_ring_get_tail(endpoint->ring);
	u64 cursor = endpoint->receives ? get_cursor(endpoint, tail) :
					  get_min_cursor(endpoint->stream, tail);

	stats->depth = tail - cursor;
	if (endpoint->receives)
		stats->dropped_count = READ_ONCE(endpoint->holds->lost_count) + cursor -
				       min(READ_ONCE(endpoint->holds->cursor), cursor);
}

const struct ralloc_stream_ops ralloc_topic_ops = {
	.default_capacity = 256,
	.max_capacity = RALLOC_MAX_TOPIC_CAPACITY,
	.max_receivers = RALLOC_MAX_SUBSCRIBERS,
	.init = topic_init,
	.select_index = ralloc_endpoint_select_free_index,
	.attached = topic_attached,
	.detached = topic_detached,
	.can_send = topic_can_send,
	.can_receive = topic_can_receive,
	.discard = topic_discard,
	.run_timer = topic_run_timer,
	.get_stats = topic_get_stats,
};
