// SPDX-License-Identifier: MIT
/* Sending and receiving, on topics and work queues alike. */
#include "endpoint.h"

#include <math.h>
#include <time.h>

PyTypeObject *endpoint_type;

static PyObject *create_endpoint(struct heap_handle *handle, struct ralloc_topic *topic,
				 struct ralloc_queue *queue, bool is_sender)
{
	struct endpoint *self = create_instance(endpoint_type);

	if (!self) {
		ralloc_topic_close(topic);
		ralloc_queue_close(queue);
		return NULL;
	}
	self->handle = (struct heap_handle *)Py_NewRef(&handle->base);
	self->topic = topic;
	self->queue = queue;
	self->is_sender = is_sender;
	return &self->base;
}

PyObject *endpoint_open_topic(struct heap_handle *handle, PyObject *args)
{
	struct ralloc_topic_options options = {};
	struct ralloc_topic *topic;
	int is_sender, drop_oldest;
	const char *name;

	if (!PyArg_ParseTuple(args, "spO&O&p", &name, &is_sender, convert_unsigned, &options.capacity,
			      convert_unsigned, &options.history, &drop_oldest))
		return NULL;
	options.flags = drop_oldest ? RALLOC_TOPIC_DROP_OLDEST : 0;
	topic = ralloc_topic_open(handle->heap, name, is_sender ? O_WRONLY : O_RDONLY, &options);
	return topic ? create_endpoint(handle, topic, NULL, is_sender) : raise_error(name);
}

PyObject *endpoint_open_queue(struct heap_handle *handle, PyObject *args)
{
	struct ralloc_queue_options options = {};
	int is_sender, dead_letters;
	struct ralloc_queue *queue;
	const char *name;

	if (!PyArg_ParseTuple(args, "spO&O&p", &name, &is_sender, convert_unsigned, &options.capacity,
			      convert_unsigned, &options.max_attempts, &dead_letters))
		return NULL;
	options.flags = dead_letters ? RALLOC_QUEUE_DEAD_LETTERS : 0;
	queue = ralloc_queue_open(handle->heap, name, is_sender ? O_WRONLY : O_RDONLY, &options);
	return queue ? create_endpoint(handle, NULL, queue, is_sender) : raise_error(name);
}

static void endpoint_dealloc(struct endpoint *self)
{
	ralloc_topic_close(self->topic);
	ralloc_queue_close(self->queue);
	Py_DECREF(&self->handle->base);
	free_instance(self);
}

/* Send @message, or receive one. Needs no GIL. Returns the message, or NULL with errno. */
static struct message *try_transfer(struct endpoint *self, struct message *message, int timeout_ms)
{
	if (!self->is_sender)
		return self->queue ? ralloc_queue_claim(self->queue, timeout_ms) :
				     (void *)ralloc_topic_receive(self->topic, timeout_ms);
	if (self->queue)
		return ralloc_queue_put(self->queue, message, timeout_ms) ? NULL : message;
	return ralloc_topic_send(self->topic, message, timeout_ms) ? NULL : message;
}

static double get_monotonic_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec * 1e-9;
}

static struct message *wait_and_transfer(struct endpoint *self, struct message *message, double timeout)
{
	double deadline = get_monotonic_seconds() + timeout;

	while (timeout > 0) {
		int timeout_ms = timeout < INT_MAX / 1000 ? (int)(timeout * 1000) + 1 : INT_MAX;
		struct message *result;
		PyThreadState *thread;

		if (PyErr_CheckSignals())
			return NULL;
		thread = PyEval_SaveThread();
		result = try_transfer(self, message, isinf(timeout) ? -1 : timeout_ms);
		PyEval_RestoreThread(thread);
		if (result)
			return result;
		if (errno != EINTR && errno != ETIMEDOUT)
			return raise_error(NULL);
		timeout = deadline - get_monotonic_seconds();
	}
	return raise_would_block(self->is_sender);
}

/* Like try_transfer(), but waits @timeout seconds without the GIL, and raises an exception. */
static struct message *transfer_message(struct endpoint *self, struct message *message, double timeout)
{
	struct message *result = try_transfer(self, message, 0);

	if (result)
		return result;
	return errno == EAGAIN ? wait_and_transfer(self, message, timeout) : raise_error(NULL);
}

/* The arguments of a transfer are "block" and "timeout", and then the contents to send. */
static bool parse_timeout(struct endpoint *self, PyObject *const *args, Py_ssize_t count,
			  bool is_sender, double *timeout)
{
	int block;

	if (is_sender != self->is_sender || count != 2 + is_sender) {
		PyErr_SetString(PyExc_TypeError, "wrong direction or argument count for this endpoint");
		return false;
	}
	block = PyObject_IsTrue(args[0]);
	if (block <= 0 || args[1] == Py_None) {
		*timeout = block ? INFINITY : 0;
		return block >= 0;
	}
	*timeout = PyFloat_AsDouble(args[1]);
	if (isnan(*timeout))
		PyErr_SetString(PyExc_ValueError, "timeout must not be NaN");
	return !PyErr_Occurred();
}

