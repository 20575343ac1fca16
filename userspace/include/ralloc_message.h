/* SPDX-License-Identifier: MIT */
/*
 * Topics and work queues. <ralloc.h> includes this header.
 *
 * A handle is one endpoint: a publisher, a subscriber, a producer or a consumer. Any
 * number of threads may use it at once, but not from signal handlers, and not while
 * it is being closed. In a forked child it becomes a new endpoint at its first use,
 * which holds none of the parent's messages or jobs. That use fails with EPIPE if the
 * topic or queue has been removed.
 *
 * Timeouts are in milliseconds, and -1 is no limit. A call that cannot proceed fails
 * with EAGAIN if its timeout is zero, with ETIMEDOUT when the timeout expires, and
 * with EINTR when a signal handler has run, whether or not that has SA_RESTART.
 *
 * A message or a job is an object of the heap. ralloc_usable_size() gives its size,
 * rounded up to its size class, to read-only members too.
 *
 * Channels, topics, queues and hash maps share one set of names in a heap. A name that
 * another kind has gives EPROTOTYPE.
 */
#ifndef RALLOC_MESSAGE_H
#define RALLOC_MESSAGE_H

#include "ralloc.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A publisher or a subscriber. */
struct ralloc_topic;

#define RALLOC_TOPIC_DROP_OLDEST	1U

/**
 * struct ralloc_topic_options - how to create a topic; zero gives each field's default
 * @flags: RALLOC_TOPIC_DROP_OLDEST makes a full subscriber lose its oldest message.
 *	Without it, a full subscriber blocks the publishers.
 * @capacity: How many unreceived messages a subscriber may have, up to 1,048,576.
 *	The default is 256, or @history if that is more.
 * @history: How many of the latest messages a new subscriber gets, up to @capacity.
 * @reserved: Zero.
 */
struct ralloc_topic_options {
	unsigned int flags;
	unsigned int capacity;
	unsigned int history;
	unsigned int reserved[5];
};

/**
 * ralloc_topic_open() - become a publisher or a subscriber of a topic
 * @heap: the heap, which may be read-only for a subscriber
 * @name: as for ralloc_root()
 * @oflags: O_WRONLY to publish or O_RDONLY to subscribe. O_CREAT is implied if @heap is
 *	writable, and with O_EXCL the topic must be new.
 * @options: NULL for the defaults; a field that is zero accepts an existing topic's value
 *
 * A topic exists while it has an endpoint or a history, or has been shut down. It can
 * have 4,096 publishers and 1,024 subscribers.
 *
 * Return: the endpoint, or NULL. errno is EEXIST if the topic has other options, and
 * ENOENT if @heap is read-only and the topic does not exist.
 */
struct ralloc_topic *ralloc_topic_open(struct ralloc_heap *heap, const char *name, int oflags,
				       const struct ralloc_topic_options *options);

/**
 * ralloc_topic_close() - end an endpoint, and release the messages that it holds
 * @topic: the endpoint, or NULL
 */
void ralloc_topic_close(struct ralloc_topic *topic);

/**
 * ralloc_topic_send() - pass an object to every subscriber, without copying it
 * @topic: a publisher
 * @object: owned by the caller, or plain; after success it must not be touched
 * @timeout: how long to wait for a full subscriber
 *
 * All subscribers get all messages in the same order. The object is freed after the
 * last of them has released it or ended: by a later send, by ralloc_trim(), before an
 * allocation fails, or within about half a second. A send that fails leaves it as it was.
 *
 * Return: zero, or -1. errno is EPIPE if the topic has been shut down.
 */
int ralloc_topic_send(struct ralloc_topic *topic, void *object, int timeout);

/**
 * ralloc_topic_receive() - get the next message, and hold it until it is released
 * @topic: a subscriber
 * @timeout: how long to wait for one
 *
 * A subscriber can hold 4,000 messages, which do not count towards the capacity.
 *
 * Return: the message, or NULL. errno is EPIPE after the last message of a topic that
 * has been shut down, and ENOBUFS if the subscriber can hold no more.
 */
const void *ralloc_topic_receive(struct ralloc_topic *topic, int timeout);

/**
 * ralloc_topic_release() - stop holding a message, in any order
 * @topic: the subscriber that received it
 * @object: the message
 *
 * Return: zero, or -1. errno is ENXIO if @object is outside the heap, EINVAL if it is
 * inside an object, EPERM if it is a plain or owned object, and otherwise EALREADY if
 * @topic does not hold it.
 */
int ralloc_topic_release(struct ralloc_topic *topic, const void *object);

/**
 * ralloc_topic_fd() - get a descriptor for poll() or epoll
 * @topic: the endpoint
 *
 * A subscriber's polls readable if a receive would not block, and a publisher's
 * writable if a send would not.
 *
 * Return: the endpoint's own descriptor, or -1. A forked child must ask again.
 */
int ralloc_topic_fd(struct ralloc_topic *topic);

