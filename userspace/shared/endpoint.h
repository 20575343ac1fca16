/* SPDX-License-Identifier: MIT */
/* What the handles of channels, topics and work queues have in common. See <ralloc/stream.h>. */
#ifndef RALLOC_SHARED_ENDPOINT_H
#define RALLOC_SHARED_ENDPOINT_H

#include <pthread.h>
#include <ralloc/stream.h>
#include <sys/single_threaded.h>

#include "heap.h"

enum role { SENDER, RECEIVER };

struct mapping {
	void *start;
	size_t size;
};

struct endpoint {
	struct ralloc_heap *heap;
	/* By role: the member whose endpoint this is, or all ones. A forked child needs its own. */
	uint64_t serials[2];
	struct ralloc_stream_header *header;
	struct ralloc_ring *ring;	/* for a channel's receiver, the one that it is popping */
	__u64 *cells;			/* of @ring */
	uint64_t mask;			/* for indexing @cells */
	uint32_t order;
	uint32_t ring_index;
	/* The fast path stops at this position: a sender's, or that of a channel's receiver. */
	uint64_t limit;
	struct ralloc_intent *intent;
	uint32_t popper;		/* what it puts in the low bits of the ring's head */
	struct ralloc_holds *holds;
	__u64 *hold;			/* the current entry: the one that was used or found last */
	uint32_t hold_count;		/* entries in use */

	/* Protects all of the above, except on the fast paths of a process with one thread. */
	pthread_mutex_t lock;
	unsigned int spin_delay;	/* waits that sleep at once, before the next one spins */
	int fd;
	struct ralloc_ioc_attach attach;
	struct mapping control_mapping, cells_mapping, holds_mapping;
	char name[RALLOC_NAME_SIZE + 1];
};

/* One try at an operation, with the lock held. Returns zero or an errno; EAGAIN means to wait. */
typedef int endpoint_operation_fn(struct endpoint *endpoint, void *arg);

struct endpoint *ralloc_endpoint_open(struct ralloc_heap *heap, const char *name, int oflags,
				      struct ralloc_ioc_attach attach);
void ralloc_endpoint_close(struct endpoint *endpoint);
int ralloc_endpoint_run(struct endpoint *endpoint, enum role role, endpoint_operation_fn *operation,
			void *arg, int timeout);
int ralloc_endpoint_call(struct endpoint *endpoint, unsigned long command, uint32_t value);
int ralloc_endpoint_remap_cells(struct endpoint *endpoint);
int ralloc_endpoint_get_fd(struct endpoint *endpoint);
int ralloc_endpoint_get_stats(struct endpoint *endpoint, struct ralloc_ioc_stream_stats *stats);
int ralloc_endpoint_shut_down(struct endpoint *endpoint);
void ralloc_endpoint_wake(const struct endpoint *endpoint, unsigned long index);
int ralloc_stream_discard(struct ralloc_heap *heap, const char *name, uint32_t kind);

static __always_inline bool endpoint_is_attached(const struct endpoint *endpoint, enum role role)
{
	return __atomic_load_n(&endpoint->serials[role], __ATOMIC_ACQUIRE) ==
	       endpoint->heap->self.serial;
}

/* Whether the caller may use @endpoint in @role without its lock. */
static __always_inline bool endpoint_is_exclusive(const struct endpoint *endpoint, enum role role)
{
	return likely(__libc_single_threaded) &&
	       likely(endpoint->serials[role] == endpoint->heap->self.serial);
}

static inline struct ralloc_ring *endpoint_get_ring(const struct endpoint *endpoint, size_t index)
{
	return (struct ralloc_ring *)((char *)(endpoint->header + 1) + index * endpoint->attach.stride);
}

/* The intent of whoever puts @popper in the head of a topic's or a queue's ring. */
static __always_inline struct ralloc_intent *endpoint_get_intent(const struct endpoint *endpoint,
								 size_t popper)
{
	return (struct ralloc_intent *)((char *)endpoint->header + RALLOC_INTENTS_OFFSET) + popper;
}

static inline bool is_zero_array(const unsigned int *words, size_t count)
{
	while (count && !words[count - 1])
		count--;
	return !count;
}

#endif
