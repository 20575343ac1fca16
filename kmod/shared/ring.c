// SPDX-License-Identifier: GPL-2.0-only
/*
 * The module's operations on rings. Endpoints push and pop in userland meanwhile, and may
 * write anything, so every loop here is bounded by the ring's size.
 */
#include "shared/shared_member.h"
#include "shared/stream.h"

/* So no ring's header straddles two chunks. */
static_assert(sizeof(struct ralloc_stream_header) % sizeof(struct ralloc_ring) == 0);
static_assert(sizeof(struct ralloc_stream_header) + sizeof(struct ralloc_ring) <=
	      RALLOC_INTENTS_OFFSET);

static u64 *get_cell_at(struct ralloc_stream *stream, unsigned long cells_offset, u32 order,
			u64 position)
{
	return ralloc_shared_buffer_lookup(&stream->buffer, cells_offset +
					   (position & (BIT_ULL(order) - 1)) * sizeof(u64));
}

static u64 *get_cell(struct ralloc_stream_ring *ring, u64 position)
{
	return get_cell_at(ring->stream, ring->cells_offset, ring->stream->order, position);
}

static bool populate_range(struct ralloc_stream *stream, unsigned long start, unsigned long size)
{
	for (unsigned long offset = ALIGN_DOWN(start, RALLOC_CHUNK_SIZE); offset < start + size;
	     offset += RALLOC_CHUNK_SIZE)
		if (fatal_signal_pending(current) ||
		    !ralloc_shared_buffer_get(&stream->buffer, offset, RALLOC_USER_GFP))
			return false;
	return true;
}

static int insert_ring(struct ralloc_stream *stream, struct ralloc_stream_ring *ring)
{
	struct mem_cgroup *outer = set_active_memcg(ralloc_account_memcg(stream->buffer.account));
	int error = xa_insert(&stream->rings, ring->index, ring, RALLOC_USER_GFP);

	set_active_memcg(outer);
	return error;
}

/* Add a ring to @stream, or return NULL. It has all its cells, so a push needs no memory. */
struct ralloc_stream_ring *ralloc_ring_create(struct ralloc_stream *stream)
{
	unsigned long offset = sizeof(*stream->header) + (unsigned long)stream->ring_count *
								 stream->stride;
	struct ralloc_account *account = stream->buffer.account;
	struct ralloc_stream_ring *ring = ralloc_account_zalloc(account, sizeof(*ring));

	if (!ring)
		return NULL;
	ring->stream = stream;
	ring->index = stream->ring_count;
	ring->cells_offset = stream->kind == RALLOC_STREAM_CHANNEL ?
				     offset + sizeof(*ring->shared) :
				     RALLOC_STREAM_MMAP_CELLS(stream->order);
	init_waitqueue_head(&ring->wait);
	ring->shared = ralloc_shared_buffer_get(&stream->buffer, offset, RALLOC_USER_GFP);
	if (!ring->shared ||
	    !populate_range(stream, ring->cells_offset, sizeof(u64) << stream->order) ||
	    insert_ring(stream, ring)) {
		ralloc_account_free(account, ring, sizeof(*ring));
		return NULL;
	}
	/* Cells that are zero belong to the lap before this position's. */
	WRITE_ONCE(ring->shared->tail, ralloc_ring_get_size(ring));
	WRITE_ONCE(ring->shared->head, ralloc_ring_get_size(ring) << RALLOC_HEAD_SHIFT);
	stream->ring_count++;
	return ring;
}

static bool is_pushed(struct ralloc_stream_ring *ring, u64 position)
{
	/* Pairs with the swap of a push. */
	u64 cell = smp_load_acquire(get_cell(ring, position));

	return ralloc_cell_is_pushed(cell, position, ring->stream->order);
}

/* The first position from @head that has not been pushed. */
static u64 find_tail(struct ralloc_stream_ring *ring, u64 head)
{
	u64 high = head + ralloc_ring_get_size(ring);
	u64 low = clamp(READ_ONCE(ring->shared->tail), head, high);

	for (u64 probe = low; low < high; probe = low + (high - low) / 2) {
		if (is_pushed(ring, probe))
			low = probe + 1;
		else
			high = probe;
	}
	return low;
}

u64 ralloc_ring_get_tail(struct ralloc_stream_ring *ring)
{
	return find_tail(ring, ralloc_ring_get_head(ring));
}

