// SPDX-License-Identifier: MIT
/*
 * The layout of a message. _codec.py turns an object into its contents, which are either
 * bytes, or a tuple of a pickle stream's chunks and the stream's out-of-band buffers.
 *
 *   header | parts | stream | payload
 *
 * A part locates one buffer. One that views a Heap.buffer() stays where it is, and the
 * message holds a reference to its object. The others are copied to the payload. That is
 * inline if the receiver will own the message. Otherwise it is a referenced object too, so
 * that views can outlive an acknowledgement, a rejection or a subscriber.
 */
#include "message.h"

#include "buffer.h"

#define MAGIC_BYTES		0x9d3b52f1c6a07e01
#define MAGIC_PICKLE		0x9d3b52f1c6a07e02
/* A shorter stream is cheaper to copy than to view. */
#define MIN_STREAM_VIEW_SIZE	4096
#define LOCAL_SOURCE_COUNT	4

struct message_part {
	uint64_t offset, size;
	uint32_t reference;	/* to the object that @offset is in, or zero for the message */
	uint8_t is_shared;	/* the sender's own memory, and no copy */
	uint8_t readonly;
};

struct message {
	uint64_t holder_stamp;	/* libralloc's */
	uint64_t magic;
	uint64_t stream_size;
	uint64_t part_count;
	struct message_part parts[];
};

/* A chunk or a buffer that is being sent. */
struct source {
	Py_buffer view;
	struct allocation *allocation;	/* if it is passed by reference */
};

struct source_list {
	struct source *chunks, *buffers;
	size_t chunk_count, buffer_count, exported_count;
	size_t stream_size, payload_size;
	struct source local_sources[LOCAL_SOURCE_COUNT];
};

static size_t get_stream_offset(size_t part_count)
{
	return sizeof(struct message) + part_count * sizeof(struct message_part);
}

static struct message *allocate_message(struct heap_handle *handle, size_t size, uint64_t magic,
					size_t stream_size)
{
	struct message *message = allocate_object(handle, size);

	if (message)
		*message = (struct message) { .magic = magic, .stream_size = stream_size };
	return message;
}

static void release_sources(struct source_list *list)
{
	for (size_t i = 0; i < list->exported_count; i++) {
		allocation_release(list->chunks[i].allocation);
		PyBuffer_Release(&list->chunks[i].view);
	}
	if (list->chunks != list->local_sources)
		PyMem_Free(list->chunks);
}

static struct source *export_source(struct source_list *list, PyObject *sequence, size_t index)
{
	struct source *source = &list->chunks[list->exported_count];

	if (PyObject_GetBuffer(PyTuple_GetItem(sequence, index), &source->view, PyBUF_ANY_CONTIGUOUS))
		return NULL;
	source->allocation = NULL;
	list->exported_count++;
	return source;
}

/* Call release_sources() afterwards, whatever the result. */
static bool export_sources(struct heap_handle *handle, struct source_list *list, PyObject *chunks,
			   PyObject *buffers)
{
	size_t count;

	list->chunk_count = PyTuple_Size(chunks);
	list->buffer_count = PyTuple_Size(buffers);
	list->exported_count = 0;
	list->stream_size = 0;
	list->payload_size = 0;
	count = list->chunk_count + list->buffer_count;
	list->chunks = count <= LOCAL_SOURCE_COUNT ? list->local_sources :
						     PyMem_Calloc(count, sizeof(struct source));
	if (!list->chunks) {
		PyErr_NoMemory();
		return false;
	}
	list->buffers = list->chunks + list->chunk_count;

	for (size_t i = 0; i < list->chunk_count; i++) {
		struct source *chunk = export_source(list, chunks, i);

		if (!chunk)
			return false;
		list->stream_size += chunk->view.len;
	}
	for (size_t i = 0; i < list->buffer_count; i++) {
		struct source *buffer = export_source(list, buffers, i);

		if (!buffer)
			return false;
		buffer->allocation = allocation_find(handle, buffer->view.buf, buffer->view.len);
		if (buffer->allocation)
			buffer->allocation->use_count++;
		else
			list->payload_size += align_size(buffer->view.len ?: 1);
	}
	return true;
}

/* Append a part for each buffer. Copies go to @payload, or else to @message, from @offset on. */
static bool write_parts(struct message *message, struct source_list *list, struct allocation *payload,
			size_t offset)
{
	for (size_t i = 0; i < list->buffer_count; i++) {
		struct allocation *shared = list->buffers[i].allocation, *target = shared ?: payload;
		Py_buffer *view = &list->buffers[i].view;
		struct message_part part = {
			.offset = shared ? (size_t)((char *)view->buf - shared->address) : offset,
			.size = view->len,
			.reference = target ? allocation_share(target, message) : 0,
			.is_shared = !!shared,
			.readonly = shared && view->readonly,
		};

		if (target && !part.reference)
			return false;
		message->parts[message->part_count++] = part;
		if (!shared) {
			copy_memory((payload ? payload->address : (char *)message) + offset, view->buf,
				    view->len);
			offset += align_size(view->len ?: 1);
		}
	}
	return true;
}

static struct message *write_message(struct heap_handle *handle, struct source_list *list,
				     struct allocation *payload)
{
	size_t offset = get_stream_offset(list->buffer_count);
	size_t payload_offset = align_size(offset + list->stream_size);
	struct message *message;

	message = allocate_message(handle, payload_offset + (payload ? 0 : list->payload_size),
				   MAGIC_PICKLE, list->stream_size);
	if (!message)
		return NULL;
	for (size_t i = 0; i < list->chunk_count; i++) {
		copy_memory((char *)message + offset, list->chunks[i].view.buf, list->chunks[i].view.len);
		offset += list->chunks[i].view.len;
	}
	if (write_parts(message, list, payload, payload ? 0 : payload_offset))
		return message;
	message_free(handle, message);
	return NULL;
}

