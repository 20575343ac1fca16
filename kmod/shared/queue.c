// SPDX-License-Identifier: GPL-2.0-only
/*
 * Work queues. A consumer pops a job from the one ring into its holds. A job that is rejected,
 * or whose consumer detaches, moves to one of two lists here: the retries or the dead letters.
 * So returning a job needs no free cell, and only those jobs need a count of attempts.
 */
#include <linux/slab.h>

#include "shared/stream.h"

#define MIN_ORDER		9
#define MAX_INITIAL_ORDER	12
#define MAX_COUNTED_ATTEMPTS	(U64_MAX >> RALLOC_LAP_SHIFT)

struct job {
	struct list_head link;
	unsigned long addr;
	u32 attempts;
};

static int queue_init(struct ralloc_stream *stream)
{
	stream->order = clamp(order_base_2(stream->capacity), MIN_ORDER, MAX_INITIAL_ORDER);
	return ralloc_ring_create(stream) ? 0 : -ENOMEM;
}

/* This cannot fail, or a job would be lost. There is at most one for each object of the heap. */
static struct job *alloc_job(struct ralloc_stream *stream)
{
	struct job *job = ralloc_account_force_zalloc(stream->buffer.account, sizeof(*job));

	if (!job) {
		job = kzalloc(sizeof(*job), GFP_KERNEL | __GFP_NOFAIL);
		ralloc_account_force_charge(stream->buffer.account, sizeof(*job));
	}
	atomic_long_add(sizeof(*job), &stream->heap->object_bytes);
	return job;
}

static void add_to_count(struct ralloc_stream *stream, struct ralloc_job_list *list, int change)
{
	list->count += change;
	WRITE_ONCE(stream->header->retry_count, min_t(u64, stream->retries.count, U32_MAX));
}

static void remove_job(struct ralloc_stream *stream, struct ralloc_job_list *list, struct job *job)
{
	list_del(&job->link);
	add_to_count(stream, list, -1);
	atomic_long_sub(sizeof(*job), &stream->heap->object_bytes);
	ralloc_account_free(stream->buffer.account, job, sizeof(*job));
}

/* Take back the job at @addr, unless @consumer has acknowledged it. Returns whether it had not. */
static bool return_job(struct ralloc_endpoint *consumer, unsigned long addr, u32 attempts)
{
	struct ralloc_stream *stream = consumer->stream;
	struct ralloc_job_list *list = consumer->dead_letters || attempts >= stream->max_attempts ?
					       &stream->dead_letters : &stream->retries;
	u16 tag = stream->removed ? RALLOC_TAG_FREE : RALLOC_TAG_MODULE;
	struct job *job;

	if (!ralloc_message_retag(stream, addr, tag))
		return false;
	if (stream->removed)
		return true;
	job = alloc_job(stream);
	job->addr = addr;
	job->attempts = attempts;
	list_add_tail(&job->link, &list->jobs);
	add_to_count(stream, list, 1);
	return true;
}

static bool return_held_job(struct ralloc_endpoint *consumer, u32 index)
{
	u64 entry = READ_ONCE(consumer->holds->entries[index]);

	WRITE_ONCE(consumer->holds->entries[index], 0);
	return entry && return_job(consumer, ralloc_stream_get_addr(consumer->stream, entry),
				   entry >> RALLOC_LAP_SHIFT);
}

int ralloc_queue_reject(struct ralloc_endpoint *consumer, u32 index)
{
	if (!return_held_job(consumer, index))
		return -EALREADY;
	ralloc_stream_wake_receivers(consumer->stream);
	return 0;
}

/* The job may be in the consumer's holds too. By then it has another tag, and is skipped. */
static void queue_recover_message(struct ralloc_endpoint *consumer, unsigned long addr)
{
	return_job(consumer, addr, 1);
}

static void queue_attached(struct ralloc_endpoint *endpoint)
{
	if (endpoint->stream->shut_down)
		ralloc_streams_schedule_timer(endpoint->stream->heap);
}

static void queue_detached(struct ralloc_endpoint *endpoint)
{
	for (u32 i = 0; endpoint->holds && i < ralloc_holds_get_end(endpoint->holds); i++) {
		return_held_job(endpoint, i);
		cond_resched();
	}
}

/* How many jobs @consumer has. One that it is just claiming may count twice. */
static unsigned int count_claimed(struct ralloc_endpoint *consumer)
{
	/* The consumer fills the entry before it clears its intent. */
	unsigned int count = !!ralloc_endpoint_get_popped(consumer);

	/* So this must read them in the opposite order. */
	smp_rmb();
	for (unsigned int i = ralloc_holds_get_end(consumer->holds); i--;)
		count += !!READ_ONCE(consumer->holds->entries[i]);
	return count;
}

static bool has_waiting_jobs(struct ralloc_stream *stream)
{
	return stream->retries.count || ralloc_ring_get_count(xa_load(&stream->rings, 0));
}

/* Whether a consumer has a job that could still be retried. */
static bool has_claimed_jobs(struct ralloc_stream *stream)
{
	struct ralloc_endpoint *consumer;
	unsigned long index;

	xa_for_each(&stream->receivers, index, consumer) {
		if (!consumer->dead_letters && count_claimed(consumer))
			return true;
		cond_resched();
	}
	return false;
}