u64 ralloc_ring_get_count(struct ralloc_stream_ring *ring)
{
	u64 head = ralloc_ring_get_head(ring);

	return find_tail(ring, head) - head;
}

bool ralloc_ring_has_space(struct ralloc_endpoint *sender)
{
	return ralloc_ring_get_count(sender->ring) < sender->stream->capacity;
}

/* After this, no push succeeds. */
void ralloc_ring_seal(struct ralloc_stream_ring *ring)
{
	for (u64 i = 0; i < ralloc_ring_get_size(ring); i++) {
		atomic64_or(RALLOC_CELL_SEALED, (atomic64_t *)get_cell(ring, i));
		cond_resched();
	}
	/* The tail is read after the seals. */
	smp_mb__after_atomic();
}

/*
 * Move the messages to twice as many cells. The old cells stay, sealed: an endpoint that
 * has read one may still pop its position, and any other finds that it must map the new.
 */
int ralloc_ring_grow(struct ralloc_stream_ring *ring)
{
	struct ralloc_stream *stream = ring->stream;
	u32 order = stream->order + 1;
	unsigned long cells_offset = RALLOC_STREAM_MMAP_CELLS(order);
	u64 head, tail;

	if (!populate_range(stream, cells_offset, sizeof(u64) << order))
		return -ENOMEM;
	ralloc_ring_seal(ring);
	head = ralloc_ring_get_head(ring);
	tail = find_tail(ring, head);
	for (u64 position = head; position < head + BIT_ULL(order); position++) {
		u64 cell = ralloc_get_lap_bits(position, order);

		if (position < tail)
			cell |= READ_ONCE(*get_cell(ring, position)) & RALLOC_CELL_OFFSET;
		else
			cell -= BIT_ULL(RALLOC_LAP_SHIFT);
		WRITE_ONCE(*get_cell_at(stream, cells_offset, order, position), cell);
		cond_resched();
	}
	ring->cells_offset = cells_offset;
	stream->order = order;
	/* An endpoint that reads the order sees the cells. */
	smp_store_release(&stream->header->order, order);
	return 0;
}

/* Give the message at @addr, which has been popped, @tag. False if it has no message's tag. */
bool ralloc_message_retag(struct ralloc_stream *stream, unsigned long addr, u16 tag)
{
	struct ralloc_user_heap *heap = &stream->heap->user;
	u16 old_tag = ralloc_user_heap_retag(heap, addr, RALLOC_TAG_QUEUED, tag);

	if (old_tag >= RALLOC_TAG_SENDER && old_tag <= RALLOC_TAG_MEMBER)
		return ralloc_user_heap_retag(heap, addr, old_tag, tag) == old_tag;
	return old_tag == RALLOC_TAG_QUEUED;
}

/* The endpoints that pop from the rings of @stream. */
static struct xarray *get_poppers(struct ralloc_stream *stream)
{
	return stream->kind == RALLOC_STREAM_TOPIC ? &stream->senders : &stream->receivers;
}

/*
 * Pop a message from before the position @end, which is at most the tail. Returns its address,
 * or zero if there is none or if an endpoint has popped it first.
 */
unsigned long ralloc_ring_pop(struct ralloc_stream_ring *ring, u64 end)
{
	/* Pairs with the swap of a pop. */
	u64 head = smp_load_acquire(&ring->shared->head), position = head >> RALLOC_HEAD_SHIFT;
	u64 cell = READ_ONCE(*get_cell(ring, position));
	struct ralloc_endpoint *last_popper = xa_load(get_poppers(ring->stream),
						      (head & RALLOC_HEAD_POPPER) - 1);

	if (position >= end)
		return 0;
	if (last_popper)
		cmpxchg64(&last_popper->intent->head, head, RALLOC_INTENT_WON);
	if (cmpxchg64(&ring->shared->head, head, (position + 1) << RALLOC_HEAD_SHIFT) != head)
		return 0;
	return ralloc_stream_get_addr(ring->stream, cell);
}

/* Free the messages of @ring, to which nobody can push. Returns their number. */
unsigned int ralloc_ring_discard(struct ralloc_stream_ring *ring)
{
	u64 head = ralloc_ring_get_head(ring), tail = find_tail(ring, head);
	unsigned int count = 0;

	for (; head < tail; head++) {
		unsigned long addr = ralloc_ring_pop(ring, tail);

		count += addr && ralloc_message_retag(ring->stream, addr, RALLOC_TAG_FREE);
		cond_resched();
	}
	return count;
}

