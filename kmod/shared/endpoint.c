// SPDX-License-Identifier: GPL-2.0-only
/*
 * Attaching and detaching endpoints. A member can end at any instruction of a push or a pop,
 * so detaching reads the endpoint's intent, and does the wake-ups that it may have owed.
 */
#include <linux/file.h>

#include "shared/shared_member.h"
#include "shared/stream.h"

static_assert(sizeof(struct ralloc_holds) <= RALLOC_CHUNK_SIZE);

static size_t get_endpoint_size(struct ralloc_endpoint *endpoint)
{
	return sizeof(*endpoint) + atomic_long_read(&endpoint->buffer.bytes);
}

static struct xarray *get_role_array(struct ralloc_endpoint *endpoint)
{
	return endpoint->receives ? &endpoint->stream->receivers : &endpoint->stream->senders;
}

static u32 *get_role_count(struct ralloc_endpoint *endpoint)
{
	return endpoint->receives ? &endpoint->stream->receiver_count :
				    &endpoint->stream->sender_count;
}

static bool is_subscriber(struct ralloc_endpoint *endpoint)
{
	return endpoint->receives && endpoint->stream->kind == RALLOC_STREAM_TOPIC;
}

/* The member keeps the tag until it has been swept. */
static int assign_sender_tag(struct ralloc_member *member)
{
	struct ralloc_shared_member *shared = ralloc_shared_member_of(member);
	int tag = shared->sender_tag ?:
		  ida_alloc_range(&ralloc_shared_heap_of(member->heap)->sender_tags,
				  RALLOC_TAG_SENDER, RALLOC_TAG_MEMBER, GFP_KERNEL | __GFP_NOWARN);

	if (tag < 0)
		return tag == -ENOSPC ? -EUSERS : tag;
	shared->sender_tag = tag;
	return 0;
}

/* For a stream with one ring: use the lowest free index, and the memory that goes with it. */
int ralloc_endpoint_select_free_index(struct ralloc_endpoint *endpoint)
{
	struct ralloc_stream *stream = endpoint->stream;
	unsigned long index = 0;

	while (xa_load(get_role_array(endpoint), index))
		index++;
	if (index >= (endpoint->receives ? stream->ops->max_receivers : RALLOC_MAX_SENDERS))
		return -EUSERS;
	endpoint->index = index;
	endpoint->ring = xa_load(&stream->rings, 0);
	if (endpoint->receives) {
		endpoint->holds = ralloc_shared_buffer_get(&endpoint->buffer, 0, RALLOC_USER_GFP);
		if (!endpoint->holds)
			return -ENOMEM;
	}
	if (is_subscriber(endpoint))
		return 0;
	endpoint->intent = ralloc_shared_buffer_get(&stream->buffer, RALLOC_INTENTS_OFFSET +
						    (index + 1) * sizeof(*endpoint->intent),
						    RALLOC_USER_GFP);
	return endpoint->intent ? 0 : -ENOMEM;
}

/* Returns a descriptor. Nothing can fail after this. */
static int register_endpoint(struct ralloc_endpoint *endpoint, struct ralloc_member *member)
{
	struct xarray *member_endpoints = &ralloc_shared_member_of(member)->endpoints;
	int error, fd = get_unused_fd_flags(O_CLOEXEC);
	struct file *file;

	if (fd < 0)
		return fd;
	error = xa_alloc(member_endpoints, &endpoint->id, endpoint, xa_limit_31b, RALLOC_USER_GFP);
	if (error)
		goto put_fd;
	error = xa_insert(get_role_array(endpoint), endpoint->index, endpoint, RALLOC_USER_GFP);
	if (error)
		goto erase_id;
	file = ralloc_endpoint_open_file(endpoint);
	if (IS_ERR(file)) {
		error = PTR_ERR(file);
		goto erase_index;
	}
	if (is_subscriber(endpoint))
		xa_set_mark(member_endpoints, endpoint->id, RALLOC_SUBSCRIBER_MARK);
	endpoint->member = member;
	fd_install(fd, file);
	return fd;

erase_index:
	xa_erase(get_role_array(endpoint), endpoint->index);
erase_id:
	xa_erase(member_endpoints, endpoint->id);
put_fd:
	put_unused_fd(fd);
	return error;
}

/* Attach @member to @stream, and fill in the endpoint's part of @arg. Returns a descriptor. */
int ralloc_endpoint_create(struct ralloc_stream *stream, struct ralloc_member *member,
			   struct ralloc_ioc_attach *arg)
{
	/* A reader must not be able to use up the creator's quota. */
	struct ralloc_account *account = member->writable ? stream->buffer.account : member->account;
	struct ralloc_endpoint *endpoint = ralloc_account_zalloc(account, sizeof(*endpoint));
	int fd;

