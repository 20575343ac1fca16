// SPDX-License-Identifier: MIT
/* Channels. Each sender has a ring, and the receiver takes the rings in turn. */
#include "ring.h"

/* One thread at a time uses an end, so the fast paths take no lock. */
struct ralloc_channel {
	struct endpoint endpoint;
};

struct ralloc_channel *ralloc_channel_open(struct ralloc_heap *heap, const char *name, int oflags,
					   unsigned int capacity)
{
	return (struct ralloc_channel *)ralloc_endpoint_open(heap, name, oflags,
		(struct ralloc_ioc_attach) { .kind = RALLOC_STREAM_CHANNEL, .capacity = capacity });
}

void ralloc_channel_close(struct ralloc_channel *channel)
{
	ralloc_endpoint_close((struct endpoint *)channel);
}

int ralloc_channel_shutdown(struct ralloc_channel *channel)
{
	return ralloc_endpoint_shut_down(&channel->endpoint);
}

int ralloc_channel_discard(struct ralloc_heap *heap, const char *name)
{
	return ralloc_stream_discard(heap, name, RALLOC_STREAM_CHANNEL);
}

int ralloc_channel_fd(struct ralloc_channel *channel)
{
	return ralloc_endpoint_get_fd(&channel->endpoint);
}

static uint64_t get_ready_bit(uint32_t index)
{
	return 1ULL << index % 64;
}

static __always_inline void announce_message(struct endpoint *sender)
{
	__u64 *ready = &sender->header->ready[sender->ring_index / 64];

	if (unlikely(!(load(*ready) & get_ready_bit(sender->ring_index))))
		__atomic_fetch_or(ready, get_ready_bit(sender->ring_index), __ATOMIC_SEQ_CST);
	ring_wake_receivers(sender);
}

static int make_space(struct endpoint *sender, uint64_t tail)
{
	sender->limit = ring_get_head(sender->ring) + sender->attach.capacity;
	return tail < sender->limit ? 0 : EAGAIN;
}

static int send_slow(struct endpoint *sender, void *object)
{
	int error = ralloc_ring_push(sender, object, make_space);

	if (!error)
		announce_message(sender);
	return error;
}

int ralloc_send(struct ralloc_channel *channel, void *object, int timeout)
{
	struct endpoint *sender = &channel->endpoint;

	if (unlikely(!endpoint_is_attached(sender, SENDER) || !ring_try_push(sender, object)))
		return ralloc_endpoint_run(sender, SENDER, send_slow, object, timeout);
	announce_message(sender);
	return 0;
}

/* Turn to ring @index for the messages that it has now. If it has none, clear its bit. */
static bool try_ring(struct endpoint *receiver, uint32_t index)
{
	struct ralloc_ring *ring = endpoint_get_ring(receiver, index);
	uint64_t head = ring_get_head(ring), tail = load_relaxed(ring->tail);
	__u64 *cells = (__u64 *)(ring + 1), *ready = &receiver->header->ready[index / 64];
	uint64_t lap = ralloc_get_lap_bits(head, receiver->order);

	if ((load(cells[head & receiver->mask]) ^ lap) >= LAP_UNIT) {
		__atomic_fetch_and(ready, ~get_ready_bit(index), __ATOMIC_SEQ_CST);
		if ((load(cells[head & receiver->mask]) ^ lap) >= LAP_UNIT)
			return false;
		__atomic_fetch_or(ready, get_ready_bit(index), __ATOMIC_SEQ_CST);
	}
	receiver->ring = ring;
	receiver->cells = cells;
	receiver->ring_index = index;
	receiver->limit = tail - head - 1 < receiver->attach.capacity ? tail : head + 1;
	store_relaxed(receiver->intent->ring, index);
	return true;
}

/* Try the ready rings from @index up to @end, and to the end of that word. */
static __always_inline bool try_rings(struct endpoint *receiver, uint32_t index, uint32_t end)
{
	for (; index < end; index = (index | 63) + 1) {
		uint64_t bits = load(receiver->header->ready[index / 64]) & -get_ready_bit(index);

		for (; bits; bits &= bits - 1)
			if (try_ring(receiver, (index & -64U) + __builtin_ctzll(bits)))
				return true;
	}
	return false;
}

/* Senders take turns, so a busy one starves no other. */
static bool find_message(struct endpoint *receiver)
{
	uint32_t end = load(receiver->header->index_end), next = receiver->ring_index + 1;

	return try_rings(receiver, next, end < RALLOC_MAX_SENDERS ? end : RALLOC_MAX_SENDERS) ||
	       try_rings(receiver, 0, next);
}

/* Pop from the current ring, which has a message. Sets errno if that is not a valid one. */
static __always_inline void *pop_message(struct endpoint *receiver)
{
	uint64_t head = load_relaxed(receiver->ring->head);
	uint64_t offset = ring_load_cell(receiver, head >> RALLOC_HEAD_SHIFT) & RALLOC_CELL_OFFSET;
	void *object = likely(ring_try_pop(receiver, head, offset, false)) ?
			       ring_adopt_message(receiver, offset) : NULL;

	ring_wake_senders(receiver);
	return object ?: fail_null(EBADMSG);
}

static int receive_slow(struct endpoint *receiver, void *result)
{
	bool shut_down = load(receiver->header->shut_down);

	if (!find_message(receiver))
		return shut_down ? EPIPE : EAGAIN;
	*(void **)result = pop_message(receiver);
	return 0;
}

static noinline void *receive_or_wait(struct endpoint *receiver, int timeout)
{
	void *object = NULL;

	ralloc_endpoint_run(receiver, RECEIVER, receive_slow, (void *)&object, timeout);
	return object;
}

void *ralloc_receive(struct ralloc_channel *channel, int timeout)
{
	struct endpoint *receiver = &channel->endpoint;

	if (unlikely(!endpoint_is_attached(receiver, RECEIVER)) ||
	    (ring_get_head(receiver->ring) >= receiver->limit && !find_message(receiver)))
		return receive_or_wait(receiver, timeout);
	return pop_message(receiver);
}
