// SPDX-License-Identifier: MIT
/*
 * Topics. A subscriber writes only to its own holds, so it may be a read-only member. Publishers
 * read all subscribers' holds, and pop and free the messages that none of them needs.
 */
#include "holds.h"

/* A publisher frees released messages once in this many sends, and after each large one. */
#define FREE_INTERVAL		16
#define MAX_SMALL_SIZE		16384
/* How many large messages may wait behind one that is held, before the module takes over. */
#define MAX_BLOCKED_COUNT	8
#define POSITION_MASK		(UINT64_MAX >> RALLOC_LAP_SHIFT)

struct ralloc_topic {
	struct endpoint endpoint;
};

/* What the subscribers still need. */
struct subscriber_bounds {
	uint64_t min_cursor;
	uint64_t min_held;	/* the first position from the ring's head that one of them holds */
};

struct ralloc_topic *ralloc_topic_open(struct ralloc_heap *heap, const char *name, int oflags,
				       const struct ralloc_topic_options *options)
{
	options = options ?: &(const struct ralloc_topic_options) {};
	if ((options->flags & ~RALLOC_TOPIC_DROP_OLDEST) ||
	    !is_zero_array(options->reserved, ARRAY_SIZE(options->reserved)))
		return fail_null(EOPNOTSUPP);
	return (struct ralloc_topic *)ralloc_endpoint_open(heap, name, oflags,
		(struct ralloc_ioc_attach) {
			.head.flags = options->flags ? RALLOC_ATTACH_DROP_OLDEST : 0,
			.kind = RALLOC_STREAM_TOPIC,
			.capacity = options->capacity,
			.history = options->history,
		});
}

void ralloc_topic_close(struct ralloc_topic *topic)
{
	ralloc_endpoint_close((struct endpoint *)topic);
}

int ralloc_topic_fd(struct ralloc_topic *topic)
{
	return ralloc_endpoint_get_fd(&topic->endpoint);
}

int ralloc_topic_shutdown(struct ralloc_topic *topic)
{
	return ralloc_endpoint_shut_down(&topic->endpoint);
}

int ralloc_topic_remove(struct ralloc_heap *heap, const char *name)
{
	return ralloc_stream_discard(heap, name ?: "", RALLOC_STREAM_TOPIC) < 0 ? -1 : 0;
}

static __always_inline bool drops_oldest(const struct endpoint *endpoint)
{
	return endpoint->attach.head.flags & RALLOC_ATTACH_DROP_OLDEST;
}

int ralloc_topic_get_stats(struct ralloc_topic *topic, struct ralloc_topic_stats *stats)
{
	struct ralloc_ioc_stream_stats reply;

	if (ralloc_endpoint_get_stats(&topic->endpoint, &reply))
		return -1;
	*stats = (struct ralloc_topic_stats) {
		.backlog = reply.depth,
		.lost_count = reply.dropped_count,
		.publisher_count = reply.sender_count,
		.subscriber_count = reply.receiver_count,
		.flags = drops_oldest(&topic->endpoint) ? RALLOC_TOPIC_DROP_OLDEST : 0,
		.capacity = topic->endpoint.attach.capacity,
		.history = topic->endpoint.attach.history,
		.shut_down = reply.shut_down,
	};
	return 0;
}

static uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* The caller has seen that all before @tail is pushed. No bound is above that. */
static struct subscriber_bounds scan_subscribers(const struct endpoint *publisher, uint64_t head,
						 uint64_t tail)
{
	uint32_t count = min_u64(load(publisher->header->index_end), RALLOC_MAX_SUBSCRIBERS);
	const char *start = publisher->holds_mapping.start;
	uint64_t min_cursor = tail, min_distance = tail - head;

	for (; count--; start += publisher->attach.stride) {
		const struct ralloc_holds *holds = (const struct ralloc_holds *)start;

		min_cursor = min_u64(min_cursor, load(holds->cursor) ?: tail);
		for (uint32_t i = min_u64(load(holds->end), RALLOC_MAX_HOLDS); i--;) {
			uint64_t entry = load(holds->entries[i]);

			/* One that the module has popped is far from the head. */
			if (entry)
				min_distance = min_u64(min_distance, ((entry >> RALLOC_LAP_SHIFT) -
								      head) & POSITION_MASK);
		}
	}
	if (drops_oldest(publisher) && tail - min_cursor > publisher->attach.capacity)
		min_cursor = tail - publisher->attach.capacity;
	return (struct subscriber_bounds) { min_cursor, head + min_distance };
}