/* The address of the message that @endpoint has popped and may not have retagged, or zero. */
unsigned long ralloc_endpoint_get_popped(struct ralloc_endpoint *endpoint)
{
	struct ralloc_intent *intent = endpoint->intent;
	struct ralloc_stream *stream = endpoint->stream;
	struct ralloc_stream_ring *ring;
	u64 head, object, ring_head, later_head;

	if (!intent || xa_load(get_poppers(stream), endpoint->index) != endpoint)
		return 0;
	/* Each of these loads comes after the one before it. */
	head = smp_load_acquire(&intent->head);
	ring = endpoint->ring ?: xa_load(&stream->rings, READ_ONCE(intent->ring));
	if (!head || !ring)
		return 0;
	/* Likewise. Whoever has moved the ring's head on has marked the intent first. */
	ring_head = smp_load_acquire(&ring->shared->head);
	/* Likewise. */
	object = smp_load_acquire(&intent->object);
	later_head = READ_ONCE(intent->head);
	if (later_head != RALLOC_INTENT_WON && (later_head != head || ring_head != head))
		return 0;
	return ralloc_stream_get_addr(stream, object);
}

/* Retag the jobs with the sender tag @tag that @consumer holds, as the function below does. */
static void disown_held_jobs(struct ralloc_endpoint *consumer, u16 tag)
{
	struct ralloc_user_heap *heap = consumer->member->heap;

	for (unsigned int i = ralloc_holds_get_end(consumer->holds); i--;) {
		u64 entry = READ_ONCE(consumer->holds->entries[i]);
		unsigned long addr = ralloc_stream_get_addr(consumer->stream, entry);

		if (entry && ralloc_user_heap_retag(heap, addr, tag, RALLOC_TAG_QUEUED) == tag &&
		    READ_ONCE(consumer->holds->entries[i]) != entry)
			ralloc_user_heap_retag(heap, addr, RALLOC_TAG_QUEUED, tag);
		cond_resched();
	}
}

/*
 * Make the messages that @sender has pushed independent of its member, whose sweep would free
 * what has its sender tag.
 *
 * A message can be popped, freed and allocated again between the read of its address and the
 * retag, and another thread of a living member can be about to push it. So the retag is undone
 * unless the message is still where it was. Only holders of the heap's lock set RALLOC_TAG_QUEUED.
 */
void ralloc_ring_disown(struct ralloc_endpoint *sender)
{
	u16 tag = ralloc_shared_member_of(sender->member)->sender_tag;
	struct ralloc_user_heap *heap = sender->member->heap;
	struct ralloc_stream_ring *ring = sender->ring;
	u64 head = ralloc_ring_get_head(ring), tail = find_tail(ring, head);
	struct ralloc_endpoint *popper;
	unsigned long addr, index;

	for (u64 position = max(head, sender->first_position); position < tail; position++) {
		addr = ralloc_stream_get_addr(ring->stream, READ_ONCE(*get_cell(ring, position)));
		if (ralloc_user_heap_retag(heap, addr, tag, RALLOC_TAG_QUEUED) == tag &&
		    ralloc_ring_get_head(ring) > position)
			ralloc_user_heap_retag(heap, addr, RALLOC_TAG_QUEUED, tag);
		cond_resched();
	}
	/* A message that has left the ring by now is in an intent or a hold, or is retagged. */
	smp_mb();
	xa_for_each(get_poppers(ring->stream), index, popper) {
		addr = ralloc_endpoint_get_popped(popper);
		if (addr && ralloc_user_heap_retag(heap, addr, tag, RALLOC_TAG_QUEUED) == tag &&
		    ralloc_endpoint_get_popped(popper) != addr)
			ralloc_user_heap_retag(heap, addr, RALLOC_TAG_QUEUED, tag);
		/* A consumer fills the hold before it clears its intent. */
		smp_rmb();
		if (popper->holds)
			disown_held_jobs(popper, tag);
	}
}

void ralloc_ring_wake_senders(struct ralloc_stream_ring *ring)
{
	WRITE_ONCE(ring->shared->armed, 0);
	wake_up_interruptible(&ring->wait);
}

/* Tell the receiver of a channel to look at @ring. */
void ralloc_ring_mark_ready(struct ralloc_stream_ring *ring)
{
	set_bit(ring->index, (unsigned long *)ring->stream->header->ready);
}