/**
 * struct ralloc_topic_stats - the state of a topic, as one endpoint sees it
 * @backlog: Messages that this subscriber can receive now. For a publisher, the most
 *	that any subscriber can.
 * @lost_count: Messages that this subscriber has lost to RALLOC_TOPIC_DROP_OLDEST.
 * @publisher_count: Open publishers.
 * @subscriber_count: Open subscribers.
 * @flags: As in struct ralloc_topic_options.
 * @capacity: Likewise.
 * @history: Likewise.
 * @shut_down: It takes no more messages.
 */
struct ralloc_topic_stats {
	uint64_t backlog;
	uint64_t lost_count;
	unsigned int publisher_count;
	unsigned int subscriber_count;
	unsigned int flags;
	unsigned int capacity;
	unsigned int history;
	bool shut_down;
};

/**
 * ralloc_topic_get_stats() - read a topic's statistics, which are exact while it is quiet
 * @topic: any endpoint
 * @stats: where to put them
 *
 * Return: zero, or -1.
 */
int ralloc_topic_get_stats(struct ralloc_topic *topic, struct ralloc_topic_stats *stats);

/**
 * ralloc_topic_shutdown() - end the stream, for all publishers
 * @topic: a publisher
 *
 * Sends then fail with EPIPE, and so do receives after the last message. The topic
 * stays so until ralloc_topic_remove(). A second call does nothing.
 *
 * Return: zero, or -1.
 */
int ralloc_topic_shutdown(struct ralloc_topic *topic);

/**
 * ralloc_topic_remove() - shut a topic down, and free its name and its messages
 * @heap: the heap, which must be writable
 * @name: the topic
 *
 * Endpoints that are still open get EPIPE once they have received the messages that were
 * waiting for them. Those messages are freed as usual.
 *
 * Return: zero, or -1. errno is ENOENT if there is no such topic.
 */
int ralloc_topic_remove(struct ralloc_heap *heap, const char *name);

/* A producer or a consumer. */
struct ralloc_queue;

/* A capacity or a number of attempts with no limit. */
#define RALLOC_QUEUE_UNLIMITED		(~0U)

#define RALLOC_QUEUE_DEAD_LETTERS	1U

/**
 * struct ralloc_queue_options - how to open a work queue; zero gives each field's default
 * @flags: RALLOC_QUEUE_DEAD_LETTERS makes a consumer of the queue's dead-letter queue.
 *	A job that such a consumer rejects stays there.
 * @capacity: A put blocks while exactly this many jobs await their first claim. It is
 *	at most 1,073,741,824, which is also what RALLOC_QUEUE_UNLIMITED gives. Memory
 *	grows with the greatest depth, not with this. The default is 4,096.
 * @max_attempts: A job that has been claimed this many times, and is not acknowledged,
 *	moves to the dead-letter queue. Up to 1,000,000, or RALLOC_QUEUE_UNLIMITED. The
 *	default is 5.
 * @reserved: Zero.
 */
struct ralloc_queue_options {
	unsigned int flags;
	unsigned int capacity;
	unsigned int max_attempts;
	unsigned int reserved[5];
};

/**
 * ralloc_queue_open() - become a producer or a consumer of a work queue
 * @heap: the heap, which must be writable
 * @name: as for ralloc_root()
 * @oflags: O_WRONLY to produce or O_RDONLY to consume. O_CREAT is implied, and with
 *	O_EXCL the queue must be new.
 * @options: NULL for the defaults; a field that is zero accepts an existing queue's value
 *
 * A queue exists while it has an endpoint, a job or a dead letter, or has been shut
 * down. It can have 4,096 producers and 4,096 consumers.
 *
 * Return: the endpoint, or NULL. errno is EEXIST if the queue has other options.
 */
struct ralloc_queue *ralloc_queue_open(struct ralloc_heap *heap, const char *name, int oflags,
				       const struct ralloc_queue_options *options);

/**
 * ralloc_queue_close() - end an endpoint, and reject the jobs that it has claimed
 * @queue: the endpoint, or NULL
 *
 * The jobs that a producer has put stay queued, however it ends.
 */
void ralloc_queue_close(struct ralloc_queue *queue);

/**
 * ralloc_queue_put() - add a job, without copying it
 * @queue: a producer
 * @object: owned by the caller, or plain; after success it must not be touched
 * @timeout: how long to wait while the queue is full
 *
 * A put that fails leaves the object as it was.
 *
 * Return: zero, or -1. errno is EPIPE if the queue has been shut down.
 */
int ralloc_queue_put(struct ralloc_queue *queue, void *object, int timeout);

/**
 * ralloc_queue_claim() - get the oldest job, until it is acknowledged or rejected
 * @queue: a consumer
 * @timeout: how long to wait for one
 *
 * Jobs are claimed in the order in which all producers put them, except that rejected
 * ones come first. If the consumer ends, its jobs are rejected. It can have 4,000. It
 * may write to them, and the next attempt sees that. Nobody can free, reallocate,
 * publish or send a claimed job (EALREADY).
 *
 * Return: the job, or NULL. errno is ENOBUFS if the consumer can claim no more. It is
 * EPIPE if the queue has been shut down and is empty. A consumer that has no job gets
 * that only once no other has one either, since those may still be rejected.
 */