/* A consumer that has jobs does not wait for those of others, since they might wait for it. */
static bool is_at_end(struct ralloc_endpoint *consumer)
{
	struct ralloc_stream *stream = consumer->stream;

	if (!stream->shut_down || has_waiting_jobs(stream))
		return false;
	return stream->removed || (!consumer->dead_letters && count_claimed(consumer)) ||
	       !has_claimed_jobs(stream);
}

/*
 * A consumer that acknowledges a job wakes the others if the queue is shut down. It may miss
 * a shutdown at the same instant, since it issues no barrier, or be stopped before the wake-up.
 * So the timer runs from the shutdown until the queue is finished. Returns whether it is not.
 */
static bool queue_run_timer(struct ralloc_stream *stream)
{
	if (!stream->shut_down || !stream->receiver_count)
		return false;
	if (has_waiting_jobs(stream) || has_claimed_jobs(stream))
		return true;
	ralloc_stream_wake_receivers(stream);
	return false;
}

int ralloc_queue_claim(struct ralloc_endpoint *consumer, u32 index)
{
	struct ralloc_stream *stream = consumer->stream;
	struct ralloc_job_list *list = consumer->dead_letters ? &stream->dead_letters :
								&stream->retries;
	struct job *job = list_first_entry_or_null(&list->jobs, struct job, link);
	u64 attempts;

	if (!job)
		return is_at_end(consumer) ? -EPIPE : -EAGAIN;
	attempts = min_t(u64, job->attempts + !consumer->dead_letters, MAX_COUNTED_ATTEMPTS);
	ralloc_user_heap_retag(&stream->heap->user, job->addr, RALLOC_TAG_MODULE, RALLOC_TAG_QUEUED);
	WRITE_ONCE(consumer->holds->entries[index],
		   attempts << RALLOC_LAP_SHIFT | RALLOC_HOLD_USED |
		   (job->addr - ralloc_user_heap_start(&stream->heap->user)));
	remove_job(stream, list, job);
	return 0;
}

/*
 * An endpoint can be stopped between its push or pop and the wake-up. So whoever finds the ring
 * full or empty wakes the other side, or both sides could sleep until that endpoint continues.
 */
static bool queue_can_send(struct ralloc_endpoint *producer)
{
	if (ralloc_ring_has_space(producer))
		return true;
	if (READ_ONCE(producer->stream->header->armed))
		ralloc_stream_wake_receivers(producer->stream);
	return false;
}

static bool queue_can_receive(struct ralloc_endpoint *consumer)
{
	struct ralloc_stream *stream = consumer->stream;

	if (READ_ONCE(consumer->ring->shared->armed) && !ralloc_ring_get_count(consumer->ring))
		ralloc_ring_wake_senders(consumer->ring);
	return (consumer->dead_letters ? stream->dead_letters.count : has_waiting_jobs(stream)) ||
	       is_at_end(consumer);
}

static unsigned int free_jobs(struct ralloc_stream *stream, struct ralloc_job_list *list)
{
	unsigned int count = list->count;
	struct job *job, *next;

	list_for_each_entry_safe(job, next, &list->jobs, link) {
		ralloc_user_heap_retag(&stream->heap->user, job->addr, RALLOC_TAG_MODULE,
				       RALLOC_TAG_FREE);
		remove_job(stream, list, job);
		cond_resched();
	}
	return count;
}

static void queue_destroy(struct ralloc_stream *stream)
{
	free_jobs(stream, &stream->retries);
	free_jobs(stream, &stream->dead_letters);
}

static unsigned int queue_discard(struct ralloc_stream *stream)
{
	return ralloc_ring_discard(xa_load(&stream->rings, 0)) + free_jobs(stream, &stream->retries) +
	       free_jobs(stream, &stream->dead_letters);
}

static void queue_get_stats(struct ralloc_endpoint *endpoint, struct ralloc_ioc_stream_stats *stats)
{
	struct ralloc_stream *stream = endpoint->stream;
	struct ralloc_endpoint *consumer;
	unsigned long index;

	stats->depth = ralloc_ring_get_count(endpoint->ring) + stream->retries.count;
	stats->dropped_count = stream->dead_letters.count;
	xa_for_each(&stream->receivers, index, consumer) {
		stats->claimed_count += count_claimed(consumer);
		cond_resched();
	}
}

const struct ralloc_stream_ops ralloc_queue_ops = {
	.default_capacity = 4096,
	.max_capacity = RALLOC_MAX_QUEUE_CAPACITY,
	.max_receivers = RALLOC_MAX_CONSUMERS,
	.init = queue_init,
	.select_index = ralloc_endpoint_select_free_index,
	.attached = queue_attached,
	.detached = queue_detached,
	.recover_message = queue_recover_message,
	.can_send = queue_can_send,
	.can_receive = queue_can_receive,
	.discard = queue_discard,
	.run_timer = queue_run_timer,
	.destroy = queue_destroy,
	.get_stats = queue_get_stats,
};