static PyObject *send_contents(struct endpoint *self, PyObject *const *args, Py_ssize_t count,
			       bool inline_buffers)
{
	struct message *message;
	unsigned int generation;
	double timeout;

	if (!parse_timeout(self, args, count, true, &timeout))
		return NULL;
	message = message_create(self->handle, args[2], inline_buffers);
	if (!message)
		return NULL;
	generation = fork_generation;
	if (transfer_message(self, message, timeout))
		return Py_NewRef(Py_None);
	/* A signal handler may have forked, and the message is then the parent's. */
	if (generation == fork_generation)
		message_free(self->handle, message);
	return NULL;
}

static PyObject *endpoint_send(struct endpoint *self, PyObject *const *args, Py_ssize_t count)
{
	return send_contents(self, args, count, false);
}

static PyObject *endpoint_send_inline(struct endpoint *self, PyObject *const *args, Py_ssize_t count)
{
	return send_contents(self, args, count, true);
}

static struct message *receive_message(struct endpoint *self, PyObject *const *args, Py_ssize_t count,
				       bool from_queue)
{
	double timeout;

	if (from_queue != !!self->queue)
		return (void *)PyErr_Format(PyExc_TypeError, "the endpoint is not a %s's",
					    from_queue ? "queue" : "topic");
	return parse_timeout(self, args, count, false, &timeout) ? transfer_message(self, NULL, timeout) :
								   NULL;
}

static PyObject *endpoint_receive(struct endpoint *self, PyObject *const *args, Py_ssize_t count)
{
	struct message *message = receive_message(self, args, count, false);
	PyObject *contents;

	if (!message)
		return NULL;
	contents = message_read(self->handle, message, true, NULL);
	ralloc_topic_release(self->topic, message);
	return contents;
}

static PyObject *endpoint_claim(struct endpoint *self, PyObject *const *args, Py_ssize_t count)
{
	struct message *message = receive_message(self, args, count, true);

	return message ? job_create(self, message) : NULL;
}

/* Claim a job, read it and acknowledge it. A job that cannot be read stays in the queue. */
static PyObject *endpoint_take(struct endpoint *self, PyObject *const *args, Py_ssize_t count)
{
	struct message *message = receive_message(self, args, count, true);
	struct allocation *allocation = NULL;
	PyObject *contents;

	if (!message)
		return NULL;
	contents = message_read(self->handle, message, false, &allocation);
	if (!contents) {
		ralloc_queue_nack(self->queue, message);
	} else if (ralloc_queue_take(self->queue, message)) {
		raise_error(NULL);
		Py_CLEAR(contents);
	} else if (allocation) {
		message_drop_references(self->handle, message);
		allocation_adopt(allocation);
	} else {
		message_free(self->handle, message);
	}
	allocation_release(allocation);
	return contents;
}

static PyObject *endpoint_get_fd(struct endpoint *self, PyObject *)
{
	int fd = self->queue ? ralloc_queue_fd(self->queue) : ralloc_topic_fd(self->topic);

	return fd < 0 ? raise_error(NULL) : PyLong_FromLong(fd);
}

static PyObject *endpoint_shutdown(struct endpoint *self, PyObject *)
{
	if (self->queue ? ralloc_queue_shutdown(self->queue) : ralloc_topic_shutdown(self->topic))
		return raise_error(NULL);
	return Py_NewRef(Py_None);
}

static PyObject *get_queue_stats(struct ralloc_queue *queue)
{
	struct ralloc_queue_stats stats;

	if (ralloc_queue_get_stats(queue, &stats))
		return raise_error(NULL);
	return Py_BuildValue("KKKIIIIN", stats.depth, stats.claimed_count, stats.dead_letter_count,
			     stats.producer_count, stats.consumer_count, stats.capacity,
			     stats.max_attempts, PyBool_FromLong(stats.shut_down));
}

static PyObject *get_topic_stats(struct ralloc_topic *topic)
{
	struct ralloc_topic_stats stats;

	if (ralloc_topic_get_stats(topic, &stats))
		return raise_error(NULL);
	return Py_BuildValue("KKIIIINN", stats.backlog, stats.lost_count, stats.publisher_count,
			     stats.subscriber_count, stats.capacity, stats.history,
			     PyBool_FromLong(stats.flags & RALLOC_TOPIC_DROP_OLDEST),
			     PyBool_FromLong(stats.shut_down));
}

static PyObject *endpoint_get_stats(struct endpoint *self, PyObject *)
{
	return self->queue ? get_queue_stats(self->queue) : get_topic_stats(self->topic);
}

static PyMethodDef endpoint_methods[] = {
	{ "send", AS_METHOD(endpoint_send), METH_FASTCALL },
	{ "send_inline", AS_METHOD(endpoint_send_inline), METH_FASTCALL },
	{ "receive", AS_METHOD(endpoint_receive), METH_FASTCALL },
	{ "claim", AS_METHOD(endpoint_claim), METH_FASTCALL },
	{ "take", AS_METHOD(endpoint_take), METH_FASTCALL },
	{ "get_fd", AS_METHOD(endpoint_get_fd), METH_NOARGS },
	{ "get_stats", AS_METHOD(endpoint_get_stats), METH_NOARGS },
	{ "shutdown", AS_METHOD(endpoint_shutdown), METH_NOARGS },
	{},
};

PyType_Spec endpoint_spec = {
	.name = "ralloc._native.Endpoint",
	.basicsize = sizeof(struct endpoint),
	.flags = NATIVE_TYPE_FLAGS,
	.slots = (PyType_Slot[]) {
		{ Py_tp_dealloc, endpoint_dealloc },
		{ Py_tp_methods, endpoint_methods },
		{},
	},
};
