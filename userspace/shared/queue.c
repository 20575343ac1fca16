// SPDX-License-Identifier: MIT
/*
 * Work queues. A claim pops a job into the consumer's holds, and leaves its tag alone.
 * An acknowledgement takes effect when that tag changes. The module keeps the jobs that return.
 */
#include "holds.h"

struct ralloc_queue {
	struct endpoint endpoint;
};

struct ralloc_queue *ralloc_queue_open(struct ralloc_heap *heap, const char *name, int oflags,
				       const struct ralloc_queue_options *options)
{
	options = options ?: &(const struct ralloc_queue_options) {};
	if ((options->flags & ~RALLOC_QUEUE_DEAD_LETTERS) ||
	    !is_zero_array(options->reserved, ARRAY_SIZE(options->reserved)))
		return fail_null(EOPNOTSUPP);
	return (struct ralloc_queue *)ralloc_endpoint_open(heap, name, oflags,
		(struct ralloc_ioc_attach) {
			.head.flags = options->flags ? RALLOC_ATTACH_DEAD_LETTERS : 0,
			.kind = RALLOC_STREAM_QUEUE,
			.capacity = options->capacity == RALLOC_QUEUE_UNLIMITED ?
					    RALLOC_MAX_QUEUE_CAPACITY : options->capacity,
			.max_attempts = options->max_attempts,
		});
}

void ralloc_queue_close(struct ralloc_queue *queue)
{
	ralloc_endpoint_close((struct endpoint *)queue);
}

int ralloc_queue_fd(struct ralloc_queue *queue)
{
	return ralloc_endpoint_get_fd(&queue->endpoint);
}

int ralloc_queue_shutdown(struct ralloc_queue *queue)
{
	return ralloc_endpoint_shut_down(&queue->endpoint);
}

int ralloc_queue_remove(struct ralloc_heap *heap, const char *name)
{
	return ralloc_stream_discard(heap, name ?: "", RALLOC_STREAM_QUEUE) < 0 ? -1 : 0;
}

int ralloc_queue_get_stats(struct ralloc_queue *queue, struct ralloc_queue_stats *stats)
{
	struct ralloc_ioc_stream_stats reply;

	if (ralloc_endpoint_get_stats(&queue->endpoint, &reply))
		return -1;
	*stats = (struct ralloc_queue_stats) {
		.depth = reply.depth,
		.claimed_count = reply.claimed_count,
		.dead_letter_count = reply.dropped_count,
		.producer_count = reply.sender_count,
		.consumer_count = reply.receiver_count,
		.capacity = queue->endpoint.attach.capacity,
		.max_attempts = queue->endpoint.attach.max_attempts,
		.shut_down = reply.shut_down,
	};
	return 0;
}

static int make_space(struct endpoint *producer, uint64_t tail)
{
	uint64_t head = ring_get_head(producer->ring), size = producer->mask + 1;
	uint32_t capacity = producer->attach.capacity;

	producer->limit = head + (capacity < size ? capacity : size);
	if (likely(tail < producer->limit))
		return 0;
	/* A ring that has grown has sealed these cells, and the next try finds that. */
	return capacity <= size ? EAGAIN :
				  ralloc_endpoint_call(producer, RALLOC_IOC_GROW_RING, producer->order);
}

static int put_slow(struct endpoint *producer, void *object)
{
	int error = ring_try_push(producer, object) ? 0 : ralloc_ring_push(producer, object, make_space);

	if (!error)
		ring_wake_receivers(producer);
	return error;
}

int ralloc_queue_put(struct ralloc_queue *queue, void *object, int timeout)
{
	struct endpoint *producer = &queue->endpoint;

	if (unlikely(!endpoint_is_exclusive(producer, SENDER) || !ring_try_push(producer, object)))
		return ralloc_endpoint_run(producer, SENDER, put_slow, object, timeout);
	ring_wake_receivers(producer);
	return 0;
}

static __always_inline bool takes_dead_letters(const struct endpoint *consumer)
{
	return consumer->attach.head.flags & RALLOC_ATTACH_DEAD_LETTERS;
}

static noinline void *wake_producers(struct endpoint *consumer, void *job)
{
	ralloc_endpoint_wake(consumer, 0);
	return job;
}

/* Finish the pop of the job at @offset, into the current entry. */
static __always_inline void *hold_job(struct endpoint *consumer, uint64_t offset)
{
	void *job = (void *)(consumer->heap->base + (uintptr_t)offset);

	holds_add(consumer, offset, 1);
	ring_finish_pop(consumer);
	/* A tail call spares the fast path a stack frame. */
	return unlikely(load(consumer->ring->armed)) ? wake_producers(consumer, job) : job;
}

/* Get a retry or a dead letter from the module, or else learn whether more can come. */
static int claim_from_module(struct endpoint *consumer, void **object)
{
	int error = ralloc_endpoint_call(consumer, RALLOC_IOC_CLAIM, holds_get_index(consumer));

	if (error)
		return error;
	consumer->hold_count++;
	*object = (void *)(consumer->heap->base +
			   (uintptr_t)(*consumer->hold & RALLOC_CELL_OFFSET));
	return 0;
}

