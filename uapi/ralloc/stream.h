/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * Streams are the channels, topics and work queues of a shared heap. Messages move
 * through rings in mapped memory. The module attaches endpoints, wakes them, and
 * completes or undoes what one was doing when its member ended. The errors of
 * <ralloc/shared.h> apply, and these:
 *
 *   EPROTOTYPE   the name belongs to another kind
 *   EBADF        the caller has no such endpoint, or the command is for another role
 *   EAGAIN       no job is waiting
 *   EPIPE        no job is waiting, and none will come
 */
#ifndef _UAPI_RALLOC_STREAM_H
#define _UAPI_RALLOC_STREAM_H

#include <ralloc/shared.h>

#define RALLOC_STREAM_CHANNEL	0	/* a ring for each sender, and one receiver that pops */
#define RALLOC_STREAM_TOPIC	1	/* one ring; receivers read it, and senders pop to free */
#define RALLOC_STREAM_QUEUE	2	/* one ring, which grows; receivers pop */

#define RALLOC_MAX_STREAMS		4096
#define RALLOC_MAX_SENDERS		4096
#define RALLOC_MAX_CONSUMERS		4096
#define RALLOC_MAX_SUBSCRIBERS		1024
#define RALLOC_MAX_CAPACITY		16384		/* of a channel */
#define RALLOC_MAX_TOPIC_CAPACITY	(1U << 20)
#define RALLOC_MAX_QUEUE_CAPACITY	(1U << 30)
#define RALLOC_MAX_ATTEMPTS		1000000
#define RALLOC_MAX_HOLDS		4000

/*
 * Offsets for mmap() of an endpoint's descriptor.
 *
 * RALLOC_STREAM_MMAP_CONTROL starts with struct ralloc_stream_header and the first ring.
 * A channel's rings follow at intervals of the stride, each with its cells after it. A
 * topic or a queue has a struct ralloc_intent for each index from RALLOC_INTENTS_OFFSET,
 * and its cells at RALLOC_STREAM_MMAP_CELLS. A read-only member cannot write to these.
 *
 * RALLOC_STREAM_MMAP_HOLDS is the endpoint's own struct ralloc_holds.
 * RALLOC_STREAM_MMAP_SUBSCRIBERS shows a publisher those of all subscribers, read-only,
 * at intervals of the stride. The index of no subscriber reads as zero.
 */
#define RALLOC_STREAM_MMAP_CONTROL	0ULL
#define RALLOC_STREAM_MMAP_CELLS(order)	(((order) + 1ULL) << 33)
#define RALLOC_STREAM_MMAP_HOLDS	(1ULL << RALLOC_MMAP_SHIFT)
#define RALLOC_STREAM_MMAP_SUBSCRIBERS	(2ULL << RALLOC_MMAP_SHIFT)

#define RALLOC_INTENTS_OFFSET		1024
#define RALLOC_STREAM_CONTROL_SIZE	(1U << 20)	/* of a topic or a queue */

/*
 * A message's position counts the pushes to its ring, from 2^order. Its cell has the
 * index position % 2^order. The cell holds the message's offset in the heap and, from
 * bit RALLOC_LAP_SHIFT up, the lap: position >> order. So a cell tells by itself whether
 * a position has been pushed. Nobody may push to a cell that the module has sealed.
 */
#define RALLOC_LAP_SHIFT	40
#define RALLOC_CELL_OFFSET	((1ULL << RALLOC_LAP_SHIFT) - 16)
#define RALLOC_CELL_SEALED	1ULL

static inline __u64 ralloc_get_lap_bits(__u64 position, __u32 order)
{
	return position >> order << RALLOC_LAP_SHIFT;
}

static inline int ralloc_cell_is_pushed(__u64 cell, __u64 position, __u32 order)
{
	return (__s64)(cell - ralloc_get_lap_bits(position, order)) >= 0;
}

/* A ring's head has the position above this many bits, and below them who popped last. */
#define RALLOC_HEAD_SHIFT	13
#define RALLOC_HEAD_POPPER	((1U << RALLOC_HEAD_SHIFT) - 1)	/* an index plus 1, or 0 */
#define RALLOC_INTENT_WON	1

/**
 * struct ralloc_intent - what an endpoint is doing, in case its member ends
 * @head: Zero, or the value that it is swapping into the ring's head. Its pop has taken
 *	effect if the ring has that value. Whoever moves the head on first swaps this for
 *	RALLOC_INTENT_WON. The endpoint clears it once it has retagged or held @object.
 * @object: The offset of the message that it is popping.
 * @plain: Zero, or the address of an object that it is pushing and that had the heap's
 *	tag. The object gets that tag back if the push has not taken effect.
 * @ring: For a channel's receiver, the index of the ring that @head is for.
 * @__pad: Keeps cache lines apart.
 */