void *ralloc_queue_claim(struct ralloc_queue *queue, int timeout);

/**
 * ralloc_queue_ack() - acknowledge a job, and free it
 * @queue: the consumer that claimed it
 * @object: the job
 *
 * Return: zero, or -1 with errno as for ralloc_topic_release().
 */
int ralloc_queue_ack(struct ralloc_queue *queue, void *object);

/**
 * ralloc_queue_take() - acknowledge a job, and keep it as an owned object
 * @queue: the consumer that claimed it
 * @object: the job, which the caller may then free, publish or send
 *
 * Return: zero, or -1 with errno as for ralloc_topic_release().
 */
int ralloc_queue_take(struct ralloc_queue *queue, void *object);

/**
 * ralloc_queue_nack() - reject a job, for another attempt or for the dead-letter queue
 * @queue: the consumer that claimed it
 * @object: the job
 *
 * This never waits, and works in a queue that is full or has been shut down.
 *
 * Return: zero, or -1 with errno as for ralloc_topic_release().
 */
int ralloc_queue_nack(struct ralloc_queue *queue, void *object);

/**
 * ralloc_queue_get_attempts() - tell how many times a job has been claimed
 * @queue: the consumer that has claimed it
 * @object: the job
 *
 * Claims from the dead-letter queue do not count.
 *
 * Return: the count, which is 1 at the first claim, or -1 with errno as for
 * ralloc_topic_release().
 */
int ralloc_queue_get_attempts(struct ralloc_queue *queue, const void *object);

/**
 * ralloc_queue_fd() - get a descriptor for poll() or epoll
 * @queue: the endpoint
 *
 * A consumer's polls readable if a claim would not block, and a producer's writable
 * if a put would not. Another endpoint may be faster, so use a timeout of zero then.
 *
 * Return: the endpoint's own descriptor, or -1. A forked child must ask again.
 */
int ralloc_queue_fd(struct ralloc_queue *queue);

/**
 * struct ralloc_queue_stats - the state of a work queue
 * @depth: Jobs that wait to be claimed. Rejected ones can take it past @capacity.
 * @claimed_count: Jobs that consumers have now.
 * @dead_letter_count: Jobs that wait in the dead-letter queue.
 * @producer_count: Open producers.
 * @consumer_count: Open consumers.
 * @capacity: As in struct ralloc_queue_options.
 * @max_attempts: Likewise.
 * @shut_down: It takes no more jobs.
 */
struct ralloc_queue_stats {
	uint64_t depth;
	uint64_t claimed_count;
	uint64_t dead_letter_count;
	unsigned int producer_count;
	unsigned int consumer_count;
	unsigned int capacity;
	unsigned int max_attempts;
	bool shut_down;
};

/**
 * ralloc_queue_get_stats() - read a queue's statistics, which are exact while it is quiet
 * @queue: any endpoint
 * @stats: where to put them
 *
 * Return: zero, or -1.
 */
int ralloc_queue_get_stats(struct ralloc_queue *queue, struct ralloc_queue_stats *stats);

/**
 * ralloc_queue_shutdown() - close a queue to new jobs, for all producers
 * @queue: a producer
 *
 * Puts then fail with EPIPE, and so do claims once the queue is empty. The queue stays
 * so until ralloc_queue_remove(). A second call does nothing.
 *
 * Return: zero, or -1.
 */
int ralloc_queue_shutdown(struct ralloc_queue *queue);

/**
 * ralloc_queue_remove() - shut a queue down, and free its name, jobs and dead letters
 * @heap: the heap, which must be writable
 * @name: the queue
 *
 * Endpoints that are still open get EPIPE. A job that is claimed stays valid until it
 * is acknowledged or rejected, and then either frees it.
 *
 * Return: zero, or -1. errno is ENOENT if there is no such queue.
 */
int ralloc_queue_remove(struct ralloc_heap *heap, const char *name);

/* The hottest calls go straight through the GOT. */
#if defined(__GNUC__) && !defined(__clang__)
__typeof__(ralloc_topic_send) ralloc_topic_send __attribute__((noplt));
__typeof__(ralloc_topic_receive) ralloc_topic_receive __attribute__((noplt));
__typeof__(ralloc_topic_release) ralloc_topic_release __attribute__((noplt));
__typeof__(ralloc_queue_put) ralloc_queue_put __attribute__((noplt));
__typeof__(ralloc_queue_claim) ralloc_queue_claim __attribute__((noplt));
__typeof__(ralloc_queue_ack) ralloc_queue_ack __attribute__((noplt));
#endif

#ifdef __cplusplus
}
#endif

#endif