static int claim_from_ring(struct endpoint *consumer, void **object)
{
	for (;;) {
		uint64_t head = load(consumer->ring->head);
		uint64_t cell = ring_read(consumer, head >> RALLOC_HEAD_SHIFT);

		if ((cell & RALLOC_CELL_SEALED) && load(consumer->header->order) != consumer->order) {
			int error = ralloc_endpoint_remap_cells(consumer);

			if (error)
				return error;
		} else if (cell >= LAP_UNIT) {
			if (load(consumer->ring->head) == head)
				return EAGAIN;
		} else if (ring_try_pop(consumer, head, cell & RALLOC_CELL_OFFSET, true)) {
			*object = hold_job(consumer, cell & RALLOC_CELL_OFFSET);
			return 0;
		}
	}
}

static int claim_slow(struct endpoint *consumer, void *result)
{
	void **object = (void **)result;
	int error = EAGAIN;

	if (!ralloc_holds_find_free(consumer))
		return ENOBUFS;
	if (unlikely(takes_dead_letters(consumer)))
		return claim_from_module(consumer, object);
	if (unlikely(load(consumer->header->retry_count)))
		error = claim_from_module(consumer, object);
	if (error == EAGAIN)
		error = claim_from_ring(consumer, object);
	if (error == EAGAIN && load(consumer->header->shut_down))
		error = claim_from_module(consumer, object);
	return error;
}

static noinline void *claim_or_wait(struct endpoint *consumer, int timeout)
{
	void *object = NULL;

	ralloc_endpoint_run(consumer, RECEIVER, claim_slow, (void *)&object, timeout);
	return object;
}

void *ralloc_queue_claim(struct ralloc_queue *queue, int timeout)
{
	struct endpoint *consumer = &queue->endpoint;
	uint64_t head, cell;

	if (unlikely(!endpoint_is_exclusive(consumer, RECEIVER) || takes_dead_letters(consumer) ||
		     load_relaxed(consumer->header->retry_count) || !holds_reserve(consumer)))
		return claim_or_wait(consumer, timeout);
	head = load(consumer->ring->head);
	cell = ring_read(consumer, head >> RALLOC_HEAD_SHIFT);
	if (unlikely((cell & ~RALLOC_CELL_OFFSET) || !ring_try_pop(consumer, head, cell, true)))
		return claim_or_wait(consumer, timeout);
	return hold_job(consumer, cell);
}

static int take_slow(struct endpoint *consumer, void *object)
{
	struct ralloc_heap *heap = consumer->heap;
	uint16_t *tag = heap_any_tag(heap, object);
	int error = ralloc_holds_find(consumer, object);

	if (error || unlikely(!tag || !is_message_tag(load_relaxed(*tag))))
		return error ?: EUCLEAN;
	heap_mark(heap, object);
	store_relaxed(*tag, heap->self.owned_tag);
	holds_remove(consumer);
	/* An idle consumer may be waiting for this to see the end of the stream. */
	if (unlikely(load_relaxed(consumer->header->shut_down)) && !consumer->hold_count) {
		__atomic_thread_fence(__ATOMIC_SEQ_CST);
		ring_wake_receivers(consumer);
	}
	return 0;
}

int ralloc_queue_take(struct ralloc_queue *queue, void *object)
{
	return ralloc_endpoint_run(&queue->endpoint, RECEIVER, take_slow, object, 0);
}

static noinline int take_and_free(struct ralloc_queue *queue, void *object)
{
	return ralloc_queue_take(queue, object) ?: ralloc_free(queue->endpoint.heap, object);
}

int ralloc_queue_ack(struct ralloc_queue *queue, void *object)
{
	struct endpoint *consumer = &queue->endpoint;
	struct ralloc_heap *heap = consumer->heap;
	uint16_t *tag;
	size_t class;

	if (unlikely(!endpoint_is_exclusive(consumer, RECEIVER) ||
		     !holds_find_nearby(consumer, object) ||
		     !heap_find_tag(heap, object, heap->layout.limit, &tag)))
		return take_and_free(queue, object);
	class = heap_get_class(heap, object);
	if (unlikely(!is_message_tag(*tag) || consumer->header->shut_down))
		return take_and_free(queue, object);
	heap_mark(heap, object);
	store_relaxed(*tag, heap->self.cached_tag);
	holds_remove(consumer);
	return heap_push_cached(heap, class, object);
}

static int nack_slow(struct endpoint *consumer, void *object)
{
	int error = ralloc_holds_find(consumer, object) ?:
		    ralloc_endpoint_call(consumer, RALLOC_IOC_REJECT, holds_get_index(consumer));

	if (!error)
		holds_remove(consumer);
	return error;
}

int ralloc_queue_nack(struct ralloc_queue *queue, void *object)
{
	return ralloc_endpoint_run(&queue->endpoint, RECEIVER, nack_slow, object, 0);
}

struct attempts_query {
	const void *object;
	int attempts;
};

static int read_attempts(struct endpoint *consumer, void *arg)
{
	struct attempts_query *query = arg;
	int error = ralloc_holds_find(consumer, query->object);

	query->attempts = *consumer->hold >> RALLOC_LAP_SHIFT;
	return error;
}

int ralloc_queue_get_attempts(struct ralloc_queue *queue, const void *object)
{
	struct attempts_query query = { .object = object };

	return ralloc_endpoint_run(&queue->endpoint, RECEIVER, read_attempts, &query, 0) ?:
	       query.attempts;
}
