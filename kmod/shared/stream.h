/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Streams: what channels, topics and work queues have in common. See <ralloc/stream.h>.
 *
 * Nothing in a stream's buffer or in an endpoint's holds is trusted. The other fields are
 * constant, or change under both the heap's lock and then the stream's. A descriptor can
 * outlive the heap, so its operations take only the stream's.
 */
#ifndef RALLOC_SHARED_STREAM_H
#define RALLOC_SHARED_STREAM_H

#include <ralloc/stream.h>

#include "shared/shared_heap.h"

struct ralloc_endpoint;
struct ralloc_stream;

struct ralloc_stream_ops {
	u32 default_capacity, max_capacity;
	u32 max_receivers;
	/* Set @order and make the rings that the stream starts with. */
	int (*init)(struct ralloc_stream *stream);
	/* Set the endpoint's @index, and its @ring if it has one. */
	int (*select_index)(struct ralloc_endpoint *endpoint);
	/* The endpoint has just been added to its stream, or removed from it. */
	void (*attached)(struct ralloc_endpoint *endpoint);
	void (*detached)(struct ralloc_endpoint *endpoint);
	/* Optional. Dispose of the message at @addr, which the endpoint popped and never returned. */
	void (*recover_message)(struct ralloc_endpoint *endpoint, unsigned long addr);
	/* Whether the endpoint's next call would not have to wait. */
	bool (*can_send)(struct ralloc_endpoint *endpoint);
	bool (*can_receive)(struct ralloc_endpoint *endpoint);
	/* The stream has been removed. Returns the number of messages that this frees. */
	unsigned int (*discard)(struct ralloc_stream *stream);
	/* The rest are optional. Returns whether the timer is still needed. */
	bool (*run_timer)(struct ralloc_stream *stream);
	/* The heap is ending. */
	void (*destroy)(struct ralloc_stream *stream);
	void (*get_stats)(struct ralloc_endpoint *endpoint, struct ralloc_ioc_stream_stats *stats);
};

/* The module's side of a struct ralloc_ring. It lasts as long as its stream. */
struct ralloc_stream_ring {
	struct ralloc_stream *stream;
	struct ralloc_ring *shared;
	unsigned long cells_offset;	/* in the stream's buffer, where they are not contiguous */
	u32 index;
	wait_queue_head_t wait;		/* senders */
};

/* Jobs that have the module's tag. */
struct ralloc_job_list {
	struct list_head jobs;
	u64 count;
};

struct ralloc_stream {
	struct ralloc_dict_entry dict_entry;	/* until it is removed */
	struct list_head link;		/* in the heap's @stream_list */
	struct kref ref;		/* that list's, and endpoints' */
	struct ralloc_shared_heap *heap;	/* valid while it is on that list */
	const struct ralloc_stream_ops *ops;
	struct mutex lock;

	struct ralloc_shared_buffer buffer;	/* holds a reference to the heap's account */
	struct address_space mapping;	/* of all that its descriptors map */
	struct ralloc_stream_header *header;
	size_t counted_bytes;		/* its share of the heap's @object_bytes */

	struct xarray rings, senders, receivers;	/* by index */
	u32 ring_count, sender_count, receiver_count;
	wait_queue_head_t wait;		/* receivers */

	u32 kind, capacity, order, stride;
	bool shut_down, removed;

	/* A topic's. */
	bool drop_oldest;
	u32 history;
	u64 watched_tail;		/* at the last period of the timer */
	struct page *zero_page;		/* shown for an index that no subscriber has */

	/* A queue's. */
	u32 max_attempts;
	struct ralloc_job_list retries, dead_letters;

	char name[];
};

struct ralloc_endpoint {
	struct kref ref;		/* its member's, and its descriptor's */
	struct ralloc_stream *stream;
	struct ralloc_member *member;	/* NULL once it has detached */
	struct ralloc_stream_ring *ring;	/* NULL for a channel's receiver */
	struct ralloc_intent *intent;	/* NULL for a subscriber */
	struct ralloc_shared_buffer buffer;	/* has @holds; its account pays for the endpoint */
	struct ralloc_holds *holds;	/* of a subscriber or a consumer */
	u64 first_position;		/* a sender has pushed nothing before it */
	u32 id, index;
	bool receives, writable, dead_letters;
};

/* Marks the subscribers among a member's endpoints. */
#define RALLOC_SUBSCRIBER_MARK	XA_MARK_1

static inline u64 ralloc_ring_get_size(const struct ralloc_stream_ring *ring)
{
	return BIT_ULL(ring->stream->order);
}

static inline u64 ralloc_ring_get_head(const struct ralloc_stream_ring *ring)
{
	/* Pairs with the swap of a pop. */
	return smp_load_acquire(&ring->shared->head) >> RALLOC_HEAD_SHIFT;
}