struct ralloc_intent {
	__aligned_u64 head;
	__aligned_u64 object;
	__aligned_u64 plain;
	__u32 ring;
	__u32 __pad[9];
};

/**
 * struct ralloc_ring - the ends of a sequence of messages
 * @sender: In a channel, the intent of the ring's sender.
 * @tail: At most the position of the next push. To push, swap the object's tag for the
 *	member's sender tag, swap the cell, and store the next position here. An object
 *	that has the sender tag of an ended member, and is in no ring or hold, is freed.
 * @__pad0: Keeps cache lines apart.
 * @head: The position of the next pop, and who popped last. A pop is one swap of this.
 * @armed: A sender may be asleep. Whoever makes room and then sees this wakes the ring.
 * @__pad1: Keeps cache lines apart.
 */
struct ralloc_ring {
	struct ralloc_intent sender;
	__aligned_u64 tail;
	__u32 __pad0[14];
	__aligned_u64 head;
	__u32 armed;
	__u32 __pad1[29];
};

/**
 * struct ralloc_stream_header - the start of a stream's memory
 * @armed: A receiver may be asleep. Whoever pushes and then sees this wakes the receivers.
 * @shut_down: Every cell is sealed, for good.
 * @index_end: More than the index of any ring of a channel, or subscriber of a topic.
 * @order: Of the cells. When a queue grows, its old cells are sealed and this changes.
 * @retry_count: How many rejected jobs RALLOC_IOC_CLAIM has.
 * @watched: The module is going to free a topic's released messages. Whoever pushes and
 *	then finds this clear issues RALLOC_IOC_COLLECT.
 * @removed: The stream has lost its name to RALLOC_IOC_DISCARD.
 * @__pad: Keeps cache lines apart.
 * @receiver: The intent of a channel's receiver.
 * @ready: A bit for each ring of a channel that may hold messages. A sender sets it after
 *	a push. The receiver clears it, and then looks at the ring again.
 */
struct ralloc_stream_header {
	__u32 armed;
	__u32 shut_down;
	__u32 index_end;
	__u32 order;
	__u32 retry_count;
	__u32 watched;
	__u32 removed;
	__u32 __pad[41];
	struct ralloc_intent receiver;
	__aligned_u64 ready[RALLOC_MAX_SENDERS / 64];
};

#define RALLOC_HOLD_USED	1ULL

/**
 * struct ralloc_holds - the messages that a subscriber or a consumer has
 * @cursor: The position that a subscriber receives next. It adds a hold before it advances.
 *	If the topic drops messages, it then issues a full barrier, and the hold is valid
 *	only if the position that is one capacity later has not been pushed.
 * @lost_count: How many positions a subscriber has skipped.
 * @end: Raise it to cover an entry before using that one.
 * @__pad: Zero.
 * @entries: Zero, or RALLOC_HOLD_USED with a message's offset in the heap. The bits from
 *	RALLOC_LAP_SHIFT up have the position of a topic's message, or a job's attempts. A job
 *	keeps its tag while it is held. To acknowledge it, retag it and then clear its entry.
 */
struct ralloc_holds {
	__aligned_u64 cursor;
	__aligned_u64 lost_count;
	__u32 end;
	__u32 __pad;
	__aligned_u64 entries[RALLOC_MAX_HOLDS];
};

#define RALLOC_ATTACH_RECEIVE		1U
#define RALLOC_ATTACH_EXCLUSIVE		2U	/* the stream must be new */
#define RALLOC_ATTACH_DROP_OLDEST	4U	/* of a topic; also set on output */
#define RALLOC_ATTACH_DEAD_LETTERS	8U	/* for a queue's receiver */