	if (!endpoint)
		return -ENOMEM;
	kref_init(&endpoint->ref);
	kref_get(&stream->ref);
	ralloc_shared_buffer_init(&endpoint->buffer, ralloc_account_get(account));
	endpoint->stream = stream;
	endpoint->writable = member->writable;
	endpoint->receives = arg->head.flags & RALLOC_ATTACH_RECEIVE;
	endpoint->dead_letters = arg->head.flags & RALLOC_ATTACH_DEAD_LETTERS;

	guard(mutex)(&stream->lock);
	fd = (endpoint->receives ? 0 : assign_sender_tag(member)) ?:
	     stream->ops->select_index(endpoint) ?: register_endpoint(endpoint, member);
	ralloc_stream_update_size(stream);
	if (fd < 0) {
		ralloc_endpoint_put(endpoint);
		return fd;
	}
	++*get_role_count(endpoint);
	atomic_long_add(get_endpoint_size(endpoint), &stream->heap->object_bytes);
	if (!endpoint->receives)
		endpoint->first_position = ralloc_ring_get_tail(endpoint->ring);
	stream->ops->attached(endpoint);
	arg->id = endpoint->id;
	arg->index = endpoint->index;
	arg->sender_tag = ralloc_shared_member_of(member)->sender_tag;
	return fd;
}

/* Finish the pop that @endpoint may have been making. */
static void recover_pop(struct ralloc_endpoint *endpoint)
{
	unsigned long addr = ralloc_endpoint_get_popped(endpoint);
	struct ralloc_stream *stream = endpoint->stream;

	if (addr && stream->ops->recover_message)
		stream->ops->recover_message(endpoint, addr);
	else if (addr)
		ralloc_message_retag(stream, addr, RALLOC_TAG_FREE);
	/* A queue's producer shares the intent with the consumer that has its index. */
	if (endpoint->intent && (endpoint->receives || stream->kind == RALLOC_STREAM_TOPIC))
		WRITE_ONCE(endpoint->intent->head, 0);
}

/* A plain object that still has the sender's tag is in no ring, so it is plain again. */
static void recover_push(struct ralloc_endpoint *sender)
{
	ralloc_user_heap_retag(sender->member->heap, READ_ONCE(sender->intent->plain),
			       ralloc_shared_member_of(sender->member)->sender_tag, RALLOC_TAG_HEAP);
	WRITE_ONCE(sender->intent->plain, 0);
}

/* If @endpoint sends, its messages have been disowned. */
static void remove_endpoint(struct ralloc_endpoint *endpoint)
{
	struct ralloc_stream *stream = endpoint->stream;

	scoped_guard(mutex, &stream->lock) {
		if (!endpoint->receives)
			recover_push(endpoint);
		recover_pop(endpoint);
		xa_erase(&ralloc_shared_member_of(endpoint->member)->endpoints, endpoint->id);
		xa_erase(get_role_array(endpoint), endpoint->index);
		--*get_role_count(endpoint);
		endpoint->member = NULL;
		stream->ops->detached(endpoint);
	}
	atomic_long_sub(get_endpoint_size(endpoint), &stream->heap->object_bytes);
	ralloc_stream_wake_receivers(stream);
	if (endpoint->ring)
		ralloc_ring_wake_senders(endpoint->ring);
	ralloc_stream_end_if_unused(stream);
	ralloc_endpoint_put(endpoint);
}

/* The caller holds the heap's lock, but not the stream's. */
void ralloc_endpoint_detach(struct ralloc_endpoint *endpoint)
{
	if (!endpoint->receives)
		ralloc_ring_disown(endpoint);
	remove_endpoint(endpoint);
}

/* @member has ended, and is about to be swept. */
void ralloc_endpoints_detach_member(struct ralloc_member *member)
{
	struct xarray *endpoints = &ralloc_shared_member_of(member)->endpoints;
	struct ralloc_endpoint *endpoint;
	unsigned long id;

	guard(mutex)(&ralloc_shared_heap_of(member->heap)->lock);
	/* The object of one sender's intent may be in another's ring. */
	xa_for_each(endpoints, id, endpoint)
		if (!endpoint->receives)
			ralloc_ring_disown(endpoint);
	xa_for_each(endpoints, id, endpoint) {
		remove_endpoint(endpoint);
		cond_resched();
	}
	xa_destroy(endpoints);
}