/* Pop and free the messages before @end. */
static void free_messages(struct endpoint *publisher, uint64_t end)
{
	uint64_t head;

	while ((head = load(publisher->ring->head)) >> RALLOC_HEAD_SHIFT < end) {
		uint64_t offset = ring_load_cell(publisher, head >> RALLOC_HEAD_SHIFT) &
				  RALLOC_CELL_OFFSET;

		if (ring_try_pop(publisher, head, offset, true))
			ralloc_free(publisher->heap, ring_adopt_message(publisher, offset));
	}
}

/*
 * Free what has been released, and return the lowest cursor. If more than @max_blocked messages
 * wait behind one that is held, have the module pop them.
 */
static uint64_t free_released(struct endpoint *publisher, uint64_t tail, uint64_t max_blocked)
{
	uint64_t head = min_u64(ring_get_head(publisher->ring), tail), end;
	struct subscriber_bounds bounds = scan_subscribers(publisher, head, tail);

	end = min_u64(bounds.min_cursor, tail - publisher->attach.history);
	free_messages(publisher, min_u64(end, bounds.min_held));
	if (unlikely(end > bounds.min_held && end - bounds.min_held > max_blocked))
		ralloc_endpoint_call(publisher, RALLOC_IOC_COLLECT, 0);
	return bounds.min_cursor;
}

static int make_space(struct endpoint *publisher, uint64_t tail)
{
	const struct ralloc_ioc_attach *attach = &publisher->attach;
	uint64_t min_cursor = free_released(publisher, tail, UINT64_MAX);
	uint64_t limit = tail + FREE_INTERVAL, size = publisher->mask + 1;
	int error = 0;

	if (!drops_oldest(publisher)) {
		if (tail - min_cursor >= attach->capacity)
			return EAGAIN;
		/* A subscriber that joins now has the history as its backlog. */
		limit = min_u64(limit, min_cursor + attach->capacity);
		limit = min_u64(limit, tail + (attach->capacity - attach->history ?: 1));
	}
	if (unlikely(tail >= ring_get_head(publisher->ring) + size))
		error = ralloc_endpoint_call(publisher, RALLOC_IOC_COLLECT, 0);
	publisher->limit = min_u64(limit, ring_get_head(publisher->ring) + size);
	return error;
}

static __always_inline bool is_large_message(const struct ralloc_heap *heap, const void *object)
{
	size_t offset = (uintptr_t)object - heap->base;

	return offset < heap->layout.limit &&
	       entry_class(heap_entry(heap, offset)) - 1 >= ralloc_size_class(MAX_SMALL_SIZE);
}

/* This follows each push. */
static __always_inline void announce_message(struct endpoint *publisher, bool large)
{
	ring_wake_receivers(publisher);
	if (unlikely(large))
		free_released(publisher, load(publisher->ring->tail), MAX_BLOCKED_COUNT);
	if (unlikely(!load(publisher->header->watched)))
		ralloc_endpoint_call(publisher, RALLOC_IOC_COLLECT, 0);
}

static int send_slow(struct endpoint *publisher, void *object)
{
	bool large = is_large_message(publisher->heap, object);
	int error = ring_try_push(publisher, object) ? 0 :
						       ralloc_ring_push(publisher, object, make_space);

	if (!error)
		announce_message(publisher, large);
	return error;
}