static inline unsigned int ralloc_holds_get_end(const struct ralloc_holds *holds)
{
	/* Entries are read after it. */
	return min_t(u32, smp_load_acquire(&holds->end), RALLOC_MAX_HOLDS);
}

/* The address of the object in a cell, a hold entry or an intent. */
static inline unsigned long ralloc_stream_get_addr(struct ralloc_stream *stream, u64 entry)
{
	return ralloc_user_heap_start(&stream->heap->user) + (entry & RALLOC_CELL_OFFSET);
}

static inline bool ralloc_stream_has_endpoints(const struct ralloc_stream *stream)
{
	return stream->sender_count || stream->receiver_count;
}

/* ring.c */
struct ralloc_stream_ring *ralloc_ring_create(struct ralloc_stream *stream);
int ralloc_ring_grow(struct ralloc_stream_ring *ring);
void ralloc_ring_seal(struct ralloc_stream_ring *ring);
u64 ralloc_ring_get_tail(struct ralloc_stream_ring *ring);
u64 ralloc_ring_get_count(struct ralloc_stream_ring *ring);
bool ralloc_ring_has_space(struct ralloc_endpoint *sender);
unsigned long ralloc_ring_pop(struct ralloc_stream_ring *ring, u64 end);
unsigned int ralloc_ring_discard(struct ralloc_stream_ring *ring);
void ralloc_ring_disown(struct ralloc_endpoint *sender);
void ralloc_ring_wake_senders(struct ralloc_stream_ring *ring);
void ralloc_ring_mark_ready(struct ralloc_stream_ring *ring);
unsigned long ralloc_endpoint_get_popped(struct ralloc_endpoint *endpoint);
bool ralloc_message_retag(struct ralloc_stream *stream, unsigned long addr, u16 tag);

/* stream.c */
struct ralloc_stream *ralloc_stream_create(struct ralloc_shared_heap *heap, const char *name,
					   const struct ralloc_stream_ops *ops,
					   const struct ralloc_ioc_attach *arg);
void ralloc_stream_update_size(struct ralloc_stream *stream);
void ralloc_stream_wake_receivers(struct ralloc_stream *stream);
void ralloc_stream_shut_down(struct ralloc_stream *stream);
unsigned int ralloc_stream_remove(struct ralloc_stream *stream);
void ralloc_stream_end_if_unused(struct ralloc_stream *stream);
void ralloc_stream_put(struct ralloc_stream *stream);
void ralloc_streams_init(struct ralloc_shared_heap *heap);
void ralloc_streams_schedule_timer(struct ralloc_shared_heap *heap);
void ralloc_streams_destroy(struct ralloc_shared_heap *heap);

/* endpoint_file.c */
struct file *ralloc_endpoint_open_file(struct ralloc_endpoint *endpoint);
void ralloc_endpoint_put(struct ralloc_endpoint *endpoint);
void ralloc_stream_unmap_subscriber(struct ralloc_stream *stream, u32 index);

/* endpoint.c */
int ralloc_endpoint_create(struct ralloc_stream *stream, struct ralloc_member *member,
			   struct ralloc_ioc_attach *arg);
int ralloc_endpoint_select_free_index(struct ralloc_endpoint *endpoint);
void ralloc_endpoint_detach(struct ralloc_endpoint *endpoint);
void ralloc_endpoints_detach_member(struct ralloc_member *member);

/* stream_names.c */
int ralloc_stream_attach(struct ralloc_member *member, const char *name,
			 struct ralloc_ioc_attach *arg);
int ralloc_stream_discard(struct ralloc_shared_heap *heap, const char *name, u32 kind);

/* stream_ioctl.c */
struct ralloc_call;
int ralloc_stream_ioctl_attach(struct ralloc_call *call);
int ralloc_stream_ioctl_detach(struct ralloc_call *call);
int ralloc_stream_ioctl_discard(struct ralloc_call *call);
int ralloc_stream_ioctl_shutdown(struct ralloc_call *call);
int ralloc_stream_ioctl_grow_ring(struct ralloc_call *call);
int ralloc_stream_ioctl_collect(struct ralloc_call *call);
int ralloc_stream_ioctl_claim(struct ralloc_call *call);
int ralloc_stream_ioctl_reject(struct ralloc_call *call);
int ralloc_stream_ioctl_stats(struct ralloc_call *call);

/* channel.c */
extern const struct ralloc_stream_ops ralloc_channel_ops;

/* topic.c */
extern const struct ralloc_stream_ops ralloc_topic_ops;
int ralloc_topic_collect(struct ralloc_stream *stream);
void ralloc_topics_collect(struct ralloc_shared_heap *heap);

/* queue.c */
extern const struct ralloc_stream_ops ralloc_queue_ops;
int ralloc_queue_claim(struct ralloc_endpoint *consumer, u32 index);
int ralloc_queue_reject(struct ralloc_endpoint *consumer, u32 index);

#endif