/**
 * struct ralloc_ioc_attach - RALLOC_IOC_ATTACH: become an endpoint of a stream
 * @head: Takes the RALLOC_ATTACH flags.
 * @name: A string. A writable member creates the stream if there is none. It exists while
 *	it has an endpoint or a message, or is shut down.
 * @kind: One of the RALLOC_STREAM kinds.
 * @capacity: In: that of a new stream, or zero for the default. An existing stream must
 *	have it, unless it is zero. Out: the stream's.
 * @history: Likewise, for a topic. Otherwise zero.
 * @max_attempts: Likewise, for a queue; all ones is no limit. The rest is output.
 * @id: For struct ralloc_ioc_endpoint.
 * @index: Among the stream's senders, or its receivers. A channel's sender has that ring.
 * @stride: Bytes between a channel's rings, or a topic's subscribers.
 * @sender_tag: The member's, from RALLOC_TAG_SENDER up, if the endpoint sends.
 *
 * Returns a descriptor, which maps the stream and polls readable or writable if the
 * endpoint would not have to wait. RALLOC_IOC_WAKE on it takes RALLOC_WAKE_RECEIVERS, or
 * a ring's index to wake its senders.
 *
 * A channel's sender gets an empty ring. If RALLOC_MAX_SENDERS rings exist and none is
 * both vacant and empty, it gets the vacant one with the fewest messages.
 */
struct ralloc_ioc_attach {
	struct ralloc_ioc head;
	__aligned_u64 name;
	__u32 kind;
	__u32 capacity;
	__u32 history;
	__u32 max_attempts;
	__u32 id;
	__u32 index;
	__u32 stride;
	__u32 sender_tag;
};

#define RALLOC_WAKE_RECEIVERS	RALLOC_MAX_SENDERS

/**
 * struct ralloc_ioc_endpoint - the commands of an endpoint
 * @head: No flags.
 * @id: One of the member's endpoints.
 * @value: As below, or else zero.
 *
 * RALLOC_IOC_DETACH ends the endpoint, and rejects or releases what it holds.
 *
 * RALLOC_IOC_SHUTDOWN, from a sender, seals the stream for good.
 *
 * RALLOC_IOC_GROW_RING, from a sender, waits for whatever has sealed its cells. Then, if the
 * ring still has the order @value and is smaller than the capacity, it doubles the ring.
 *
 * RALLOC_IOC_COLLECT, from a publisher, pops what no subscriber can still receive. Each
 * of those messages is freed once nobody holds it.
 *
 * RALLOC_IOC_CLAIM moves a rejected job, or a dead letter, to the consumer's hold entry
 * with the index @value. RALLOC_IOC_REJECT takes a job out of that entry.
 */
struct ralloc_ioc_endpoint {
	struct ralloc_ioc head;
	__u32 id;
	__u32 value;
};

/**
 * struct ralloc_ioc_stream_stats - RALLOC_IOC_STREAM_STATS
 * @head: No flags.
 * @id: One of the member's endpoints. The rest is output.
 * @shut_down: 1 or 0.
 * @sender_count: Attached senders.
 * @receiver_count: Attached receivers.
 * @depth: A queue's waiting jobs, or a subscriber's messages; for a publisher, the most.
 * @claimed_count: Jobs that a queue's consumers hold.
 * @dropped_count: A queue's dead letters, or the messages that a subscriber has lost.
 */
struct ralloc_ioc_stream_stats {
	struct ralloc_ioc head;
	__u32 id;
	__u32 shut_down;
	__u32 sender_count;
	__u32 receiver_count;
	__aligned_u64 depth;
	__aligned_u64 claimed_count;
	__aligned_u64 dropped_count;
};

/**
 * struct ralloc_ioc_discard - RALLOC_IOC_DISCARD: remove a stream, and free its messages
 * @head: Selects the heap.
 * @name: A string, or zero for every channel that has no endpoint.
 * @kind: The stream's.
 * @reserved: Zero.
 *
 * A channel with an endpoint gives EBUSY. A topic or a queue is shut down, and lasts without
 * a name until its endpoints have detached. Returns how many messages were freed at once.
 */
struct ralloc_ioc_discard {
	struct ralloc_ioc head;
	__aligned_u64 name;
	__u32 kind;
	__u32 reserved;
};

#define RALLOC_IOC_ATTACH	RALLOC_IOC_SHARED(12)
#define RALLOC_IOC_DETACH	RALLOC_IOC_SHARED(13)
#define RALLOC_IOC_WAKE		RALLOC_IOC_SHARED(14)
#define RALLOC_IOC_DISCARD	RALLOC_IOC_SHARED(18)
#define RALLOC_IOC_SHUTDOWN	RALLOC_IOC_SHARED(26)
#define RALLOC_IOC_GROW_RING	RALLOC_IOC_SHARED(27)
#define RALLOC_IOC_COLLECT	RALLOC_IOC_SHARED(28)
#define RALLOC_IOC_CLAIM	RALLOC_IOC_SHARED(29)
#define RALLOC_IOC_REJECT	RALLOC_IOC_SHARED(30)
#define RALLOC_IOC_STREAM_STATS	RALLOC_IOC_SHARED(31)

#endif