int ralloc_topic_send(struct ralloc_topic *topic, void *object, int timeout)
{
	struct endpoint *publisher = &topic->endpoint;
	bool large = is_large_message(publisher->heap, object);

	if (unlikely(!endpoint_is_exclusive(publisher, SENDER) || !ring_try_push(publisher, object)))
		return ralloc_endpoint_run(publisher, SENDER, send_slow, object, timeout);
	announce_message(publisher, large);
	return 0;
}

/* Hold the message at the cursor, in the current entry. NULL if there is none, or it is lost. */
static __always_inline const void *try_receive(struct endpoint *subscriber)
{
	uint64_t position = subscriber->holds->cursor, cell = ring_read(subscriber, position);
	uint64_t offset = cell & ~RALLOC_CELL_SEALED;

	if (unlikely(cell >= subscriber->heap->layout.limit))
		return NULL;
	holds_add(subscriber, offset, position);
	store(subscriber->holds->cursor, position + 1);
	if (likely(!drops_oldest(subscriber))) {
		ring_wake_senders(subscriber);
	} else if (unlikely(ring_is_pushed(subscriber, position + subscriber->attach.capacity))) {
		/* A publisher may have freed it without seeing the hold. */
		store(subscriber->holds->cursor, position);
		holds_remove(subscriber);
		return NULL;
	}
	return (const void *)(subscriber->heap->base + (uintptr_t)offset);
}

/* Move the cursor, whose message is pushed, past those that are lost. False if none is. */
static bool skip_lost_messages(struct endpoint *subscriber)
{
	struct ralloc_holds *holds = subscriber->holds;
	uint64_t head = ring_get_head(subscriber->ring), cursor = holds->cursor;
	uint64_t tail = ralloc_ring_find_tail(subscriber, head > cursor ? head : cursor);

	if (!drops_oldest(subscriber) || tail - cursor <= subscriber->attach.capacity)
		return false;
	store_relaxed(holds->lost_count,
		      holds->lost_count + tail - subscriber->attach.capacity - cursor);
	store(holds->cursor, tail - subscriber->attach.capacity);
	return true;
}

static int receive_slow(struct endpoint *subscriber, void *result)
{
	bool shut_down = load(subscriber->header->shut_down);
	const void **object = (const void **)result;

	/* A cursor that is far behind the head is no guide to the laps of the cells. */
	while (ring_is_pushed(subscriber, subscriber->holds->cursor) ||
	       ring_get_head(subscriber->ring) > subscriber->holds->cursor) {
		if (!ralloc_holds_find_free(subscriber))
			return ENOBUFS;
		*object = try_receive(subscriber);
		if (*object)
			return 0;
		if (!skip_lost_messages(subscriber))
			return EUCLEAN;
	}
	return shut_down ? EPIPE : EAGAIN;
}

static noinline const void *receive_or_wait(struct endpoint *subscriber, int timeout)
{
	const void *object = NULL;

	ralloc_endpoint_run(subscriber, RECEIVER, receive_slow, (void *)&object, timeout);
	return object;
}

const void *ralloc_topic_receive(struct ralloc_topic *topic, int timeout)
{
	struct endpoint *subscriber = &topic->endpoint;
	const void *object = NULL;

	if (likely(endpoint_is_exclusive(subscriber, RECEIVER) && holds_reserve(subscriber)))
		object = try_receive(subscriber);
	return likely(object) ? object : receive_or_wait(subscriber, timeout);
}

static int release_slow(struct endpoint *subscriber, void *object)
{
	int error = ralloc_holds_find(subscriber, object);

	if (!error)
		holds_remove(subscriber);
	return error;
}

int ralloc_topic_release(struct ralloc_topic *topic, const void *object)
{
	struct endpoint *subscriber = &topic->endpoint;

	if (unlikely(!endpoint_is_exclusive(subscriber, RECEIVER) ||
		     !holds_find_nearby(subscriber, object)))
		return ralloc_endpoint_run(subscriber, RECEIVER, release_slow, (void *)object, 0);
	holds_remove(subscriber);
	return 0;
}