static struct message *write_bytes(struct heap_handle *handle, PyObject *bytes)
{
	size_t size = PyBytes_Size(bytes);
	struct message *message = allocate_message(handle, sizeof(*message) + size, MAGIC_BYTES, size);

	if (message)
		copy_memory(message->parts, PyBytes_AsString(bytes), size);
	return message;
}

/* An owned message. With @inline_buffers, the payload is part of it. May release the GIL. */
struct message *message_create(struct heap_handle *handle, PyObject *contents, bool inline_buffers)
{
	struct allocation *payload = NULL;
	struct message *message = NULL;
	PyObject *chunks = Py_None, *buffers = Py_None;
	struct source_list list;

	if (PyBytes_CheckExact(contents))
		return write_bytes(handle, contents);
	if (PyTuple_CheckExact(contents) && Py_SIZE(contents) == 2) {
		chunks = PyTuple_GetItem(contents, 0);
		buffers = PyTuple_GetItem(contents, 1);
	}
	if (!PyTuple_CheckExact(chunks) || !PyTuple_CheckExact(buffers))
		return (void *)PyErr_Format(PyExc_TypeError, "contents must be bytes or a pair of tuples");

	if (export_sources(handle, &list, chunks, buffers)) {
		bool needs_payload = list.payload_size && !inline_buffers;

		payload = needs_payload ? allocation_create(handle, list.payload_size) : NULL;
		if (payload || !needs_payload)
			message = write_message(handle, &list, payload);
	}
	allocation_release(payload);
	release_sources(&list);
	return message;
}

/* Whether @message, of @size bytes, is one of this file's. A C program may send any object. */
static bool has_valid_header(const struct message *message, size_t size)
{
	return size >= sizeof(*message) &&
	       (message->magic == MAGIC_BYTES || message->magic == MAGIC_PICKLE) &&
	       message->part_count <= (size - sizeof(*message)) / sizeof(struct message_part) &&
	       message->stream_size <= size - get_stream_offset(message->part_count);
}

struct message_reader {
	struct heap_handle *handle;
	struct message *message;
	bool readonly;
	struct allocation **own_allocation;
	struct allocation *payload;	/* if it is not inline */
};

static void *raise_bad_message(void)
{
	errno = EBADMSG;
	return raise_error(NULL);
}

/* The caller gets a use of the result. */
static struct allocation *get_part_allocation(struct message_reader *reader,
					      const struct message_part *part)
{
	struct allocation **cached = part->reference ? &reader->payload : reader->own_allocation;

	if (part->is_shared)
		return allocation_acquire(reader->handle, part->reference, true);
	if (!cached)
		return raise_bad_message();
	if (!*cached)
		*cached = part->reference ? allocation_acquire(reader->handle, part->reference, false) :
					    allocation_borrow(reader->handle, reader->message);
	if (*cached)
		(*cached)->use_count++;
	return *cached;
}

static PyObject *read_part(struct message_reader *reader, struct message_part part)
{
	struct allocation *allocation = get_part_allocation(reader, &part);
	PyObject *buffer;

	if (!allocation)
		return NULL;
	if (part.offset > allocation->size || part.size > allocation->size - part.offset)
		buffer = raise_bad_message();
	else if (part.reference && allocation->hold == HOLD_NONE)
		buffer = copy_to_bytes(allocation->address + part.offset, part.size);
	else
		buffer = buffer_create_view(allocation, part.offset, part.size,
					    part.readonly || reader->readonly);
	allocation_release(allocation);
	return buffer;
}

static PyObject *read_pickle(struct message_reader *reader)
{
	struct message *message = reader->message;
	size_t part_count = message->part_count;
	struct message_part stream = { get_stream_offset(part_count), message->stream_size };
	PyObject *contents = PyTuple_New(1 + part_count);

	for (size_t i = 0; contents && i <= part_count; i++) {
		PyObject *item;

		if (i)
			item = read_part(reader, message->parts[i - 1]);
		else if (reader->own_allocation && stream.size >= MIN_STREAM_VIEW_SIZE)
			item = read_part(reader, stream);
		else
			item = copy_to_bytes((char *)message + stream.offset, stream.size);
		if (!item || PyTuple_SetItem(contents, i, item))
			Py_CLEAR(contents);
	}
	allocation_release(reader->payload);
	return contents;
}

/*
 * Return bytes, or a tuple of a pickle stream and its buffers. Any other object of the heap
 * reads as bytes. A caller that is about to own @message passes @own_allocation, which gets
 * a borrowed allocation if buffers view the message itself. May release the GIL.
 */
PyObject *message_read(struct heap_handle *handle, struct message *message, bool readonly,
		       struct allocation **own_allocation)
{
	size_t size = ralloc_usable_size(handle->heap, message);

	if (!has_valid_header(message, size))
		return copy_to_bytes(message, size);
	if (message->magic == MAGIC_BYTES)
		return copy_to_bytes(message->parts, message->stream_size);
	return read_pickle(&(struct message_reader) { handle, message, readonly, own_allocation });
}

/* The caller owns @message, which is no message afterwards. */
void message_drop_references(struct heap_handle *handle, struct message *message)
{
	if (!has_valid_header(message, ralloc_usable_size(handle->heap, message)))
		return;
	for (size_t i = 0; i < message->part_count; i++)
		if (message->parts[i].reference)
			ralloc_reference_drop(handle->heap, message->parts[i].reference, message);
	message->magic = 0;
}

void message_free(struct heap_handle *handle, struct message *message)
{
	message_drop_references(handle, message);
	ralloc_free(handle->heap, message);
}
